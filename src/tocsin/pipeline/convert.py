"""The records as read, as one table."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import polars as pl
import polars.selectors as cs

from tocsin.pipeline.ahead import ahead
from tocsin.pipeline.intake import Intake
from tocsin.pipeline.progress import Progress, counted, silent
from tocsin.pipeline.spool import Spool
from tocsin.records import flows
from tocsin.records.batch import PROVENANCE, Batch


def uniform_tables(intake: Intake, progress: Progress = silent) -> Iterator[pl.DataFrame]:
    """At least one table, all with the same columns: those of every input together."""
    is_uniform = intake.has_only_captures()
    batches = map(_with_conventions, counted(ahead(intake.records()), "Reading", progress))
    tables = (batch.table for batch in batches) if is_uniform else _padded(batches, progress)
    first = next(tables, None)
    if first is None:
        intake.refuse_unread()
        first = pl.DataFrame(schema={**PROVENANCE, **flows.IDENTITY, **flows.COMMON})
    yield first
    yield from tables


def tables_for(
    out: str | os.PathLike[str], intake: Intake, progress: Progress = silent
) -> Iterator[pl.DataFrame]:
    """The `uniform_tables`, with payloads as hex if `out` is a CSV file."""
    is_text = Path(out).suffix.lower() == ".csv"
    for table in uniform_tables(intake, progress):
        yield table.with_columns(cs.binary().bin.encode("hex")) if is_text else table


def _padded(batches: Iterable[Batch], progress: Progress) -> Iterator[pl.DataFrame]:
    """The columns are not known until the last batch, so all wait on disk."""
    with Spool() as spool:
        shapes = []
        for batch in batches:
            shapes.append(batch.table.clear())
            spool.add(batch)
        shape = _common_shape(shapes)
        is_mixed = any(_unrecorded(shape, each) for each in shapes)
        for batch in counted(spool, "Writing", progress):
            table = pl.concat([shape, _cast_like(shape, batch.table)], how="diagonal")
            if is_mixed:
                lacking = pl.lit(_unrecorded(shape, batch.table) or None, pl.String)
                table = table.with_columns(lacking.alias(flows.UNRECORDED_COLUMN))
            yield table


def _common_shape(shapes: list[pl.DataFrame]) -> pl.DataFrame:
    types: dict[str, set[pl.DataType]] = defaultdict(set)
    for shape in shapes:
        for name, dtype in shape.schema.items():
            types[name].add(dtype)
    return pl.DataFrame(schema={name: _common_type(found) for name, found in types.items()})


def _common_type(types: set[pl.DataType]) -> pl.DataType:
    if len(types) == 1:
        return next(iter(types))
    if all(dtype.is_integer() for dtype in types):
        return pl.Int64()
    return pl.Float64() if all(dtype.is_numeric() for dtype in types) else pl.String()


def _cast_like(shape: pl.DataFrame, table: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame(column.cast(shape.schema[column.name]) for column in table)


def _unrecorded(shape: pl.DataFrame, table: pl.DataFrame) -> str:
    fields = (*flows.IDENTITY, *flows.COMMON, *flows.PACKET_STATISTICS)
    return " ".join(name for name in fields if name in shape and name not in table)


def _with_conventions(batch: Batch) -> Batch:
    """Say how the fields were measured, so that they mean the same when they are read back."""
    stated = batch.layout.conventions
    table = batch.table.with_columns(
        pl.lit(stated[fields[0]]).alias(column)
        for column, fields in flows.CONVENTION_COLUMNS.items()
        if fields[0] in batch.table
        and stated.get(fields[0]) not in (None, *flows.IP_BYTES.values())
    )
    return Batch(batch.layout, table)
