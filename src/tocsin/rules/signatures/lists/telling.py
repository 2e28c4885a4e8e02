"""Tallied hits of the lists to findings: one for each actor, deed, list and episode."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

from tocsin.records import events, mail, wording
from tocsin.records.evidence import TARGETS_KEPT, Finding, Role, Scope, Severity
from tocsin.rules.signatures import grading, phrases
from tocsin.rules.signatures.lists import values
from tocsin.rules.signatures.lists.deeds import BY_ENTRY, MEANINGS, Deed
from tocsin.rules.signatures.lists.index import Entry
from tocsin.rules.signatures.tally import MOST_APART, Cell, Group, grouped

_ENTRIES_TOLD = 3
# Each message wants dealing with, and its sender may have a model's findings too.
_MOST_SENDERS_APART = 25
_MANY = {"flows": "addresses", events.KIND: "users or addresses", mail.KIND: "senders"}


def tell(
    kind: str,
    cells: Iterable[Cell],
    entry: Callable[[int], Entry],
    stands_alone: Callable[[str], bool],
) -> Iterator[Finding]:
    """An actor that `stands_alone` is never told as one of a crowd."""

    def theme(cell: Cell) -> Hashable:
        subject = cell.subject if cell.deed in BY_ENTRY else None
        return cell.deed, cell.severity, entry(cell.subject).list, subject

    def may_crowd(cell: Cell) -> bool:
        if kind == events.KIND and cell.deed in (Deed.GOT_IN, Deed.HAD_A_FILE):
            return False
        return cell.actor is not None and not stands_alone(cell.actor)

    most_apart = _MOST_SENDERS_APART if kind == mail.KIND else MOST_APART
    for group in grouped(cells, theme, may_crowd, most_apart):
        yield _finding(kind, group, [entry(subject) for subject in group.totals("subject")])


def _finding(kind: str, group: Group, entries: Sequence[Entry]) -> Finding:
    first, actors = group.cells[0], list(group.totals("actor"))
    deed, severity = Deed(first.deed), Severity(first.severity)
    meaning = MEANINGS[deed]
    targets = tuple(actors if group.is_crowd else group.totals("peer"))[:TARGETS_KEPT]
    actor = None if group.is_crowd else first.actor
    return Finding(
        behaviour=f"listed_{deed.name.lower()}",
        actor=actor,
        action=_action(kind, group, entries) + phrases.times(group.records),
        targets=targets,
        start=group.start,
        end=group.end,
        records=group.records,
        severity=severity,
        strength=-1 / group.records if meaning.succeeded is False else math.log10(group.records),
        succeeded=meaning.succeeded,
        reasons=tuple(_reasons(kind, group, entries)),
        pointers=group.pointers,
        techniques=techniques(entries),
        scope=_scope(kind, group, severity),
        roles=_roles(group) if kind == events.KIND else {},
    )


def _action(kind: str, group: Group, entries: Sequence[Entry]) -> str:
    first, actors = group.cells[0], len(group.totals("actor"))
    meaning = MEANINGS[Deed(first.deed)]
    met = list(group.totals("detail"))
    if meaning.is_by_the_listed:
        if group.is_crowd:
            return f"{actors:,} listed addresses {meaning.words}"
        users = f" as {wording.listing(met, 3)}" if kind == events.KIND and met else ""
        return f"{meaning.words}{users} from a listed address"
    sort = entries[0].sort.replace(values.NETWORK, values.ADDRESS)
    if sort == values.DOMAIN:
        met = list(dict.fromkeys(text.rpartition("@")[2] for text in met))
    others = f" and {wording.count(len(met) - 1, 'other')}" if met[1:] else ""
    action = meaning.words.format(f"the listed {sort} {met[0]}{others}")
    if group.is_crowd:
        return f"{actors:,} {_MANY[kind]} {action}"
    return action if first.actor else f"Something {action}"


def _reasons(kind: str, group: Group, entries: Sequence[Entry]) -> Iterator[str]:
    told = [cited(entry) for entry in entries[:_ENTRIES_TOLD]]
    if more := len(entries) - len(told):
        told[-1] += f" (and {more:,} more of that list)"
    yield from told
    if group.is_crowd:
        yield phrases.busiest(group)
    if group.totals("peer"):
        yield f"{'on' if kind == events.KIND else 'to'} {phrases.endpoints(group)}"


def cited(entry: Entry) -> str:
    note = f": {entry.note}" if entry.note else ""
    return f"{entry.value} is in {entry.list}:{entry.line}{note}"


def techniques(entries: Iterable[Entry]) -> tuple[str, ...]:
    return grading.techniques_in(" ".join(f"{entry.note} {entry.tags}" for entry in entries))


def _scope(kind: str, group: Group, severity: Severity) -> Scope:
    first = group.cells[0]
    # The resolver has the host's other lookups too.
    if kind == "flows" and first.deed != Deed.LOOKED_UP:
        return phrases.flow_scope(group, severity)
    is_by_the_listed = MEANINGS[Deed(first.deed)].is_by_the_listed
    if kind == events.KIND and is_by_the_listed and severity > Severity.LOW and first.actor:
        return {} if group.is_crowd else {"origin": [first.actor]}
    return {}


def _roles(group: Group) -> dict[str, Role]:
    hosts = list(group.totals("peer"))
    if MEANINGS[Deed(group.cells[0].deed)].is_by_the_listed:
        hosts += group.totals("actor")
    return dict.fromkeys(hosts, Role.HOST)
