"""Tallied hits to findings: one for each rule, actor and episode."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from tocsin.records import wording
from tocsin.records.evidence import (
    ANOMALY,
    LEARNED_THREAT,
    POINTERS_KEPT,
    TARGETS_KEPT,
    Finding,
    Role,
    Severity,
)
from tocsin.rules.logs.sigma.rule import PLACEHOLDER, Heading
from tocsin.rules.logs.sigma.tally import STILL_NEW, Cell, Standing

_QUIET = timedelta(hours=1)
_UNTIMED = datetime.min.replace(tzinfo=UTC)
# More actors than this who are all refused the same thing are told together.
_CROWD = 10
_EXAMPLES = 3
_UNKNOWN = "(not logged)"


def tell(tallies: Mapping[Heading, Iterable[Cell]]) -> Iterator[Finding]:
    cells = {heading: sorted(some, key=_onset) for heading, some in tallies.items()}
    yield from _sequels(cells)
    for heading, every in cells.items():
        by_standing = {
            one: [cell for cell in every if cell.key.standing == one] for one in Standing
        }
        if routine := by_standing.pop(Standing.ROUTINE):
            yield _routine(heading, routine)
        if len({cell.key.actor for cell in by_standing[Standing.DENIED]}) > _CROWD:
            yield _crowd(heading, by_standing.pop(Standing.DENIED))
        for some in by_standing.values():
            yield from (_finding(heading, episode) for episode in _episodes(some))


def _sequels(cells: dict[Heading, list[Cell]]) -> Iterator[Finding]:
    """Takes out each account that one actor both created and promoted, and tells that as one."""
    creations = {
        _account(cell): (heading, cell)
        for heading, some in cells.items()
        for cell in some
        if heading.wording.creates and cell.key.standing == Standing.DONE and cell.key.account
    }
    told: set[int] = set()
    for heading in (heading for heading in cells if heading.wording.sequel):
        births = {}
        for cell in cells[heading]:
            found = cell.key.standing == Standing.DONE and creations.get(_account(cell))
            if found and timedelta(0) <= _onset(cell) - _onset(found[1]) <= STILL_NEW:
                births[id(cell)] = creations.pop(_account(cell))
        for episode in _episodes([cell for cell in cells[heading] if id(cell) in births]):
            earlier = [births[id(cell)] for cell in episode]
            told.update(id(cell) for cell in (*episode, *(cell for _, cell in earlier)))
            yield _sequel(heading, episode, *earlier)
    for some in cells.values():
        some[:] = [cell for cell in some if id(cell) not in told]


def _account(cell: Cell) -> tuple[str | None, ...]:
    """A Windows SID is the same account on every machine."""
    account = (cell.key.account or "").lower()
    return cell.key.actor, account, None if account.startswith("s-1-") else cell.key.host


def _sequel(heading: Heading, promotions: list[Cell], *creations: tuple[Heading, Cell]) -> Finding:
    created = _finding(creations[0][0], sorted((cell for _, cell in creations), key=_onset))
    promoted = _finding(heading, promotions)
    template = heading.wording.sequel.replace("(it)", "each" if promotions[1:] else "it")
    reasons = [*promoted.reasons]
    if created.start and promoted.start:
        wait = wording.span((promoted.start - created.start).total_seconds())
        reasons.insert(
            0, f"created at {created.start:%Y-%m-%d %H:%M:%S} UTC, promoted {wait} later"
        )
    return replace(
        promoted,
        action=_filled(heading, template, promotions),
        start=created.start,
        records=created.records + promoted.records,
        strength=promoted.strength + 1,
        reasons=tuple(reasons),
        pointers=(*created.pointers, *promoted.pointers)[:POINTERS_KEPT],
        techniques=tuple(sorted({*created.techniques, *promoted.techniques})),
        scope=_scope([*promotions, *(cell for _, cell in creations)]),
    )


def _episodes(cells: Sequence[Cell]) -> Iterator[list[Cell]]:
    by_actor = defaultdict(list)
    for cell in cells:
        by_actor[cell.key.actor].append(cell)
    for first, *rest in by_actor.values():
        episode, last = [first], first.end or _UNTIMED
        for cell in rest:
            if _onset(cell) - last > _QUIET:
                yield episode
                episode = []
            episode.append(cell)
            last = max(last, cell.end or _UNTIMED)
        yield episode


def _finding(heading: Heading, cells: Sequence[Cell]) -> Finding:
    is_denied = cells[0].key.standing == Standing.DENIED
    records = sum(cell.records for cell in cells)
    template = heading.wording.tried if is_denied else heading.wording.did
    deeds = _distinct(_filled(heading, template, [cell]) for cell in cells)
    if template:
        action = _filled(heading, template, cells)
    else:
        action = f'matched "{heading.title}"' + (" in vain" if is_denied else "")
    if records > max(len(deeds), 1):
        action += f", {wording.count(records, 'time')}"
    severity = heading.severity
    if is_denied:
        severity = Severity.MEDIUM if severity >= Severity.HIGH else Severity.LOW
    times = [time for cell in cells for time in (cell.start, cell.end) if time]
    hosts = _distinct(cell.key.host for cell in cells)
    targets = _distinct([*_trait(cells, "target_user"), *hosts])
    has_succeeded = any(cell.succeeded for cell in cells) or bool(template)
    name = heading.names[0]
    return Finding(
        behaviour=name + "_rule" * (name in (ANOMALY, LEARNED_THREAT)),
        actor=cells[0].key.actor,
        action=action,
        targets=tuple(targets[:TARGETS_KEPT]),
        start=min(times, default=None),
        end=max(times, default=None),
        records=records,
        severity=severity,
        # However often it was refused, an attempt ranks under what was done.
        strength=-1 / records if is_denied else math.log10(records),
        succeeded=False if is_denied else has_succeeded or None,
        reasons=tuple(_reasons(heading, cells, deeds, is_denied)),
        pointers=tuple(pointer for cell in cells for pointer in cell.pointers)[:POINTERS_KEPT],
        techniques=heading.techniques,
        scope=_scope(cells),
        roles=_roles(cells),
    )


def _reasons(
    heading: Heading, cells: Sequence[Cell], deeds: Sequence[str], is_denied: bool
) -> Iterator[str]:
    columns = zip(*(cell.key.words for cell in cells), strict=True)
    if sum(len(set(words)) > 1 for words in columns) > 1:  # the action does not say which is whose
        yield from _few(deeds, 5)
    examples = ("; ".join(f"{name}: {value}" for name, value in cell.example) for cell in cells)
    yield from _few(_distinct(examples), _EXAMPLES)
    if is_denied and (statuses := _trait(cells, "status")):
        yield f"refused with {wording.listing(statuses)}"
    if origins := [origin for origin in _trait(cells, "origin") if origin != cells[0].key.actor]:
        yield f"from {wording.listing(origins)}"
    if not heading.wording.did and (hosts := _distinct(cell.key.host for cell in cells)):
        yield f"on {wording.listing(hosts)}"
    yield from _few(_trait(cells, "clue"), 1)
    rule = f"rule in {heading.origin}" if heading.origin else f"rule {heading.names[0]}"
    yield f"{rule}: {(heading.description or heading.title)[:300].rstrip('.')}"


def _routine(heading: Heading, cells: Sequence[Cell]) -> Finding:
    finding = _finding(heading, cells)
    return replace(
        finding, actor=None, action=f"The system itself {finding.action}", severity=Severity.LOW
    )


def _crowd(heading: Heading, cells: Sequence[Cell]) -> Finding:
    finding = _finding(heading, cells)
    totals: dict[str, int] = defaultdict(int)
    for cell in cells:
        totals[cell.key.actor or _UNKNOWN] += cell.records
    actors = sorted(totals, key=lambda actor: -totals[actor])
    busiest = wording.listing([f"{actor} ({totals[actor]:,})" for actor in actors])
    reasons = (reason for reason in finding.reasons if not reason.startswith("from "))
    return replace(
        finding,
        actor=None,
        action=f"{len(actors):,} users or addresses {finding.action}",
        targets=tuple(actors[:TARGETS_KEPT]),
        reasons=(f"busiest: {busiest}", *reasons),
    )


def _filled(heading: Heading, template: str, cells: Sequence[Cell]) -> str:
    """A noun that ends in "(s)" is plural if the next placeholder has several values."""
    values = {
        name: _distinct(cell.key.words[place] or _UNKNOWN for cell in cells)
        for place, name in enumerate(heading.wording.placeholders)
    }

    def fill(found: re.Match[str]) -> str:
        some = values[found[2]]
        noun = found[1] and ("s " if len(some) > 1 else " ")
        return (noun or "") + wording.listing(some, 3)

    return re.sub(rf"(\(s\) )?{PLACEHOLDER.pattern}", fill, template)


def _scope(cells: Sequence[Cell]) -> dict[str, list[str]]:
    if not all(cell.traits["entity"] for cell in cells):
        return {}
    scope = {"entity": _trait(cells, "entity")}
    if all(cell.traits["action"] for cell in cells):
        scope["action"] = _trait(cells, "action")
    return scope


def _roles(cells: Sequence[Cell]) -> dict[str, Role]:
    hosts = _distinct([*(cell.key.host for cell in cells), *_trait(cells, "origin")])
    users = [*_trait(cells, "user"), *_trait(cells, "target_user")]
    return dict.fromkeys(hosts, Role.HOST) | dict.fromkeys(users, Role.USER)


def _few(texts: Sequence[str], most: int) -> Iterator[str]:
    yield from texts[: most - 1]
    if rest := texts[most - 1 :]:
        yield rest[0] + (f" (and {len(rest) - 1:,} more)" if rest[1:] else "")


def _trait(cells: Sequence[Cell], name: str) -> list[str]:
    return _distinct(value for cell in cells for value in cell.traits[name])


def _distinct(values: Iterable[str | None]) -> list[str]:
    return [value for value in dict.fromkeys(values) if value]


def _onset(cell: Cell) -> datetime:
    return cell.start or _UNTIMED
