"""How the columns of a plain table become those of a batch, whatever kind of record it holds."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import polars as pl

from tocsin.readers.layouts.fields import Names
from tocsin.readers.layouts.known import time_parser
from tocsin.readers.layouts.survey import DIRTY_SHARE, Tally
from tocsin.readers.tables import values
from tocsin.readers.tables.table import Table
from tocsin.readers.tables.times import EARLIEST_LIKELY_EPOCH, TimeParser, refuse_day_numbers
from tocsin.records.columns import CLASH_PREFIX, column_key
from tocsin.records.reading import ReadOptions
from tocsin.records.series import any_match

TIME_NAMES = "time|timestamp|ts"
# These must also look like times, since they could as well be offsets or counts.
MAYBE_TIME_NAMES = (
    "datetime|start_time|time_start|stime|start|first_seen|date_first_seen|flow_start|event_time"
    "|flow_start_milliseconds|bidirectional_first_seen_ms|frame.time_epoch|date"
)

# Matched against `column_key`.
LABEL = re.compile(
    r".*labels?|label.*|y|groundtruth|truth"
    r"|(is)?(attack|malicious|anomaly|threat|malware)(cat|category|type|name|class|id)?"
)
_TIME_WORD = re.compile(r"time|date|stamp|seen|start|end|first|last|epoch|^ts$")


@dataclass(frozen=True)
class Column:
    """How an input column becomes one of a batch."""

    origin: str
    parse: Callable[[pl.Series], pl.Series]
    is_number: bool = False
    is_passenger: bool = False
    # Its origin is kept as well, so a cell that gives no value is no loss.
    is_derived: bool = False


def mostly(is_so: pl.Series, cells: pl.Series) -> bool:
    filled = int(values.is_filled(cells).sum())
    return filled > 0 and is_so.sum() >= filled * (1 - DIRTY_SHARE)


def are_dates(cells: pl.Series, *, numbers_too: bool) -> bool:
    if cells.dtype == pl.String and (not any_match(cells, r"\d") or values.is_address(cells).all()):
        return False
    numbers = values.to_number(cells)
    if numbers.count() and mostly(numbers.is_not_null(), cells):
        return numbers_too and mostly(numbers >= EARLIEST_LIKELY_EPOCH, cells) and _are_times(cells)
    return _are_times(cells)


def _are_times(cells: pl.Series) -> bool:
    either_order = (TimeParser(day_first=order)(cells.head(100)) for order in (True, False))
    return any(t.count() and mostly(t.is_not_null(), cells.head(100)) for t in either_order)


def find_time(
    table: Table, options: ReadOptions, other_names: str = ""
) -> tuple[str, TimeParser] | None:
    names = Names(table.sample.columns)
    for spelling in filter(None, f"{TIME_NAMES}|{MAYBE_TIME_NAMES}|{other_names}".split("|")):
        if name := names.find(spelling):
            cells = table.sample[name]
            is_number = mostly(
                values.to_number(cells, decimal_comma=table.decimal_comma).is_not_null(), cells
            )
            if (is_number and spelling in TIME_NAMES.split("|")) or are_dates(
                cells, numbers_too=True
            ):
                if spelling != "time":
                    refuse_day_numbers(cells)
                return name, time_parser(table, spelling, options)
    return None


class Plan:
    """The columns of a plain table's batches, in order."""

    def __init__(self, table: Table, tallies: dict[str, Tally]) -> None:
        self._table, self._tallies = table, tallies
        self._names = Names(table.sample.columns)
        self._to_number = partial(values.to_number, decimal_comma=table.decimal_comma)
        self.mapped: dict[str, Column] = {}
        self.columns: dict[str, Column] = {}
        self.clock = self._date = ""
        # These can look like numbers, and are left as they are.
        self._verbatim: set[str] = set()

    def passengers(self) -> frozenset[str]:
        return frozenset(name for name, column in self.columns.items() if column.is_passenger)

    def number_types(self) -> dict[str, pl.DataType]:
        tallies = ((name, t) for name, t in self._tallies.items() if name not in self._verbatim)
        return {name: t.dtype() for name, t in tallies if 0 < t.filled == t.numbers}

    def drop_unset_objects(self) -> None:
        """A key that is null in the first lines looks like a column until its object comes."""
        unset = (name for name, tally in self._tallies.items() if not tally.filled)
        outer = {name for name in unset if any(n.startswith(f"{name}.") for n in self._tallies)}
        self.columns = {name: c for name, c in self.columns.items() if c.origin not in outer}

    def dated(self, rows: pl.DataFrame) -> pl.Series:
        return rows[self._date].cast(pl.String) + " " + rows[self.clock]

    def _map_time(self, options: ReadOptions, other_names: str = "") -> None:
        if found := find_time(self._table, options, other_names):
            name, parser = found
            clock = self._names.find("time")
            if clock and name == self._names.find("date"):
                cells = self._table.sample[clock].cast(pl.String)
                if mostly(cells.str.contains(r"^\d\d?:\d\d"), cells):
                    self._date, self.clock, name = name, clock, clock
            self.mapped["time"] = Column(name, parser)

    def kept(self, origin: str, is_passenger: bool) -> Column:
        dtype = self._tallies[origin].dtype(0 if is_passenger else DIRTY_SHARE)
        is_time = origin in self._table.sample and self._table.sample[origin].dtype.is_temporal()
        parse = pl.Series.clone if is_time else self._parser(dtype)
        return Column(origin, parse, dtype != pl.String, is_passenger)

    def _is_row_index(self, name: str) -> bool:
        return name == "column_1" and self._table.has_header

    def _holds_times(self, name: str) -> bool:
        if name not in self._table.sample:
            return False
        key, cells = column_key(name.removeprefix(CLASH_PREFIX)), self._table.sample[name]
        if self._tallies[name].dtype() != pl.String:
            return bool(_TIME_WORD.search(key)) and are_dates(cells, numbers_too=True)
        return Names([key]).has(TIME_NAMES) or are_dates(cells, numbers_too=False)

    def _parser(self, dtype: pl.DataType) -> Callable[[pl.Series], pl.Series]:
        if dtype == pl.Boolean:
            return values.to_boolean
        if dtype == pl.String:
            return lambda cells: cells.cast(pl.String)
        return lambda cells: self._to_number(cells).cast(dtype, strict=False)
