"""A table's own column of payloads, which is passed on only when payloads are asked for."""

from dataclasses import replace

import polars as pl

from tocsin.readers.layouts.known import free_name
from tocsin.readers.tables.values import only, unreadable
from tocsin.records.batch import Batch
from tocsin.records.reading import PAYLOAD, PAYLOAD_BYTES, SourceReport, payload_column


def without_payloads(batch: Batch, report: SourceReport) -> Batch:
    """A column of numbers holds sizes, not content, and stays."""
    name = payload_column(batch.table.columns)
    if name is None or batch.table.schema[name] != pl.String:
        return batch
    if count := batch.table[name].count():
        report.remarks["payloads left out (see --payload)"] += count
    return Batch(batch.layout, batch.table.drop(name))


def with_payloads(batch: Batch, report: SourceReport) -> Batch:
    """The column as captures give it. Tables hand on binary cells as hex too."""
    table, passengers = batch.table, batch.layout.passengers | {PAYLOAD}
    name = payload_column(table.columns)
    if name and (table.schema[name] == pl.String or not table[name].count()):
        cells = table[name].cast(pl.String).str.head(2 * PAYLOAD_BYTES)
        decoded = cells.str.decode("hex", strict=False)
        if count := unreadable(cells, decoded):
            report.skipped["payloads that are not hex"] += count
        table = table.drop(name).with_columns(only(decoded, decoded.bin.size() > 0).alias(PAYLOAD))
    else:
        report.remarks["records of inputs that hold no payloads"] += len(table)
        if PAYLOAD in table:
            name = free_name(PAYLOAD, table)
            table, passengers = table.rename({PAYLOAD: name}), passengers | {name}
    return Batch(replace(batch.layout, passengers=passengers), table)
