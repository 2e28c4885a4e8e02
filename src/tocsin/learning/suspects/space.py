"""A distance between rows in which no single field counts for much, and any can be left out."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Places = NDArray[np.intp]
Marks = NDArray[np.bool_]

# The most that one field adds to a distance.
FAR = 32
_MISSING = 255
# Numbers are far apart from this many of their 255 steps.
_FAR_STEPS = 64
_CELLS_AT_ONCE = 1 << 17


def _costs(is_category: bool) -> NDArray[np.uint8]:
    steps = np.abs(np.arange(256)[:, None] - np.arange(256))
    # Concave, so that a row that matches in most fields is nearer than one a little off in all.
    costs = FAR * (steps > 0 if is_category else np.sqrt(np.minimum(steps / _FAR_STEPS, 1)))
    costs[_MISSING, :_MISSING] = costs[:_MISSING, _MISSING] = FAR
    return np.asarray(costs.round(), np.uint8)


_COSTS = _costs(is_category=False), _costs(is_category=True)


class Space:
    """A table encoder's rows.

    Attributes:
        values: [fields, rows], the numbers and then the categories' buckets. NaN is missing.
        codes: The same in a byte each, in order for numbers.
        points: [rows], a small number that equal rows share.
    """

    def __init__(self, inputs: Mapping[str, NDArray[Any]]) -> None:
        numbers, buckets = inputs["numbers"].T, inputs["categories"].T
        self.values = np.concatenate([numbers, buckets], dtype=np.float32)
        self.is_category = np.arange(len(self.values)) >= len(numbers)
        self.codes = np.array([*map(_steps, numbers), *map(_slots, buckets)], np.uint8)
        self.fields = [int(field) for field in np.flatnonzero(np.ptp(self.codes, axis=1))]
        keys = np.zeros(self.values.shape[1], np.uint64)
        for values in self.values:
            keys = (keys ^ keys >> 29 ^ values.view(np.uint32)) * np.uint64(0x9E3779B97F4A7C15)
        self.points = np.unique(keys, return_inverse=True)[1]

    def distinct(self, rows: Places) -> Places:
        return rows[np.sort(np.unique(self.points[rows], return_index=True)[1])]

    def gaps(self, rows: Places, others: Places) -> NDArray[np.uint8]:
        """[fields, rows], what each field adds to the distance of each row from its other."""
        pairs = zip(self.is_category.tolist(), self.codes, strict=True)
        return np.array([_COSTS[sort][codes[rows], codes[others]] for sort, codes in pairs])

    def distances(
        self, rows: Places, others: Places, without: Collection[int] = ()
    ) -> Iterator[NDArray[np.int32]]:
        """[some rows, others], for all the rows in turn."""
        fields = [field for field in self.fields if field not in without]
        step = max(_CELLS_AT_ONCE // max(len(others), 1), 1)
        tables = []
        for field in fields:
            used, own = np.unique(self.codes[field, rows], return_inverse=True)
            costs = _COSTS[int(self.is_category[field])][used]
            tables.append((costs.take(self.codes[field, others], axis=1), own))
        for start in range(0, len(rows), step):
            total = np.zeros((len(rows[start : start + step]), len(others)), np.int32)
            for first in range(0, len(tables), 255 // FAR):  # so many add up within a byte
                some = tables[first : first + 255 // FAR]
                total += sum(table[own[start : start + step]] for table, own in some)
            yield total

    def all_distances(
        self, rows: Places, others: Places, without: Collection[int] = ()
    ) -> NDArray[np.int32]:
        return np.concatenate(list(self.distances(rows, others, without)))

    def nearest(
        self, rows: Places, others: Places, count: int, without: Collection[int] = ()
    ) -> Places:
        """[rows, count], in no order. Of others that are equally near, the earlier ones."""
        count, order = min(count, len(others)), np.arange(len(others), dtype=np.int64)
        found = [
            np.partition(part.astype(np.int64) * len(others) + order, count - 1)[:, :count]
            for part in self.distances(rows, others, without)
        ]
        return np.asarray(others[np.concatenate(found) % len(others)])


def least_group(rows: int) -> int:
    """Fewer than so many of these rows are not looked at as a group."""
    return max(10, rows // 500)


def drawn(rows: Places, most: int, random: np.random.Generator) -> Places:
    """Some of them, shuffled."""
    return random.permutation(rows)[:most]


def _steps(numbers: NDArray[np.float32]) -> NDArray[np.uint8]:
    """By rank, with room around a value that many rows have, and by logarithm."""
    steps, is_known = np.full(len(numbers), _MISSING, np.uint8), np.isfinite(numbers)
    values, own, counts = np.unique(numbers[is_known], return_inverse=True, return_counts=True)
    if len(values) < 2:
        steps[is_known] = 0
        return steps
    rank = np.cumsum(np.sqrt(counts)) - np.sqrt(counts) / 2
    level = np.arcsinh(values.astype(np.float64) / np.quantile(np.abs(values[values != 0]), 0.05))
    place = sum((scale - scale[0]) / (np.ptp(scale) or 1) for scale in (rank, level)) / 2
    steps[is_known] = np.round(place * (_MISSING - 1))[own]
    return steps


def _slots(buckets: NDArray[np.int64]) -> NDArray[np.uint8]:
    """The commonest first. The rarest of very many share the last."""
    _, own, counts = np.unique(buckets, return_inverse=True, return_counts=True)
    ranks = np.argsort(np.argsort(-counts, kind="stable"))
    return np.minimum(ranks, _MISSING).astype(np.uint8)[own]
