"""The records as read, as one table."""

from collections.abc import Iterator

import polars as pl

from tocsin.pipeline.intake import Intake
from tocsin.pipeline.progress import Progress, counted, silent
from tocsin.pipeline.spool import Spool
from tocsin.records import flows
from tocsin.records.batch import PROVENANCE, Batch


def uniform_tables(intake: Intake, progress: Progress = silent) -> Iterator[pl.DataFrame]:
    """At least one table, all with the same columns: those of every input together."""
    with Spool() as spool:
        shapes = []
        for batch in counted(intake.records(), "Reading", progress):
            table = _with_convention(batch)
            shapes.append(table.clear())
            spool.add(Batch(batch.layout, table))
        if not shapes:
            intake.refuse_unread()
            yield pl.DataFrame(schema={**PROVENANCE, **flows.IDENTITY, **flows.COMMON})
            return
        shape = pl.concat(shapes, how="diagonal_relaxed")
        for batch in counted(spool, "Writing", progress):
            yield pl.concat([shape, batch.table], how="diagonal_relaxed")


def _with_convention(batch: Batch) -> pl.DataFrame:
    """Say what the bytes mean where it is not the usual, so that they read back the same."""
    convention = batch.layout.conventions.get("src_bytes")
    if convention in (None, flows.IP_BYTES["src_bytes"]):
        return batch.table
    return batch.table.with_columns(byte_convention=pl.lit(convention))
