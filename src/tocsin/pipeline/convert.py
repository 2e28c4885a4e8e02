"""The records as read, as one table."""

from collections.abc import Iterator

import polars as pl

from tocsin.pipeline.ahead import ahead
from tocsin.pipeline.intake import Intake
from tocsin.pipeline.progress import Progress, counted, silent
from tocsin.pipeline.spool import Spool
from tocsin.records import flows
from tocsin.records.batch import PROVENANCE, Batch


def uniform_tables(intake: Intake, progress: Progress = silent) -> Iterator[pl.DataFrame]:
    """At least one table, all with the same columns: those of every input together."""
    with Spool() as spool:
        shapes = []
        for batch in counted(ahead(intake.records()), "Reading", progress):
            table = _with_conventions(batch)
            shapes.append(table.clear())
            spool.add(Batch(batch.layout, table))
        if not shapes:
            intake.refuse_unread()
            yield pl.DataFrame(schema={**PROVENANCE, **flows.IDENTITY, **flows.COMMON})
            return
        shape = pl.concat(shapes, how="diagonal_relaxed")
        for batch in counted(spool, "Writing", progress):
            yield pl.concat([shape, batch.table], how="diagonal_relaxed")


def _with_conventions(batch: Batch) -> pl.DataFrame:
    """Say how the fields were measured, so that they mean the same when they are read back."""
    stated = batch.layout.conventions
    return batch.table.with_columns(
        pl.lit(stated[fields[0]]).alias(column)
        for column, fields in flows.CONVENTION_COLUMNS.items()
        if fields[0] in batch.table
        and stated.get(fields[0]) not in (None, *flows.IP_BYTES.values())
    )
