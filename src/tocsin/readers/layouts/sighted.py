"""A batch of sightings, from whichever of their columns a sensor's log has."""

import polars as pl

from tocsin.readers.layouts.fields import Fields
from tocsin.readers.layouts.known import Columns, provenance
from tocsin.records import sightings
from tocsin.records.batch import Batch, Layout


def sighted(layout: str, fields: Fields, columns: Columns) -> Batch:
    columns = provenance(fields.report, fields.positions) | columns
    if fields.lines is not None:
        columns["line"] = fields.lines
    table = pl.select(
        columns.get(name, pl.lit(None)).cast(dtype).alias(name)
        for name, dtype in sightings.SCHEMA.items()
    )
    return Batch(Layout(layout, sightings.KIND), table)


def joined(fields: Fields, *names: str) -> pl.Expr:
    """Those of some columns that are set, with spaces between."""
    texts = [pl.lit(fields.text(name)) for name in names]
    return pl.concat_str(texts, separator=" ", ignore_nulls=True).replace("", None)


def url(host: pl.Series, path: pl.Series) -> pl.Expr:
    """A proxy is asked for a whole URL."""
    whole = path.str.extract(r"^[A-Za-z]+://(.*)")
    return pl.coalesce(whole, host + path.str.extract(r"^(/.*)"))
