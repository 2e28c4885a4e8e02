"""One chunk's columns, taken by name as the values that a layout knows them to hold."""

import re
from collections.abc import Iterable
from functools import lru_cache

import polars as pl

from tocsin.readers.tables import values
from tocsin.readers.tables.table import Chunk, Pass, Table
from tocsin.readers.tables.times import TimeParser
from tocsin.records.columns import column_key
from tocsin.records.reading import SourceReport
from tocsin.records.series import nulls

_DASH = pl.Series(["-"])
_key = lru_cache(maxsize=1 << 14)(column_key)


@lru_cache(maxsize=1 << 10)
def _keys(spellings: str) -> tuple[str, ...]:
    return tuple(map(_key, spellings.split("|")))


class Names:
    """Finds columns whatever their letter case, spacing and punctuation."""

    def __init__(self, columns: Iterable[str]) -> None:
        self._by_key = {_key(name): name for name in reversed(list(columns))}

    def find(self, spellings: str) -> str | None:
        """The first column that has one of the spellings, which are written `this|that`."""
        for key in _keys(spellings):
            if key in self._by_key:
                return self._by_key[key]
        return None

    def every(self, spellings: str) -> list[str]:
        return [self._by_key[key] for key in _keys(spellings) if key in self._by_key]

    def has(self, *wanted: str) -> bool:
        return all(map(self.find, wanted))


class Fields:
    """A column that is taken is used up, unless `keep` says to carry it along as well.

    Taking a column that the table lacks gives nulls, so ask `has` before passing it on.
    """

    def __init__(
        self, chunk: Chunk, table: Table, this: Pass, times: TimeParser, report: SourceReport
    ) -> None:
        self.rows, self.positions, self.lines = chunk.rows, chunk.positions, chunk.lines
        self.table = table
        self.report = report
        self.used: set[str] = set()
        self._pass = this
        self.parse_time = times
        names = Names(self.rows.columns)
        self.find, self.has = names.find, names.has

    def sample(self, spellings: str) -> pl.Series:
        """The table's first values, for a choice that must be the same in every chunk."""
        name = Names(self.table.sample.columns).find(spellings)
        return self.table.sample[name].drop_nulls() if name else pl.Series(dtype=pl.String)

    def leave_out(self, rows: pl.Series, why: str, *, is_loss: bool = False) -> None:
        """Drops rows that hold no flow. Call it before taking any values."""
        if count := int(rows.sum()):
            (self.report.skipped if is_loss else self.report.remarks)[why] += count
            self._keep(rows.ne_missing(True))

    def take(self, rows: pl.Series) -> "Fields":
        """Moves some rows to fields of their own. Call it before taking any values."""
        rows = rows.fill_null(False)
        chunk = Chunk(self.rows, self.positions, self.lines)
        taken = Fields(chunk, self.table, Pass(self._pass.skipped), self.parse_time, self.report)
        taken._keep(rows)
        self._keep(~rows)
        return taken

    def _keep(self, rows: pl.Series) -> None:
        self.rows, self.positions = self.rows.filter(rows), self.positions.filter(rows)
        self.lines = None if self.lines is None else self.lines.filter(rows)

    def exchange(self, one: str, other: str, where: pl.Series) -> None:
        first, second = self.rows[one], self.rows[other]
        if first.dtype != second.dtype:
            shared = (
                pl.Float64 if first.dtype.is_numeric() and second.dtype.is_numeric() else pl.String
            )
            first, second = first.cast(shared), second.cast(shared)
        self.rows = self.rows.with_columns(
            second.zip_with(where, first).alias(one), first.zip_with(where, second).alias(other)
        )

    def raw(self, spellings: str, *, keep: bool = False) -> pl.Series:
        name = self.find(spellings)
        if name is None:
            return nulls(self.rows.height)
        if not keep:
            self.used.add(name)
        return self.rows[name]

    def text(self, spellings: str, *, keep: bool = False) -> pl.Series:
        return without_dashes(self.raw(spellings, keep=keep).cast(pl.String))

    def number(self, spellings: str, *, keep: bool = False) -> pl.Series:
        cells = self.raw(spellings, keep=keep)
        return self.checked(cells, self._number(cells, keep).cast(pl.Float64), keep)

    def seconds(self, spellings: str, per_second: float = 1) -> pl.Series:
        cells = self.raw(spellings)
        seconds = self._number(cells).cast(pl.Float64)
        if per_second != 1:
            seconds /= per_second
        return self.checked(cells, values.only(seconds, seconds >= 0))

    def count(self, spellings: str, *, keep: bool = False) -> pl.Series:
        cells = self.raw(spellings, keep=keep)
        return self.checked(cells, values.to_count(self._number(cells, keep)), keep)

    def port(self, spellings: str) -> pl.Series:
        cells = self.raw(spellings)
        if cells.dtype == pl.String and cells.name not in self._pass.number_types:
            self._number(cells)
        return self.checked(cells, values.to_port(cells, decimal_comma=self.table.decimal_comma))

    def flag(self, spellings: str) -> pl.Series:
        cells = self.raw(spellings)
        return self.checked(cells, values.to_boolean(cells, abbreviated=True))

    def address(self, spellings: str) -> pl.Series:
        return values.to_address(self.raw(spellings))

    def time(self, spellings: str, *, keep: bool = False) -> pl.Series:
        cells = self.raw(spellings, keep=keep)
        if cells.dtype == pl.String and not keep and cells.head(1).str.contains(r"^[\d.]+$").any():
            self._number(cells)
        return self.parse_time(cells)

    def measurements(self, pattern: str) -> dict[str, pl.Series]:
        """The columns not yet used whose `column_key` matches, as numbers under their own names."""
        unused = [name for name in self.rows.columns if name not in self.used]
        found = {name: self.rows[name] for name in unused if re.fullmatch(pattern, _key(name))}
        self.used.update(found)
        return {
            name: self.checked(cells, self._number(cells, as_float=True).cast(pl.Float64))
            for name, cells in found.items()
        }

    def checked(self, cells: pl.Series, parsed: pl.Series, keep: bool = False) -> pl.Series:
        """Counts the cells that were lost in parsing."""
        if not keep:
            self._pass.skip(values.unreadable(cells, parsed), f"unreadable values of {cells.name}")
        return parsed

    def _number(self, cells: pl.Series, keep: bool = False, *, as_float: bool = False) -> pl.Series:
        numbers = values.to_number(cells, decimal_comma=self.table.decimal_comma)
        if not keep and cells.name:
            # From the next block on, the parser makes the numbers itself, which is faster.
            types = self._pass.number_types
            if values.unreadable(cells, numbers):
                types.pop(cells.name, None)
            elif as_float or cells.name not in types or numbers.dtype.is_float():
                types[cells.name] = pl.Float64() if as_float else numbers.dtype
        return numbers


def without_dashes(cells: pl.Series) -> pl.Series:
    """Flow logs write a dash for a field that is not set."""
    if cells.count() and cells.dtype == pl.String and (is_set := cells != _DASH).all() is False:
        return values.only(cells, is_set)
    return cells
