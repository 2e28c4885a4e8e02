"""The files that `tocsin convert` writes."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from tocsin.readers.layouts import argus, cicflowmeter, icsflow, luflow, nsl_kdd
from tocsin.readers.layouts.fields import Fields, Names
from tocsin.readers.layouts.known import Columns, KnownLayout
from tocsin.readers.tables.values import to_number
from tocsin.records.batch import PROVENANCE, Batch
from tocsin.records.flows import CONVENTION_COLUMNS, IP_BYTES, SCHEMA, UNRECORDED_COLUMN

_ABOUT_LAYOUT = (*CONVENTION_COLUMNS, UNRECORDED_COLUMN)
_MEASUREMENTS = "|".join(m.MEASUREMENTS for m in (argus, cicflowmeter, icsflow, luflow))


class Converted(KnownLayout):
    name = "Tocsin flows"
    conventions = IP_BYTES
    # Every known layout yields an outcome. A converted plain table is plain still.
    required = (*PROVENANCE, "outcome")
    time_column = "time"
    needs_identity = False

    def fits(self, names: Names) -> bool:
        return super().fits(names) and names.has("protocol", "src_bytes|src_packets|src_ip")

    def columns(self, fields: Fields) -> Columns:
        fields.used.update(filter(None, map(fields.find, PROVENANCE)))
        columns: Columns = {name: _column(fields, name) for name in SCHEMA if fields.has(name)}
        columns |= {name: fields.text(name) for name in _ABOUT_LAYOUT if fields.has(name)}
        if fields.has("flag", "dst_host_count"):
            columns["flag"] = fields.text("flag")
            return columns | fields.measurements(nsl_kdd.MEASUREMENTS)
        return columns | fields.measurements(_MEASUREMENTS)

    def batches(self, batch: Batch) -> Iterator[Batch]:
        """One file can hold the flows of several tools."""
        names = [name for name in _ABOUT_LAYOUT if name in batch.table]
        if not names:
            yield batch
            return
        flows, start = batch.table.drop(names), 0
        for length, stated in batch.table.select(names).to_struct().rle().struct.unnest().rows():
            lacking = (stated.pop(UNRECORDED_COLUMN, None) or "").split()
            conventions = {
                field: convention
                for name, convention in stated.items()
                for field in CONVENTION_COLUMNS[name]
                if convention
            }
            layout = replace(batch.layout, conventions=IP_BYTES | conventions)
            yield Batch(
                layout, flows.slice(start, length).drop(SCHEMA.keys() & lacking, strict=False)
            )
            start += length


def _column(fields: Fields, name: str) -> pl.Series:
    dtype = SCHEMA[name]
    if dtype.is_temporal():
        return fields.time(name)
    if dtype == pl.Boolean:
        return fields.flag(name)
    if name in ("src_ip", "dst_ip"):
        return fields.address(name)
    cells = fields.raw(name)
    if dtype.is_numeric():
        numbers = to_number(cells, decimal_comma=fields.table.decimal_comma)
        return fields.checked(cells, numbers.cast(dtype, strict=False))
    return fields.checked(cells, cells.cast(pl.String).cast(dtype, strict=False))
