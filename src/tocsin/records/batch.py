"""A batch of records, and the layout that they were read in."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl

TIME = pl.Datetime("us", "UTC")

# Every record says where it came from: its input's name and its 0-based position there.
PROVENANCE = pl.Schema({"source": pl.String(), "record": pl.Int64()})


@dataclass(frozen=True)
class Layout:
    """A file format's way of describing records.

    Attributes:
        name: What the summary calls it, such as "Zeek conn log".
        kind: The kind of record that it holds.
        conventions: For each field that tools measure in different ways, this layout's way.
            Two layouts share such a field only if they state the same convention.
        passengers: Columns that are carried along but never become features: labels, ids,
            raw times.
        is_plain: The columns are the file's own, and mean whatever its author meant.
        is_for_rules: A second view of an input, which signatures search and no model scores.
    """

    name: str
    kind: str = "flows"
    conventions: Mapping[str, str] = field(default_factory=dict)
    passengers: frozenset[str] = frozenset()
    is_plain: bool = False
    is_for_rules: bool = False


@dataclass(frozen=True)
class Batch:
    """Consecutive records of one layout. A field that the layout lacks has no column."""

    layout: Layout
    table: pl.DataFrame


def column_or_null(table: pl.DataFrame, name: str, dtype: pl.DataType) -> pl.Expr:
    """Nulls if the table lacks the column, or has something of another type by that name."""
    return pl.col(name) if table.schema.get(name) == dtype else pl.lit(None, dtype).alias(name)
