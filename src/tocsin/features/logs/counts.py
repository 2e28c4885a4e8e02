"""How often training saw each key, in a table of bounded size."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tocsin.features.streams import Arrays
from tocsin.records import limits

Keys = NDArray[np.uint64]

_CELL = np.dtype([("key", "u8"), ("weight", "f8"), ("kinds", "f4"), ("first", "u4")])
_STORED = {"key": "u8", "weight": "f4", "kinds": "f4", "first": "u4"}
_PREFIX = "counts."
_UNTIMED = (1 << 32) - 1  # later than any time, in epoch seconds
_MOST_LOAD, _GROWTH = 0.7, 2
_KEYS_AT_ONCE = 1 << 16


class Found(NamedTuple):
    """What is known of some keys. All are 0 for one that was never seen.

    Attributes:
        kinds: How many different things were seen with it.
        first: When it was first seen, in epoch seconds.
    """

    weight: NDArray[np.float32]
    kinds: NDArray[np.float32]
    first: NDArray[np.uint32]


class Counts:
    """Past `limits.COUNTED_KEYS`, the lighter half is forgotten, and counted in `forgotten`."""

    def __init__(self) -> None:
        self.forgotten = 0
        self._cells = np.zeros(1, _CELL)
        self._size = 0

    @classmethod
    def from_tensors(cls, tensors: Arrays) -> Self:
        columns = [tensors[_PREFIX + name].astype(t, copy=False) for name, t in _STORED.items()]
        if len({column.shape for column in columns}) > 1 or columns[0].ndim != 1:
            raise ValueError("the counts' columns do not match")
        counts = cls()
        counts._refill(columns, len(columns[0]))
        return counts

    def tensors(self) -> Arrays:
        pairs = zip(_STORED.items(), self._columns(), strict=True)
        return {_PREFIX + name: column.astype(dtype) for (name, dtype), column in pairs}

    def add(
        self, keys: Keys, weights: ArrayLike, *, kinds: ArrayLike = 0, times: ArrayLike = np.nan
    ) -> NDArray[np.bool_]:
        """Counts keys of any shape, and says which were new. The rest is broadcast to them."""
        seconds = np.nan_to_num(np.asarray(times), nan=_UNTIMED).clip(0, _UNTIMED)
        columns = [
            np.broadcast_to(part, keys.shape).ravel() for part in (keys, weights, kinds, seconds)
        ]
        is_new = []
        for start in range(0, keys.size, _KEYS_AT_ONCE):
            self._make_room(min(keys.size - start, _KEYS_AT_ONCE))
            is_new.append(self._add(columns, start))
        return np.concatenate(is_new).reshape(keys.shape)

    def find(self, keys: Keys) -> Found:
        from tocsin.features.logs import kernels  # numba is slow to import

        weight, kinds = np.empty((2, *keys.shape), np.float32)
        first = np.empty(keys.shape, np.uint32)
        kernels.find_counts(self._cells, keys.ravel(), weight.ravel(), kinds.ravel(), first.ravel())
        return Found(weight, kinds, first)

    def first_seen(self, key: Keys) -> float | None:
        """In epoch seconds, if one key was ever seen at a known time."""
        found = self.find(key)
        return found.first.item() if found.weight.item() and found.first < _UNTIMED else None

    def _add(self, columns: Sequence[NDArray[Any]], start: int) -> NDArray[np.bool_]:
        """Adds the next `_KEYS_AT_ONCE` rows of these columns, for which there must be room."""
        from tocsin.features.logs import kernels

        rows = slice(start, start + _KEYS_AT_ONCE)
        keys, weights, kinds, times = (
            column[rows].astype(_CELL[name]) for column, name in zip(columns, _STORED, strict=True)
        )
        is_new = np.zeros(len(keys), bool)
        kernels.add_counts(self._cells, keys, weights, kinds, times, is_new)
        self._size += int(is_new.sum())
        return is_new

    def _columns(self) -> list[NDArray[Any]]:
        is_filled = self._cells["key"] != 0
        return [self._cells[name][is_filled] for name in _STORED]

    def _make_room(self, room: int) -> None:
        if self._size > limits.COUNTED_KEYS:
            columns = self._columns()
            kept = np.sort(np.argsort(-columns[1], kind="stable")[: limits.COUNTED_KEYS // 2])
            self.forgotten += self._size - len(kept)
            self._refill([column[kept] for column in columns], limits.COUNTED_KEYS + room)
        elif self._size + room > _MOST_LOAD * len(self._cells):
            self._refill(self._columns(), min(_GROWTH * self._size, limits.COUNTED_KEYS) + room)

    def _refill(self, columns: Sequence[NDArray[Any]], capacity: int) -> None:
        self._cells, self._size = np.zeros(int(capacity / _MOST_LOAD) + 2, _CELL), 0
        for start in range(0, len(columns[0]), _KEYS_AT_ONCE):
            self._add(columns, start)
