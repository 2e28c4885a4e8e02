"""Cases for a person to read."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import groupby
from typing import NamedTuple

from tocsin.alerts.cases import Case
from tocsin.records import files, wording
from tocsin.records.evidence import Finding, Pointer, Severity
from tocsin.reports import exhibits
from tocsin.reports.escaping import for_terminal

_STYLES = {
    Severity.CRITICAL: "bold reverse red",
    Severity.HIGH: "bold red",
    Severity.MEDIUM: "bold yellow",
    Severity.LOW: "bold cyan",
}
_OUTCOMES = {True: "got through", False: "did not get through", None: None}
_MOST_STEPS = 12
_POINTERS_SHOWN = 4
_MARGIN = 13


class Line(NamedTuple):
    """A row of the table: what stands in the margin, then text that may wrap under itself."""

    margin: str
    text: str
    margin_style: str = ""
    style: str = ""


def as_table(cases: Sequence[Case]) -> str:
    return plain(table_lines(cases))


def plain(lines: Iterable[Line]) -> str:
    return "".join(f"{line.margin}{line.text}".rstrip() + "\n" for line in lines)


def table_lines(cases: Sequence[Case]) -> Iterator[Line]:
    for place, case in enumerate(cases, start=1):
        for line in _case_lines(place, case):
            yield line._replace(text=for_terminal(line.text))


def _case_lines(place: int, case: Case) -> Iterator[Line]:
    margin = " " * _MARGIN
    heading = f"{place:>2} {case.severity.name}".ljust(_MARGIN)
    yield Line(heading, case.title, _STYLES[case.severity], "bold")
    yield Line(margin, ", ".join(facts(case)))
    if case.kind == files.KIND:
        yield from _file_evidence(case, margin)
    elif len(case.timeline) == 1:
        yield from _evidence(case.worst, margin)
    else:
        gravest = sorted(case.timeline, key=lambda f: (f.severity, f.strength))[-_MOST_STEPS:]
        day = case.start
        for finding in (f for f in case.timeline if f in gravest):
            yield Line(f"{margin}{clock(finding.start, day)}  ", step(case, finding))
            yield from _evidence(finding, margin + " " * 10)
            day = finding.start
        if more := len(case.timeline) - len(gravest):
            yield Line(margin, f"and {wording.count(more, 'lesser step')}; --format jsonl has all")
    yield Line("", "")


def facts(case: Case) -> list[str]:
    """What stands under a case's title."""
    known = (
        _period(case.start, case.end),
        wording.count(case.records, case.noun),
        case.agreement if case.parts or case.sources[1:] else None,
        case.chance,
        _OUTCOMES[case.succeeded],
        " ".join(case.techniques),
        f"case {case.id}",
    )
    return [fact for fact in known if fact]


def step(case: Case, finding: Finding) -> str:
    """An incident's steps are of several actors."""
    return f"{finding.actor} {finding.action}" if case.parts and finding.actor else finding.action


def _file_evidence(case: Case, margin: str) -> Iterator[Line]:
    """Its findings are all about one content, which is named once."""
    for finding in case.timeline:
        if len(case.timeline) > 1:
            yield Line(margin, finding.action)
        for reason in (*finding.reasons, *exhibits.evidence(finding.exhibit)):
            yield Line(f"{margin}- ", reason)
    if case.worst.exhibit:
        yield Line(f"{margin}  ", exhibits.identity(case.worst.exhibit), style="dim")
    _, *copies = dict.fromkeys(p.source for f in (case.worst, *case.timeline) for p in f.pointers)
    if copies:
        yield Line(
            f"{margin}  ", f"also at {wording.listing(copies, _POINTERS_SHOWN)}", style="dim"
        )


def _evidence(finding: Finding, margin: str) -> Iterator[Line]:
    for reason in (*finding.reasons, *exhibits.evidence(finding.exhibit)):
        yield Line(f"{margin}- ", reason)
    if finding.exhibit:
        yield Line(f"{margin}  ", exhibits.identity(finding.exhibit), style="dim")
    if finding.pointers:
        yield Line(f"{margin}  ", whereabouts(finding.pointers, finding.records), style="dim")


def whereabouts(pointers: Sequence[Pointer], records: int) -> str:
    """Where the first few of some records can be found."""
    shown = pointers[:_POINTERS_SHOWN]
    has_lines = all(pointer.line for pointer in shown)
    places = "; ".join(
        f"{', '.join(str(p.line if has_lines else p.record) for p in pointers)} of {source}"
        for source, pointers in groupby(shown, key=lambda pointer: pointer.source)
    )
    more = f", and {records - len(shown):,} more" if records > len(shown) else ""
    return f"{'line' if has_lines else 'record'}{'s' * (len(shown) > 1)} {places}{more}"


def _period(start: datetime | None, end: datetime | None) -> str | None:
    if start and start == end:
        return f"{clock(start, None)} UTC"
    return f"{clock(start, None)} to {clock(end, start)} UTC" if start else None


def clock(time: datetime | None, since: datetime | None) -> str:
    """The time of day, with the date unless `since` has already told it."""
    if time is None:
        return "-" * 8
    same_day = since is not None and since.date() == time.date()
    return time.strftime("%H:%M:%S" if same_day else "%Y-%m-%d %H:%M:%S")
