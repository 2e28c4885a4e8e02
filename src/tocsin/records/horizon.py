"""Which evidence a long stream may forget."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol, runtime_checkable

import polars as pl

from tocsin.records.batch import TIME


@dataclass(frozen=True)
class Horizon:
    """What ended `before` it is past, unless a case that is still open may rest on it.

    Attributes:
        open_since: When the earliest open case of each actor began. "" stands for nobody.
    """

    before: datetime
    open_since: Mapping[str, datetime]

    def is_past(self, end: datetime | None, *names: str | None) -> bool:
        return end is not None and all(end < self._limit(name or "") for name in names)

    def has_passed(self, end: pl.Expr, *names: str) -> pl.Expr:
        """`is_past` for rows, with these columns of names. The first is that of their actor."""
        limits = {name: self._limit(name) for name in ("", *self.open_since)}
        before = pl.lit(self.before, TIME)
        own = (
            column.replace_strict(limits, default=before, return_dtype=TIME)
            for column in (pl.col(names[0]).fill_null(""), *map(pl.col, names[1:]))
        )
        return (end < pl.min_horizontal(before, *own)).fill_null(False)

    def _limit(self, name: str) -> datetime:
        return min(self.before, self.open_since.get(name, self.before))


@runtime_checkable
class Retiring(Protocol):
    """A part of a stream's state that would fill up with old evidence."""

    def retire(self, horizon: Horizon) -> None: ...
