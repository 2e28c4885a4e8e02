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

FOLDS = 5
BLOCKS = 20
_MOST_BENIGN_BAGS = 1000


@dataclass(frozen=True)
class Bags:
    """What is known of some rows. All arrays are [rows].

    Attributes:
        bag: A slice of time or a named group, numbered from 0. Neighbours in time have
            neighbouring numbers.
        category: The class that the row has if it is what its bag's label says.
        incident: Rows with one number hold at least one attack between them; -1 in benign bags.
        doubt: The chance that an incident's rows hold none after all.
        is_rough: Benign bags may hold some attacks too.
    """

    bag: Indices
    category: Indices
    incident: Indices
    doubt: float
    is_rough: bool

    @cached_property
    def marked(self) -> Mask:
        """[rows], whether each is in an attack bag."""
        return self.incident >= 0

    @cached_property
    def is_attack_bag(self) -> Mask:
        return np.bincount(self.bag, self.marked) > 0

    @cached_property
    def block(self) -> Indices:
        """[rows]: runs of neighbouring bags of one side, which are only held out together."""
        blocks = np.zeros(len(self.is_attack_bag), np.int64)
        for side in (False, True):
            places = np.flatnonzero(self.is_attack_bag == side)
            count = min(len(places), BLOCKS)
            blocks[places] = side * BLOCKS + np.arange(len(places)) * count // max(len(places), 1)
        return blocks[self.bag]

    @property
    def fold(self) -> Indices:
        return self.block % FOLDS

    @classmethod
    def cut(
        cls,
        stretch: Indices,
        position: Floats,
        category: Indices,
        incident: Indices,
        *,
        doubt: float,
        is_rough: bool,
    ) -> Self:
        """Bags from stretches, of which the long ones are cut, so that some can be held out.

        Args:
            stretch: Equal for the rows of one window, one gap between windows, or one named bag.
            position: Each row's time, or any measure by which neighbours are alike.
        """
        stretch = np.unique(stretch, return_inverse=True)[1]
        first, last = np.full((2, stretch.max() + 1), [[np.inf], [-np.inf]])
        np.minimum.at(first, stretch, position)
        np.maximum.at(last, stretch, position)
        length, is_attack = last - first, np.bincount(stretch, incident >= 0) > 0
        inside, outside = length[is_attack], length[~is_attack]
        # With enough incidents to hold some out whole, only one that dwarfs the rest is cut.
        longest = inside.sum() / (BLOCKS if len(inside) < FOLDS else FOLDS)
        # Benign bags are about as long as attack bags, so that the two can be compared.
        alike = min(longest, inside.mean(), outside.sum() / BLOCKS)
        steps = np.where(is_attack, longest, max(alike, outside.sum() / _MOST_BENIGN_BAGS))
        pieces = np.rint(length / np.maximum(steps, 1e-9)).clip(1)[stretch]
        along = (position - first[stretch]) / np.maximum(length, 1e-9)[stretch]
        piece = np.minimum(along * pieces, pieces - 1).astype(np.int64)
        order = first.argsort(kind="stable").argsort()
        bag = np.unique(order[stretch] * (piece.max() + 1) + piece, return_inverse=True)[1]
        return cls(bag, category, incident, doubt, is_rough)


def some(chosen: Mask, most: int, random: np.random.Generator) -> Indices:
    """The places of up to `most` of the chosen rows, in random order."""
    return random.permutation(np.flatnonzero(chosen))[:most]
