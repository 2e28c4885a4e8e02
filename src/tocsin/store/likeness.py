"""When one finding may stand for another. In doubt it may not: a repeat is better than a loss."""

from tocsin.records import files
from tocsin.records.evidence import TARGETS_KEPT, Finding, Role
from tocsin.store.documents import ticks


def whose(kind: str, finding: Finding) -> object:
    if kind == files.KIND and finding.exhibit:
        return finding.exhibit.sha256
    return finding.actor or (finding.behaviour, finding.threat, finding.targets[:1])


def span(finding: Finding) -> tuple[int, int]:
    return ticks(finding.start) or 0, ticks(finding.end or finding.start) or 0


def meet(kind: str, one: Finding, other: Finding) -> bool:
    """Whether they are one actor's, at one time."""
    (start, end), (other_start, other_end) = span(one), span(other)
    return whose(kind, one) == whose(kind, other) and start <= other_end and other_start <= end


def includes(kind: str, wide: Finding, narrow: Finding) -> bool:
    """Whether `narrow` is the same deed, at any time, to none whom `wide` does not name."""
    if not _is_same_deed(kind, wide, narrow):
        return False
    if kind == files.KIND:
        return True
    # A scope can list those of many for whom the targets have no room.
    beyond = {v for values in wide.scope.values() for v in values} if names_a_few(wide) else set()
    others = {name for name, _ in _targets(narrow) - _targets(wide)}
    return bool(narrow.targets or not wide.targets) and others <= beyond


def has_grown_from(kind: str, late: Finding, early: Finding) -> bool:
    """Whether `late` begins with the records of `early`, whose names may have given way."""
    places = [{(p.record, p.line) for p in finding.pointers} for finding in (late, early)]
    # Of the accounts that were tried in vain, only the commonest are named.
    may_go = set() if early.succeeded else {Role.USER}
    return (
        _is_same_deed(kind, late, early)
        and late.start == early.start
        and late.records > early.records
        and span(late)[1] >= span(early)[1]
        and not places[0].isdisjoint(places[1])
        and (names_a_few(late) or {role for _, role in _targets(early) - _targets(late)} <= may_go)
    )


def names_a_few(finding: Finding) -> bool:
    """Whether it may have more targets than it names."""
    return len(finding.targets) >= TARGETS_KEPT


def _is_same_deed(kind: str, wide: Finding, narrow: Finding) -> bool:
    """The scope counts too: a port, protocol or host that `wide` lacks makes it another deed."""
    deeds = [
        (f.behaviour, f.threat, f.log, whose(kind, f), f.exhibit and f.exhibit.sha256)
        for f in (wide, narrow)
    ]
    return deeds[0] == deeds[1] and all(
        column in narrow.scope and set(narrow.scope[column]) <= set(values)
        for column, values in wide.scope.items()
    )


def _targets(finding: Finding) -> set[tuple[str, Role | None]]:
    return {(name, finding.roles.get(name)) for name in finding.targets}
