"""What the known tables of events share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar

import polars as pl

from tocsin.readers.layouts.known import free_name, provenance
from tocsin.readers.tables.table import Chunk, Pass, Table
from tocsin.records import events
from tocsin.records.batch import PROVENANCE, Batch, Layout
from tocsin.records.reading import ReadOptions, SourceReport


class EventTable(ABC):
    name: ClassVar[str]

    @abstractmethod
    def fits(self, table: Table) -> bool: ...

    @abstractmethod
    def times(self, table: Table, rows: pl.DataFrame, options: ReadOptions) -> pl.Series: ...

    @abstractmethod
    def columns(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Those of the schema of events, but for `time` and `line`."""

    def passengers(self, rows: pl.DataFrame) -> list[str]:
        """The columns that somebody has added to the layout, such as a label."""
        return []

    def read(self, table: Table, report: SourceReport, options: ReadOptions) -> Iterator[Batch]:
        this = Pass(report.skipped, is_last=True)
        for chunk in table.chunks(this):
            if chunk.rows.height:
                times = self.times(table, chunk.rows, options)
                batch = self._batch(chunk, times, report)
                this.skip(times.null_count(), "rows with no readable time")
                yield Batch(batch.layout, batch.table.drop_nulls("time"))

    def _batch(self, chunk: Chunk, times: pl.Series, report: SourceReport) -> Batch:
        made = self.columns(chunk.rows).to_dict() | {"time": times}
        if chunk.lines is not None:
            made["line"] = chunk.lines
        columns = provenance(report, chunk.positions)
        columns |= {name: made[name] for name in events.SCHEMA if name in made}
        carried = {
            free_name(name, PROVENANCE, events.SCHEMA): chunk.rows[name]
            for name in self.passengers(chunk.rows)
        }
        layout = Layout(self.name, events.KIND, passengers=frozenset(carried))
        return Batch(layout, pl.DataFrame(columns | carried))
