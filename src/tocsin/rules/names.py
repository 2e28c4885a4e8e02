"""The text behind the keys that episodes hold."""

from collections.abc import Callable, Iterable

import numpy as np
import polars as pl

from tocsin.rules.observed import Array

_SLACK = 1 << 17
_BITMAP = 1 << 21


class Names:
    """Addresses, server names and sources, kept for as long as some episode refers to them."""

    def __init__(self) -> None:
        self._book = pl.DataFrame(schema={"key": pl.UInt64, "text": pl.String})
        self._limit = _SLACK

    def add(self, names: pl.DataFrame, in_use: Callable[[], Iterable[Array]]) -> None:
        """`in_use` gives every key that is still needed."""
        self._book = self._book.vstack(_copy(names))
        if len(self._book) > self._limit or self._book.n_chunks() > 1000:
            self._book = _copy(self._among(in_use()).unique("key"))
            self._limit = len(self._book) + _SLACK

    def texts(self, keys: Iterable[Array]) -> dict[int, str]:
        return dict(self._among(keys).iter_rows())

    def _among(self, keys: Iterable[Array]) -> pl.DataFrame:
        """The entries for these keys, and for the few others that end in the same bits."""
        is_wanted = np.zeros(_BITMAP, np.bool_)
        for part in keys:
            is_wanted[part.view(np.int64) & (_BITMAP - 1)] = True
        held = self._book["key"].to_numpy().view(np.int64)
        return self._book.filter(is_wanted.take(held & (_BITMAP - 1)))


def keys_of(samples: Array) -> Iterable[Array]:
    return (samples[field] for field in ("source", "src", "dst", "name"))


def _copy(names: pl.DataFrame) -> pl.DataFrame:
    # Selected strings would otherwise keep their whole batch's text alive.
    return names.rechunk().with_columns(pl.col("text") + "")
