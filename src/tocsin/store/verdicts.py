"""What verdicts say of a case that has changed since. Each covers only what its giver saw."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from tocsin.alerts.cases import Case
from tocsin.alerts.suppression import findings_of
from tocsin.records.evidence import Finding, Severity
from tocsin.store.database import Connection
from tocsin.store.documents import moment, read_case
from tocsin.store.likeness import has_grown_from, includes, meet, names_a_few, whose
from tocsin.store.merging import digest


class Status(StrEnum):
    """A verdict comes before a suppression. `WITHDRAWN` is a case that its stream took back."""

    OPEN = "open"
    TRUE = "true"
    FALSE = "false"
    SUPPRESSED = "suppressed"
    WITHDRAWN = "withdrawn"


class Verdict(NamedTuple):
    """`findings` are those of the judged case on which no later verdict was given."""

    status: Status
    time: datetime
    severity: Severity
    findings: list[tuple[str, Finding]]


class Confirmation(NamedTuple):
    """A finding as it stood when it was marked true."""

    time: datetime
    kind: str
    finding: Finding


def verdicts(db: Connection, number: int) -> list[Verdict]:
    """Those that have not been undone, latest first."""
    rows = db.execute(
        "SELECT what, time, judged FROM entries "
        "WHERE number = ? AND judged NOT NULL AND NOT is_undone ORDER BY time DESC, entry DESC",
        [number],
    )
    given, later = [], list[tuple[str, Finding]]()
    for what, time, document in rows:
        judged = read_case(document)
        own = [pair for pair in findings_of(judged) if not _is_told_in(later, *pair)]
        given.append(Verdict(Status(what), moment(time), judged.severity, own))
        later += findings_of(judged)
    return given


def confirmations(case: Case, given: Sequence[Verdict]) -> Iterator[Confirmation]:
    """What was confirmed stays so while its case grows, and is open again for what is new."""
    for verdict in (each for each in given if each.status is Status.TRUE):
        # Each part of an incident that fell apart has the verdict on the whole.
        own = (pair for pair in verdict.findings if _is_told_in(findings_of(case), *pair))
        yield from (Confirmation(verdict.time, *pair) for pair in own)


def verdict_on(kind: str, finding: Finding, given: Sequence[Verdict]) -> Status:
    """Open if nobody has judged it, or if verdicts on parts of it disagree."""
    said = _said_of(kind, finding, given)
    return said.pop() if len(said) == 1 else Status.OPEN


def gist(case: Case) -> str:
    """It changes with a case's deeds, targets and outcomes, and not with mere counts."""
    deeds = {
        (kind, whose(kind, f), f.behaviour, f.threat, f.severity, bool(f.succeeded), *_named(f))
        for kind, f in findings_of(case)
    }
    return digest(sorted(map(ascii, deeds)))


def status_of(case: Case, given: Sequence[Verdict]) -> Status:
    if not given or given[0].status is Status.OPEN:
        return Status.OPEN
    actors = {(kind, whose(kind, f)) for verdict in given for kind, f in verdict.findings}
    statuses: set[Status] = {given[0].status}
    for kind, finding in findings_of(case):
        said = _said_of(kind, finding, given)
        is_news = finding.severity > Severity.LOW or (kind, whose(kind, finding)) not in actors
        if len(said) > 1 or Status.OPEN in said or (is_news and not said):
            return Status.OPEN
        statuses |= said
    if Status.TRUE in statuses:
        return Status.TRUE
    gravest = max(verdict.severity for verdict in given if verdict.status is Status.FALSE)
    return Status.OPEN if case.severity > gravest else Status.FALSE


def _said_of(kind: str, finding: Finding, given: Sequence[Verdict]) -> set[Status]:
    """The verdicts on the finding itself, or else those on the same deed at another time."""
    covering = [
        (verdict.status, meet(kind, seen, finding))
        for verdict in given
        for its_kind, seen in verdict.findings
        if its_kind == kind and _is_more_of(kind, seen, finding)
    ]
    return {status for status, is_own in covering if is_own} or {status for status, _ in covering}


def _is_more_of(kind: str, seen: Finding, finding: Finding) -> bool:
    if finding.severity > seen.severity or (finding.succeeded and not seen.succeeded):
        return False
    is_grown = _may_vary(seen) and _may_vary(finding) and has_grown_from(kind, finding, seen)
    return is_grown or includes(kind, seen, finding)


def _may_vary(finding: Finding) -> bool:
    """Which of very many are named changes as it goes on. Where it got in, each name matters."""
    return names_a_few(finding) and not finding.succeeded


def _named(finding: Finding) -> list[str]:
    return [] if _may_vary(finding) else sorted(finding.targets)


def _is_told_in(findings: Sequence[tuple[str, Finding]], kind: str, finding: Finding) -> bool:
    """A model's finding may have become a named behaviour."""
    return any(
        its_kind == kind
        and (finding.is_learned or other.behaviour == finding.behaviour)
        and meet(kind, finding, other)
        for its_kind, other in findings
    )
