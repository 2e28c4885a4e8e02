"""The upper tail of benign scores, from which the score for a false-alarm rate is read."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

# With fewer scores than this beyond a quantile, the quantile is mostly chance.
STEADY_COUNT = 5
# With fewer than this, it is a guess.
VISIBLE_COUNT = 2


@dataclass(frozen=True)
class Tail:
    falling: NDArray[np.float64]

    @classmethod
    def of(cls, scores: NDArray[np.floating]) -> Self:
        return cls(np.sort(scores.astype(np.float64))[::-1])

    def shows(self, rate: float) -> bool:
        return rate * (len(self.falling) + 1) >= VISIBLE_COUNT

    def reached_by(self, records: float) -> float:
        """The highest score that more than so many of the records reach, or else the lowest."""
        return float(self.falling[min(int(records), len(self.falling) - 1)])

    def threshold(self, rate: float) -> float:
        """The score that a share `rate` of new records will exceed; fewer, if many tie at it."""
        # A new score is equally likely to take each of the n + 1 places among these.
        falling, wanted = self.falling, rate * (len(self.falling) + 1)
        if wanted >= STEADY_COUNT:
            limit = float(np.interp(wanted, np.arange(1, len(falling) + 1), falling))
        else:  # too few records to see that far out: carry an exponential tail on from the top
            anchor = min(2 * STEADY_COUNT, len(falling) - 1)
            scale = np.mean(falling[: max(anchor, 1)] - falling[anchor])
            carried = falling[anchor] + scale * math.log((anchor + 1) / wanted)
            limit = float(min(carried, falling[0]) if wanted >= 1 else carried)
        # Records that tie alert together, so none of them may lie beyond the wanted place.
        beyond = falling[int(wanted) :]
        is_tied = beyond == np.r_[np.inf, falling][int(wanted) : -1]
        return float(np.max(beyond[is_tied], initial=limit))
