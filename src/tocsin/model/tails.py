"""The upper tail of benign scores, from which the score for a false-alarm rate is read."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

# With fewer scores than this beyond a quantile, the quantile is mostly chance.
STEADY_COUNT = 5
# With fewer than this, it is a guess.
_VISIBLE_COUNT = 2
# Optimism is measured as near the rate as counts allow, and its logarithm grows by this share
# with each e-fold from there.
_OPTIMISM_REACH, _OPTIMISM_COUNT, _OPTIMISM_GROWTH = 2, 15, 0.5


@dataclass(frozen=True)
class Tail:
    """Scores, some of which may count for less than a record.

    Attributes:
        reaching: For each of the `falling` scores, the records that it and those above stand for.
        records: All that they stand for.
    """

    falling: NDArray[np.float64]
    reaching: NDArray[np.float64]
    records: float

    @classmethod
    def of(cls, scores: NDArray[np.floating]) -> Self:
        falling = np.sort(scores.astype(np.float64))[::-1]
        return cls(falling, np.arange(1.0, len(scores) + 1), len(scores))

    @classmethod
    def pooled(cls, held: NDArray[np.floating], learned: NDArray[np.floating], rate: float) -> Self:
        """Held-out scores, and those of the rows that the net learned, as far as they agree.

        If a held-out row is c times as likely to score high, each high learned row stands for c.
        The learned rows then count as 1 / c² of a record each, so a net that has learned its
        rows by heart is judged by the held-out ones alone.
        """
        count = int(max(_OPTIMISM_REACH * rate * len(held), _OPTIMISM_COUNT))
        if not len(learned) or 4 * count > len(held):
            return cls.of(held)
        level = np.sort(held)[-count - 1]
        unseen, seen = (((scores > level).sum() + 0.5) / len(scores) for scores in (held, learned))
        further = math.log(count / (rate * len(held)))
        optimism = max(unseen / seen, 1) ** (1 + _OPTIMISM_GROWTH * further)
        scores = np.concatenate([held, learned], dtype=np.float64)
        order = np.argsort(-scores, kind="stable")
        weights = np.where(order < len(held), 1, 1 / optimism)
        return cls(scores[order], weights.cumsum(), len(held) + len(learned) / optimism**2)

    def shows(self, rate: float) -> bool:
        return rate * (self.records + 1) >= _VISIBLE_COUNT

    def reached_by(self, records: float) -> float:
        """The highest score that more than so many of the records reach, or else the lowest."""
        place = int(np.searchsorted(self.reaching, records, "right"))
        return float(self.falling[min(place, len(self.falling) - 1)])

    def threshold(self, rate: float) -> float:
        """The score that a share `rate` of new records will exceed; fewer, if many tie at it."""
        # A new score is equally likely to take each of the n + 1 places among these.
        wanted, falling, reaching = rate * (self.records + 1), self.falling, self.reaching
        if wanted >= STEADY_COUNT:
            return float(np.interp(wanted, reaching, falling))
        # Too few records to see that far out: carry an exponential tail on from the last few.
        anchor = min(int(np.searchsorted(reaching, 2 * STEADY_COUNT, "right")), len(falling) - 1)
        top = slice(max(anchor, 1))
        weights = np.diff(reaching[top], prepend=0)
        scale = np.average(falling[top] - falling[anchor], weights=weights)
        carried = falling[anchor] + scale * math.log(reaching[anchor] / wanted)
        return float(min(carried, falling[0]) if wanted >= 1 else carried)
