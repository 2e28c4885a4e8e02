"""The schema's columns, from a table that may lack some or have others by those names."""

import polars as pl

from tocsin.records import events
from tocsin.records.batch import PROVENANCE

# Longer names and commands are cut short before they are kept or told.
TEXT_CHARACTERS = 200

_TYPES = {**events.SCHEMA, **PROVENANCE, "outcome": pl.String()}


def column(table: pl.DataFrame, name: str) -> pl.Expr:
    """One of the schema's columns; nulls if the table has nothing of the sort."""
    wanted, found = _TYPES[name], table.schema.get(name)
    if found is None or found.is_nested() or found == pl.Binary:
        return pl.lit(None, wanted).alias(name)
    if found != wanted and wanted.is_temporal():
        return pl.lit(None, wanted).alias(name)
    return pl.col(name).cast(wanted, strict=False)


def is_logon(table: pl.DataFrame) -> pl.Expr:
    """An attempt to log on whose result is known."""
    is_attempt = column(table, "category").eq_missing(events.LOGON)
    return is_attempt & column(table, "outcome").is_not_null()


def position(table: pl.DataFrame) -> tuple[pl.Expr, ...]:
    """What a `Pointer` holds. A line that several records share would not find one."""
    record, line = column(table, "record"), column(table, "line")
    return column(table, "source"), record, pl.when(line > record).then(line)


def repeats(table: pl.DataFrame) -> pl.Expr:
    return column(table, "repeats").fill_null(1).clip(lower_bound=1).cast(pl.Int64)


def kept(text: pl.Expr) -> pl.Expr:
    """A short copy, which lets go of the batch's text."""
    return text.str.head(TEXT_CHARACTERS) + ""
