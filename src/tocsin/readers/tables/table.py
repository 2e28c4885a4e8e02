"""Rows under named columns, before anything is known of what they mean."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import Any, SupportsInt

import polars as pl

from tocsin.records import limits
from tocsin.records.columns import CLASH_PREFIX
from tocsin.records.errors import InputError
from tocsin.records.series import FEW_CELLS, any_match

SAMPLE_ROWS = 1000

_UNTIDY = r"^$|^ | $|[^ -~]"


class Form(Enum):
    DELIMITED = auto()
    SPACED = auto()
    ZEEK = auto()
    JSON = auto()
    TYPED = auto()


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows, the position of each among its table's records, and its first line."""

    rows: pl.DataFrame
    positions: pl.Series
    lines: pl.Series | None = None


@dataclass
class Carry:
    """Where a reading stands, so that it can go on with the next piece of a growing file.

    Attributes:
        is_open: More may follow, so what the next lines could change is held back.
        records: How many have been numbered; likewise `lines`.
        held: What each stage is holding back.
        known: What each has learned of the file, as plain data.
        recent: What each remembers of the last records that it passed on.
    """

    is_open: bool = False
    records: int = 0
    lines: int = 0
    held: dict[str, Any] = field(default_factory=dict)
    known: dict[str, Any] = field(default_factory=dict)
    recent: dict[str, Any] = field(default_factory=dict)

    def number_records(self, count: int) -> pl.Series:
        self.records += count
        return positions(self.records - count, count)

    def number_lines(self, count: int) -> pl.Series:
        self.lines += count
        return positions(self.lines - count + 1, count)


@dataclass
class Pass:
    """One reading of a table from its start.

    Attributes:
        skipped: Counts what is left out, by a plural phrase.
        is_last: No pass follows, so what comes from a pipe need not be kept.
        number_types: Columns that are wanted only as numbers. They may still arrive as text.
            The reader of the chunks can add to these as it goes.
        unset: A mark for no value, which the parser may make null at once.
        footer: Matches the lines of delimited text that are not records.
        wanted_lines: Matches the JSON lines to parse. The rest are counted as `other_lines`.
        side_lines: Matches those of the rest that come in chunks of their own, with `side_keys`.
    """

    skipped: Counter[str] = field(default_factory=Counter)
    is_last: bool = False
    number_types: dict[str, pl.DataType] = field(default_factory=dict)
    unset: str | None = None
    footer: str | None = None
    wanted_lines: str | None = None
    other_lines: str = ""
    side_lines: str | None = None
    side_keys: Sequence[str] = ()
    carry: Carry = field(default_factory=Carry)

    def keep(self, rows: pl.DataFrame, is_kept: pl.Series, others: str) -> pl.DataFrame:
        """Counts the rest as skipped."""
        kept = rows if is_kept.all(ignore_nulls=False) else rows.filter(is_kept)
        self.skip(rows.height - kept.height, others)
        return kept

    def skip(self, count: SupportsInt, what: str) -> None:
        if count:
            self.skipped[what] += int(count)


class Table(ABC):
    """Text arrives without padding, and an empty cell is null."""

    form: Form
    has_header = True
    decimal_comma = False
    zeek_path: str | None = None

    @abstractmethod
    def chunks(self, this: Pass) -> Generator[Chunk]:
        """At least one chunk, even of no rows. A header inside a file can change the columns."""

    @cached_property
    def sample(self) -> pl.DataFrame:
        """The first rows."""
        first = pl.DataFrame()
        with closing(self.chunks(Pass())) as chunks:
            for chunk in chunks:
                first = chunk.rows.head(SAMPLE_ROWS)
                if first.height:
                    break
        return first

    def name_columns(self, names: Sequence[str]) -> None:
        """Supplies the header of a table that has none."""
        raise NotImplementedError


def check_width(columns: int) -> None:
    if columns > limits.TABLE_COLUMNS:
        raise InputError(f"it has more than {limits.TABLE_COLUMNS:,} columns")


def unnamed(place: int) -> str:
    return f"column_{place + 1}"


def distinct_names(spellings: Iterable[str]) -> list[str]:
    """Names without padding. A repeat gains `.1`, as it would in pandas."""
    names: dict[str, None] = {}
    repeats: Counter[str] = Counter()
    for place, spelling in enumerate(spellings):
        stem = spelling.strip() or unnamed(place)
        if stem == "*" or (stem.startswith("^") and stem.endswith("$")):
            stem = CLASH_PREFIX + stem  # polars would take it for a pattern
        name = stem
        while name in names:
            repeats[stem] += 1
            name = f"{stem}.{repeats[stem]}"
        names[name] = None
    return list(names)


def trim(rows: pl.DataFrame) -> pl.DataFrame:
    """Takes the padding off text, composes its accents, and makes empty text null."""
    if not (names := _untidy(rows)):
        return rows
    tidy = pl.col(names).str.strip_chars(" \t\n\0\xa0").str.normalize("NFC")
    return rows.with_columns(pl.when(tidy != "").then(tidy))


def _untidy(rows: pl.DataFrame) -> list[str]:
    if rows.height > FEW_CELLS:
        found = rows.select(pl.col(pl.String).unique().str.contains(_UNTIDY).any())
        return [column.name for column in found if column.item()]
    texts = (column for column in rows.get_columns() if column.dtype == pl.String)
    return [column.name for column in texts if any_match(column, _UNTIDY)]


def positions(start: int, count: int) -> pl.Series:
    return pl.int_range(start, start + count, dtype=pl.Int64, eager=True)


def runs(rows: pl.DataFrame, name: str) -> Iterator[tuple[str, pl.DataFrame]]:
    """Each stretch of rows that agree in a column, without that stretch being copied."""
    start = 0
    for length, value in rows[name].rle().struct.unnest().iter_rows():
        yield value, rows.slice(start, length)
        start += length


def slices(length: int, step: int) -> Iterator[slice]:
    return (slice(start, start + step) for start in range(0, length, step))
