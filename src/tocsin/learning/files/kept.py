"""What a model of files keeps for its next update. No scan reads it."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from tocsin.model.heritage import summary_in, with_summary

UNTESTED = -1
_PREFIX = "files."


class Kept(NamedTuple):
    """Each exemplar's result when it was held out, which could not be had again without the file.

    Attributes:
        sizes: [classes], how many files were learned.
        groups: [exemplars], equal for near-duplicates.
        logits: [exemplars, classes], of a CNN that did not learn it.
        named: [exemplars], the class that it was given, or `UNTESTED`. The rest are then 0.
    """

    sizes: NDArray[np.int64]
    groups: NDArray[np.int64]
    logits: NDArray[np.float32]
    named: NDArray[np.int64]
    scores: NDArray[np.float32]
    doubts: NDArray[np.float32]
    remoteness: NDArray[np.float32]

    @classmethod
    def among(cls, weights: bytes) -> Self:
        summary = summary_in(weights)
        return cls._make(summary[_PREFIX + name] for name in cls._fields)

    def added_to(self, weights: bytes) -> bytes:
        return with_summary(weights, {_PREFIX + n: a for n, a in self._asdict().items()})

    def of(self, rows: NDArray[np.int64]) -> Self:
        return type(self)._make([self.sizes, *(array[rows] for array in self[1:])])
