"""How often training saw each key, in a table of bounded size."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tocsin.features.streams import Arrays
from tocsin.records import limits

Keys = NDArray[np.uint64]

_CELL = np.dtype([("key", "u8"), ("weight", "f8"), ("kinds", "f4"), ("first", "f8")], align=True)
_STORED = {"key": np.int64, "weight": np.float32, "kinds": np.float32, "first": np.float64}
_PREFIX = "counts."
# Later than any time. Stored tensors must be finite.
_UNTIMED = 1e18
_KEYS_AT_ONCE = 1 << 16


class Found(NamedTuple):
    """What is known of some keys. All are 0 for one that was never seen.

    Attributes:
        kinds: How many different things were seen with it.
        first: When it was first seen, in epoch seconds.
    """

    weight: NDArray[np.float32]
    kinds: NDArray[np.float32]
    first: NDArray[np.float64]


class Counts:
    """Past `limits.COUNTED_KEYS`, the lighter half is forgotten, and counted in `forgotten`."""

    def __init__(self) -> None:
        self.forgotten = 0
        self._cells = np.zeros(1, _CELL)
        self._size = 0

    @classmethod
    def from_tensors(cls, tensors: Arrays) -> Self:
        cells = np.zeros(len(tensors[_PREFIX + "key"]), _CELL)
        for name in _STORED:
            cells[name] = tensors[_PREFIX + name]
        counts = cls()
        counts._refill(cells, room=0)
        return counts

    def tensors(self) -> Arrays:
        cells = self._filled()
        return {_PREFIX + name: cells[name].astype(dtype) for name, dtype in _STORED.items()}

    def add(
        self, keys: Keys, weights: ArrayLike, *, kinds: ArrayLike = 0, times: ArrayLike = np.nan
    ) -> NDArray[np.bool_]:
        """Counts keys of any shape, and says which were new. The rest is broadcast to them."""
        flat = [
            np.broadcast_to(given, keys.shape).astype(np.float64).ravel()
            for given in (weights, kinds, np.nan_to_num(np.asarray(times), nan=_UNTIMED))
        ]
        is_new, flat_keys = np.zeros(keys.size, bool), keys.ravel()
        for start in range(0, keys.size, _KEYS_AT_ONCE):
            part = slice(start, start + _KEYS_AT_ONCE)
            self._make_room(len(flat_keys[part]))
            self._add(flat_keys[part], *(column[part] for column in flat), is_new[part])
        return is_new.reshape(keys.shape)

    def find(self, keys: Keys) -> Found:
        from tocsin.features.logs import kernels  # numba is slow to import

        weight, kinds = np.empty((2, *keys.shape), np.float32)
        first = np.empty(keys.shape)
        kernels.find_counts(self._cells, keys.ravel(), weight.ravel(), kinds.ravel(), first.ravel())
        return Found(weight, kinds, first)

    def first_seen(self, key: Keys) -> float | None:
        """In epoch seconds, if one key was ever seen at a known time."""
        found = self.find(key)
        return found.first.item() if found.weight.item() and found.first < _UNTIMED else None

    def _add(self, *columns: NDArray[Any]) -> None:
        from tocsin.features.logs import kernels

        kernels.add_counts(self._cells, *columns)
        self._size += int(columns[-1].sum())

    def _filled(self) -> NDArray[Any]:
        return np.compress(self._cells["key"] != 0, self._cells)

    def _make_room(self, room: int) -> None:
        if self._size > limits.COUNTED_KEYS:
            cells = self._filled()
            kept = np.argsort(-cells["weight"], kind="stable")[: limits.COUNTED_KEYS // 2]
            self.forgotten += len(cells) - len(kept)
            self._refill(cells[np.sort(kept)], room)
        elif 3 * (self._size + room) > 2 * len(self._cells):
            self._refill(self._filled(), room)

    def _refill(self, cells: NDArray[Any], room: int) -> None:
        self._cells = np.zeros(1 << (3 * (len(cells) + room) // 2 + 1).bit_length(), _CELL)
        self._size = 0
        numbers = (cells[name].astype(np.float64) for name in ("weight", "kinds", "first"))
        self._add(cells["key"].copy(), *numbers, np.zeros(len(cells), bool))
