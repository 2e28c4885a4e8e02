"""The text behind the keys that episodes hold."""

from collections.abc import Callable, Iterable

import numpy as np
import polars as pl

from tocsin.rules.observed import Array

_SLACK = 1 << 17


class Names:
    """Addresses, server names and sources, kept for as long as some episode refers to them."""

    def __init__(self) -> None:
        self._book = pl.DataFrame(schema={"key": pl.UInt64, "text": pl.String})
        self._limit = _SLACK

    def add(self, names: pl.DataFrame, in_use: Callable[[], Iterable[Array]]) -> None:
        """`in_use` gives every key that is still needed."""
        self._book = self._book.vstack(_copy(names))
        if len(self._book) > self._limit or self._book.n_chunks() > 1000:
            book = self._book.filter(pl.col("key").is_first_distinct())
            self._book = _copy(_among(book, in_use()) if len(book) > self._limit / 2 else book)
            self._limit = len(self._book) + _SLACK

    def texts(self, keys: Iterable[Array]) -> dict[int, str]:
        return dict(_among(self._book, keys).iter_rows())


def keys_of(samples: Array) -> Iterable[Array]:
    return (samples[field].ravel() for field in ("source", "src", "dst", "name"))


def _among(book: pl.DataFrame, keys: Iterable[Array]) -> pl.DataFrame:
    wanted = pl.concat(pl.Series(part).unique() for part in (np.zeros(1, np.uint64), *keys))
    return book.filter(pl.col("key").is_in(wanted.implode()))


def _copy(names: pl.DataFrame) -> pl.DataFrame:
    # Selected strings would otherwise keep their whole batch's text alive.
    return names.rechunk().with_columns(pl.col("text") + "")
