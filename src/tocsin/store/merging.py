"""When two cases tell of the same thing, and what they tell together."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from tocsin.alerts import cases
from tocsin.alerts.cases import Case, incident
from tocsin.alerts.suppression import findings_of
from tocsin.records import events, files
from tocsin.records.evidence import POINTERS_KEPT, TARGETS_KEPT, Finding
from tocsin.store.likeness import has_grown_from, includes, meet, span, whose

_WITNESS_DIGITS = 8


class Strand(NamedTuple):
    """Two cases are one if a strand of each has the same key, at the same time.

    Where there is no name or no time, the first records bear witness, by content and position.
    """

    key: str
    start: int
    end: int
    witnesses: str


def digest(*facts: object) -> str:
    return cases.digest(*facts, digits=16)


def step(kind: str, finding: Finding) -> str:
    """Ties a record to its finding, however that grows."""
    return digest(kind, whose(kind, finding), finding.behaviour)


def strands(case: Case, witnesses: Callable[[Finding], Sequence[object]]) -> set[Strand]:
    found = set()
    for kind, finding in findings_of(case):
        key, seen = digest(kind, whose(kind, finding)), ""
        is_placed = finding.start and (finding.actor or finding.targets)
        if not is_placed and not (kind == files.KIND and finding.exhibit):
            told = (finding.action, finding.reasons, [p.record for p in finding.pointers])
            seen = "".join(digest(w)[:_WITNESS_DIGITS] for w in witnesses(finding) or [told])
            key = digest(key, seen[:_WITNESS_DIGITS])
        found.add(Strand(key, *span(finding), seen))
    return found


def merged(old: Case, new: Case) -> Case:
    """All that either tells. It is `old` itself if the new one adds nothing."""
    if new == old:
        return old
    parts = list(old.parts or [old])
    for part in new.parts or [new]:
        same = [other for other in parts if _meet(other, part)]
        timeline = _together(
            part.kind, [f for other in same for f in other.timeline], part.timeline
        )
        parts = [other for other in parts if other not in same]
        parts.append(_ranked(Case(part.kind, timeline), [*same, part]))
    whole = _ranked(incident(parts), [old, new]) if len(parts) > 1 else parts[0]
    return old if whole == old else whole


def _ranked(case: Case, sources: Sequence[Case]) -> Case:
    """The newest ranking stands, if it was of all the findings. It comes last."""
    known = [source for source in sources if source.priority is not None]
    if known and known[-1].timeline == case.timeline:
        return replace(case, priority=known[-1].priority)
    return replace(case, priority=max((source.priority or 0 for source in known), default=None))


def _meet(one: Case, other: Case) -> bool:
    return one.kind == other.kind and any(
        meet(one.kind, a, b) for a in one.timeline for b in other.timeline
    )


def _together(kind: str, old: Sequence[Finding], new: Iterable[Finding]) -> tuple[Finding, ...]:
    # Findings that are told again as they were pair off first.
    told: list[Finding] = []
    left, changed = list(old), []
    for finding in new:
        if same := next((f for f in left if _is_retold(kind, f, finding)), None):
            left.remove(same)
            told.append(_retold(kind, same, finding))
        elif not any(_explains(before, finding) for before in old):
            changed.append(finding)
    used: list[Finding] = []
    for finding in changed:
        for before in left:
            if both := _joined(kind, before, finding):
                used.append(before)
                finding = both
        if finding not in told:
            told.append(finding)
    told += [f for f in left if f not in used and not any(_explains(n, f) for n in changed)]
    place = {id(finding): index for index, finding in enumerate(old)}
    return tuple(sorted(told, key=lambda f: (span(f)[0], place.get(id(f), len(old)))))


def _is_retold(kind: str, old: Finding, new: Finding) -> bool:
    is_same = (_extent(old), old.action, old.targets) == (_extent(new), new.action, new.targets)
    return (is_same or kind == files.KIND) and includes(kind, old, new)


def _retold(kind: str, old: Finding, new: Finding) -> Finding:
    """Only a graver or fuller telling counts, or a new path of a file."""
    is_more = (new.severity, len(new.reasons)) > (old.severity, len(old.reasons))
    best = new if is_more else old
    if kind != files.KIND:
        return best
    paths = dict.fromkeys([old.actor, *old.targets, new.actor, *new.targets])
    targets = tuple(filter(None, paths))[1 : TARGETS_KEPT + 1]
    if best is old and targets == old.targets:
        return old
    return replace(best, actor=old.actor, targets=targets)


def _joined(kind: str, old: Finding, new: Finding) -> Finding | None:
    """One finding for both, unless that would lose something that either tells.

    Records that both have cannot be counted, so the larger count stands for all.
    """
    # As many records in the same time, but told otherwise, are other records.
    if not meet(kind, old, new) or _extent(old) == _extent(new):
        return None
    first = new if span(new)[0] < span(old)[0] else old
    last = new if span(new)[1] > span(old)[1] else old
    whole = span(first)[0], span(last)[1]
    is_fuller = span(new) == whole and new.records >= old.records
    is_new_kept = _weight(new) > _weight(old) or (is_fuller and _weight(new)[0] >= _weight(old)[0])
    kept, other = (new, old) if is_new_kept else (old, new)
    if not _stands_for(kind, kept, other):
        return None
    if span(kept) == whole:
        return kept
    pointers = tuple(dict.fromkeys([*first.pointers, *kept.pointers]))[:POINTERS_KEPT]
    return replace(kept, start=first.start, end=last.end, pointers=pointers)


def _stands_for(kind: str, kept: Finding, other: Finding) -> bool:
    # Among several targets, a break-in is not known again by its names alone.
    is_own_entry = (
        kind == events.KIND
        and other.succeeded
        and set(other.targets) != set(kept.targets)
        and set(span(other)).isdisjoint(span(kept))
    )
    return has_grown_from(kind, kept, other) or (includes(kind, kept, other) and not is_own_entry)


def _weight(finding: Finding) -> tuple[bool, int, int]:
    return bool(finding.succeeded), finding.severity, finding.records


def _explains(new: Finding, old: Finding) -> bool:
    """A model's alerts join a named behaviour once there is enough of it."""
    (start, end), (old_start, old_end) = span(new), span(old)
    return (
        old.is_learned
        and not new.is_learned
        and old.start is not None
        and not old.exhibit
        and start <= old_start <= old_end <= end
        and new.severity >= old.severity
        and bool(old.targets)
        and set(old.targets) <= set(new.targets)
    )


def _extent(finding: Finding) -> tuple[int, int, int]:
    return *span(finding), finding.records
