"""What the formats share whose records are JSON, and come in no particular order.

A reader yields little more than each record's time and `fields`. The other columns are made once
the records of all files are in order, since one record can say who acted in another.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import ClassVar, TypeAlias

import polars as pl

from tocsin.readers.logs.templates import without_ids
from tocsin.readers.tables.content import join_lines
from tocsin.readers.tables.times import TimeParser
from tocsin.records import events
from tocsin.records.batch import PROVENANCE, Batch, Layout
from tocsin.records.reading import SourceReport

NO_TIME = "records with no readable time"

_Paths: TypeAlias = dict[str, "_Paths"]

# Longer text is cut, except in `fields`.
_VALUE_CHARS, _MESSAGE_CHARS = 256, 2000


class RawBatch(Batch):
    """Records that their `Format` has yet to complete."""


class Format(ABC):
    """One run's reading of a format."""

    name: ClassVar[str]

    def preview(self, records: pl.DataFrame) -> pl.DataFrame:
        """Sees every record before any is completed, and may add columns."""
        return records

    @abstractmethod
    def complete(self, ordered: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """The records as events, each table made by `as_events`."""


class JsonFormat(Format):
    """Attributes:
    marks: Patterns that every record's text matches.
    time_paths: Where the time is; the first that a record has.
    """

    marks: ClassVar[tuple[str, ...]]
    time_paths: ClassVar[tuple[str, ...]]

    @classmethod
    def unwrapped(cls, texts: pl.Series) -> pl.Series:
        """The records themselves, if an export has put something around each."""
        return texts


def raw_batch(
    name: str, records: pl.DataFrame, times: pl.Series, report: SourceReport
) -> Iterator[Batch]:
    """From `record`, `fields` and perhaps `line`. These formats write all times in UTC."""
    table = records.with_columns(source=pl.lit(report.name), time=TimeParser()(times))
    if missing := table["time"].null_count():
        report.skipped[NO_TIME] += missing
    if missing < table.height:
        yield RawBatch(Layout(name, events.KIND), table.drop_nulls("time"))


def values_at(
    texts: pl.Series, *paths: str, lists: Mapping[str, tuple[str, ...]] | None = None
) -> pl.DataFrame:
    """A column of text for each dotted path, from one parsing. What is absent or empty is null.

    `lists` names paths that hold lists of objects, and the keys that are wanted of those.
    """
    lists, tree = lists or {}, _Paths()
    for path in (*paths, *lists):
        branch = tree
        for key in path.split("."):
            branch = branch.setdefault(key, {})

    def dtype(path: str, branch: _Paths) -> pl.DataType:
        if path in lists:
            return pl.List(pl.Struct(dict.fromkeys(lists[path], pl.String)))
        inner = {key: dtype(f"{path}.{key}", below) for key, below in branch.items()}
        return pl.Struct(inner) if inner else pl.String()

    def value(path: str) -> pl.Expr:
        first, *others = path.split(".")
        found = pl.col(first)
        for key in others:
            found = found.struct.field(key)
        return (found if path in lists else pl.when(found != "").then(found)).alias(path)

    schema = {key: dtype(key, branch) for key, branch in tree.items()}
    parsed = pl.read_ndjson(join_lines(texts), schema=schema, ignore_errors=True)
    return parsed.select(map(value, (*paths, *lists)))


def as_events(records: pl.DataFrame, made: pl.DataFrame) -> pl.DataFrame:
    """The records' own columns and those made for them, in the order of the schema."""
    cut = (
        pl.col(name)
        .str.head(_MESSAGE_CHARS if name == "message" else _VALUE_CHARS)
        .str.strip_chars_end()
        for name in made.columns
        if name != "outcome"
    )
    table = records.hstack(made.with_columns(cut))
    names = [name for name in (*PROVENANCE, *events.SCHEMA) if name in table]
    return table.select(*names, pl.exclude(names))


def without_versions(agent: pl.Expr) -> pl.Expr:
    """Every update of a browser would otherwise be new software."""
    return without_ids(agent.str.replace_all(r"[/#]v?[0-9][A-Za-z0-9_.+-]*|[\[\]]", ""))
