"""The geometry of the pages' pictures."""

import base64
import io
import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import polars as pl
from PIL import Image

from tocsin.alerts.cases import Case
from tocsin.records.evidence import Exhibit
from tocsin.records.files import PLOT_SIDE

_THINNEST_BAND = 0.7
_BARS, _MOST_TICKS = 160, 7
_MINUTE, _HOUR, _DAY = 60, 3600, 86400
_ROUND_SECONDS = (
    *(1, 2, 5, 10, 30),
    *(n * _MINUTE for n in (1, 2, 5, 10, 15, 30)),
    *(n * _HOUR for n in (1, 2, 3, 6, 12)),
    *(n * _DAY for n in (1, 2, 7, 14, 30, 91, 365, 1826, 7305, 73049, 730485)),
)
# The axis leaves out this share of the records at each end, if they lie far from the rest.
_STRAYS = 0.005
_LANES = 20
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Band(NamedTuple):
    """Some rows of a byte plot."""

    top: float
    height: float
    is_rule: bool


class Bar(NamedTuple):
    """A stretch of a timeline, in percent of its width; `height` is in percent too."""

    left: float
    width: float
    height: float = 100
    label: str = ""


class Timeline(NamedTuple):
    """Records over time, with the worst cases under them. `lanes` has each case's place."""

    bars: list[Bar]
    ticks: list[Bar]
    lanes: list[tuple[int, Case, list[Bar]]]
    peak: int
    step_s: int
    outside: int


def plot_address(plot: bytes) -> str:
    """A byte plot as a `data:` address."""
    picture = io.BytesIO()
    Image.frombytes("L", (PLOT_SIDE, PLOT_SIDE), plot).save(picture, "PNG")
    return png_address(picture.getvalue())


def png_address(content: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(content).decode()}"


def plotted(case: Case) -> list[Exhibit]:
    """Each of a case's files that has a plot, with the ranges of all its findings."""
    shown = [finding.exhibit for finding in case.timeline if finding.exhibit]
    drawn = {exhibit.sha256: exhibit for exhibit in shown if exhibit.plot}
    return [
        replace(one, ranges=tuple(r for e in shown if e.sha256 == sha256 for r in e.ranges))
        for sha256, one in drawn.items()
    ]


def bands(exhibit: Exhibit) -> list[Band]:
    """Where the exhibit's byte ranges lie on its plot, in pixels."""
    width = exhibit.width or 1
    scale = PLOT_SIDE / max(exhibit.size // width, 1)
    found = []
    for start, end, _, rule in exhibit.ranges:
        first, last = start // width, math.ceil(end / width)
        height = max((last - first) * scale, _THINNEST_BAND)
        top = min(first * scale, PLOT_SIDE - height)
        found.append(Band(round(top, 2), round(height, 2), rule is not None))
    return found


def timeline(activity: pl.DataFrame, step: timedelta, cases: Sequence[Case]) -> Timeline | None:
    """None if nothing has a time. `activity` counts the records in slices of `step`."""
    counts = activity.select(pl.col("time").dt.epoch("s"), "records").sort("time")
    timed = [(place, case) for place, case in enumerate(cases, 1) if case.start][:_LANES]
    edges = [*_bulk(counts), *(t.timestamp() for _, c in timed for t in (c.start, c.end) if t)]
    if not edges:
        return None
    bar_s = _round_up(max((max(edges) - min(edges)) / _BARS, step.total_seconds()))
    first = int(min(edges) // bar_s * bar_s)
    span = int(max(edges) // bar_s * bar_s) + bar_s - first
    inside = counts.filter(pl.col("time").is_between(first, first + span, "left"))
    totals = inside.group_by((pl.col("time") - first) // bar_s * bar_s).sum().sort("time").rows()
    peak = max((count for _, count in totals), default=0)

    def bar(start_s: float, seconds: float, height: float = 100, label: str = "") -> Bar:
        return Bar(round(100 * start_s / span, 3), round(100 * seconds / span, 3), height, label)

    def lane(case: Case) -> list[Bar]:
        spans = (
            (f.start.timestamp(), f.end.timestamp()) for f in case.timeline if f.start and f.end
        )
        return [bar(start - first, max(end - start, span / 2 / _BARS)) for start, end in spans]

    tick_s = _round_up(span / _MOST_TICKS)
    ticks = range(-(-first // tick_s) * tick_s, first + span, tick_s)
    return Timeline(
        [
            bar(at, bar_s, round(max(100 * count / peak, 2), 1), f"{count:,}")
            for at, count in totals
        ],
        [bar(at - first, 0, label=_tick(at, tick_s, at == ticks[0])) for at in ticks],
        [(place, case, lane(case)) for place, case in timed],
        peak,
        bar_s,
        int(counts["records"].sum()) - int(inside["records"].sum()),
    )


def _bulk(counts: pl.DataFrame) -> list[int]:
    """The first and last time, but for strays: one wrong clock must not flatten the rest."""
    if counts.is_empty():
        return []
    share = counts["records"].cum_sum() / counts["records"].sum()
    low, high = (counts["time"][share.search_sorted(at)] for at in (_STRAYS, 1 - _STRAYS))
    reach = max(high - low, _DAY)
    near = counts["time"].filter(counts["time"].is_between(low - reach, high + reach))
    return [near[0], near[-1]]


def _round_up(seconds: float) -> int:
    return next(length for length in _ROUND_SECONDS if length >= seconds)


def _tick(at: int, tick_s: int, is_first: bool) -> str:
    time = _EPOCH + timedelta(seconds=at)
    if tick_s >= _DAY:
        return time.date().isoformat()
    clock = time.strftime("%H:%M" if tick_s >= _MINUTE else "%H:%M:%S")
    return f"{time.date()} {clock}" if is_first or at % _DAY == 0 else clock
