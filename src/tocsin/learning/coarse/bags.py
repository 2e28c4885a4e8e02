"""Rows in labelled bags, and how bags are held out."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Indices = NDArray[np.int64]
Points = NDArray[np.float32]

# In place of an incident's number.
BENIGN, UNKNOWN = -1, -2

FOLDS = 5
BLOCKS = 20
_MOST_BENIGN_BAGS = 1000


@dataclass(frozen=True)
class Bags:
    """What is known of some rows. The arrays are [rows].

    Attributes:
        bag: A slice of time or a named group, numbered from 0 in order of time.
        category: The class that the row has if it is what its bag's label says.
        incident: The rows of one number hold an attack between them. Or `BENIGN`, or `UNKNOWN`.
        doubt: The chance that an incident's rows hold none after all.
        time_odds: For windows, the time inside them over the benign time. None for named bags.
    """

    bag: Indices
    category: Indices
    incident: Indices
    doubt: float
    time_odds: float | None

    @classmethod
    def cut(
        cls,
        stretch: Indices,
        position: Floats,
        category: Indices,
        incident: Indices,
        *,
        doubt: float,
        time_odds: float | None = None,
    ) -> Self:
        """Bags from stretches, of which the long ones are cut, so that some can be held out.

        Args:
            stretch: Equal for the rows of one window, one gap between windows, or one named bag.
            position: Each row's time, or any measure by which neighbours are alike.
        """
        _, opener, stretch = np.unique(stretch, return_index=True, return_inverse=True)
        first, last = position[opener], position[opener]
        np.minimum.at(first, stretch, position)
        np.maximum.at(last, stretch, position)
        length, is_attack = np.maximum(last - first, 1e-6), incident[opener] >= 0
        inside, outside = length[is_attack], length[incident[opener] == BENIGN]
        # With enough incidents to hold some out whole, only one that dwarfs the rest is cut.
        parts = BLOCKS if len(inside) < FOLDS else FOLDS
        longest = inside.sum() / parts
        # Benign bags are about as long as attack bags, so that the two can be compared.
        alike = min(longest, inside.mean(), outside.sum() / parts)
        steps = np.where(is_attack, longest, max(alike, outside.sum() / _MOST_BENIGN_BAGS))
        pieces = np.rint(length / steps).clip(1, _MOST_BENIGN_BAGS)[stretch]
        along = (position - first[stretch]) / length[stretch]
        piece = np.minimum(along * pieces, pieces - 1).astype(np.int64)
        order = first.argsort(kind="stable").argsort()
        bag = np.unique(order[stretch] * (piece.max() + 1) + piece, return_inverse=True)[1]
        return cls(bag, category, incident, doubt, time_odds)

    @property
    def is_rough(self) -> bool:
        """Whether benign bags may hold some attacks too."""
        return self.time_odds is not None

    @cached_property
    def marked(self) -> Mask:
        """[rows], whether each is in an attack bag."""
        return self.incident >= 0

    @cached_property
    def clear(self) -> Mask:
        """[rows], whether each is in a benign bag."""
        return np.asarray(self.incident == BENIGN)

    @cached_property
    def is_attack_bag(self) -> Mask:
        return np.bincount(self.bag, self.marked) > 0

    @cached_property
    def is_benign_bag(self) -> Mask:
        return np.bincount(self.bag, self.clear) > 0

    @cached_property
    def are_cut(self) -> bool:
        """Whether some incident is spread over several bags."""
        return bool(self.is_attack_bag.sum() > len(np.unique(self.incident[self.marked])))

    @property
    def shares_periods(self) -> bool:
        """Whether a held-out bag is a slice of a window whose other slices are learned from."""
        return self.is_rough and self.are_cut

    @cached_property
    def usual_odds(self) -> float:
        """A benign behaviour's rows in attack bags for each one in benign bags, at most.

        Some behaviours follow the amount of traffic, and others the clock.
        """
        return max(float(self.marked.sum() / self.clear.sum()), self.time_odds or 0)

    @cached_property
    def block(self) -> Indices:
        """[rows]: runs of neighbouring bags of one sort, which are only held out together."""
        sorts = self.is_attack_bag + 2 * self.is_benign_bag
        blocks = np.zeros(len(sorts), np.int64)
        for sort in np.unique(sorts):
            count = (sorts == sort).sum()
            blocks[sorts == sort] = sort * BLOCKS + np.arange(count) * min(count, BLOCKS) // count
        return blocks[self.bag]

    @cached_property
    def fold(self) -> Indices:
        return self.block % FOLDS


def some(chosen: Mask, most: int, random: np.random.Generator) -> Indices:
    """The places of up to `most` of the chosen rows, in random order."""
    return random.permutation(np.flatnonzero(chosen))[:most]
