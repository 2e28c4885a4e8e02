"""The geometry of the triage pages' own plots, in percent of each plot's size."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

import polars as pl

from tocsin.alerts.cases import Case
from tocsin.alerts.suppression import findings_of
from tocsin.records.batch import TIME
from tocsin.records.evidence import Severity
from tocsin.reports.html import drawings
from tocsin.store.raw import RawRecord

DAYS_SHOWN = 45
_THINNEST = 3
_FLOWS_SHOWN = 200


class Day(NamedTuple):
    """One column of the queue's chart. `stack` has each severity's top and height."""

    day: date
    left: float
    cases: int
    stack: list[tuple[Severity, float, float]]


class Volume(NamedTuple):
    """A flow's bytes each way. `up` and `down` are their bars' lengths."""

    sent: float
    received: float
    up: float
    down: float


def days(counts: Mapping[date, Counter[Severity]]) -> list[Day]:
    """The last days that have cases. One record with a wrong clock must not move the chart."""
    tomorrow = datetime.now(UTC).date() + timedelta(1)
    last = max((day for day in counts if date(1900, 1, 1) < day <= tomorrow), default=None)
    if last is None:
        return []
    shown = [last - timedelta(back) for back in reversed(range(DAYS_SHOWN))]
    tallies = [counts.get(day, Counter()) for day in shown]
    peak = max(tally.total() for tally in tallies)
    return [
        Day(day, round(100 * place / DAYS_SHOWN, 3), tally.total(), _stack(tally, peak))
        for place, (day, tally) in enumerate(zip(shown, tallies, strict=True))
    ]


def _stack(tally: Counter[Severity], peak: int) -> list[tuple[Severity, float, float]]:
    """The worst lie at the bottom, and one critical case shows among a thousand others."""
    stack, top = [], 100.0
    for severity in sorted(+tally, reverse=True):
        height = max((100 - 3 * _THINNEST) * tally[severity] / peak, _THINNEST)
        top -= height
        stack.append((severity, round(top, 2), round(height, 2)))
    return stack


def activity(case: Case, records: Sequence[RawRecord]) -> drawings.Timeline | None:
    """The kept records over time, above a lane for each finding. None for a single moment."""
    if case.start is None or case.start == case.end:
        return None
    times = pl.Series("time", [record.time for record in records if record.time], TIME)
    counts = times.to_frame().with_columns(records=1)
    lanes = [Case(kind, (finding,)) for kind, finding in findings_of(case)]
    lanes.sort(key=lambda lane: lane.start or datetime.max.replace(tzinfo=UTC))
    return drawings.timeline(counts, timedelta(seconds=1), lanes)


def volumes(records: Sequence[RawRecord]) -> list[Volume]:
    """Of the kept flows, in order. Equal bars are a beacon, and a tall upper one an upload."""
    sizes = [
        (_bytes(record, "src"), _bytes(record, "dst"))
        for record in records
        if record.layout.kind == "flows"
    ][:_FLOWS_SHOWN]
    peak = max(map(max, sizes), default=0)
    if len(sizes) < 2 or not peak:
        return []
    return [
        Volume(*pair, *(round(max(50 * n / peak, _THINNEST), 1) if n else 0 for n in pair))
        for pair in sizes
    ]


def _bytes(record: RawRecord, side: str) -> float:
    given = record.fields.get(f"{side}_bytes") or record.fields.get(f"{side}_payload_bytes")
    return max(given, 0) if isinstance(given, int | float) else 0
