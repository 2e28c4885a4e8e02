"""Incident windows: stretches of time in which something is known to have happened."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import polars as pl


@dataclass(frozen=True)
class Window:
    """One incident.

    Attributes:
        row: Its line in the windows file, from 1, as an editor or a spreadsheet shows it.
        start: Its first instant, in UTC; `end` is the first instant after it.
        label: The kind of attack, if the file names one.
        hosts: If any are named, it holds only the records to or from them.
    """

    row: int
    start: datetime
    end: datetime
    label: str | None = None
    hosts: tuple[str, ...] = ()


def memberships(
    records: pl.DataFrame, windows: Sequence[Window], host_columns: Sequence[str]
) -> pl.DataFrame:
    """A row for each record in each window: `index` in `records`, and `window` in `windows`."""
    timed = records.with_row_index().drop_nulls("time").sort("time", maintain_order=True)
    found = [pl.DataFrame(schema={"index": pl.UInt32, "window": pl.Int64})]
    for place, window in enumerate(windows):
        first, last = timed["time"].search_sorted(pl.Series([window.start, window.end]), "left")
        inside = timed[first:last]
        if window.hosts:
            inside = inside.filter(pl.any_horizontal(pl.col(host_columns).is_in(window.hosts)))
        found.append(inside.select("index", window=pl.lit(place, pl.Int64)))
    return pl.concat(found)
