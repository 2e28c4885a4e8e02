"""Which files each part of a net learns from, and which it is tested on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

FOLDS = 6
NEVER_HELD = -1

Indices = NDArray[np.int64]


@dataclass(frozen=True)
class Folds:
    """Near-duplicates share a fold, and each class is dealt out evenly.

    Attributes:
        classes: [files]. Without labels, all 0.
        groups: [files], numbered from 0 up. A group lies within one class.
        is_preferred: [files], to be the first of its group.
    """

    classes: Indices
    groups: Indices
    seed: int
    is_preferred: NDArray[np.bool_] | bool = False

    @cached_property
    def fold(self) -> Indices:
        """[files]. A class's only group is never held out: nothing would be left to know it by."""
        return np.where(self._distinct > 1, self._turn % FOLDS, NEVER_HELD)

    @cached_property
    def is_first(self) -> NDArray[np.bool_]:
        """[files], true for one file of each group."""
        return np.asarray(self._copy == 0)

    @cached_property
    def priority(self) -> Indices:
        """The files with the classes taking turns, and every group before a second of any."""
        return np.lexsort((self._turn, self._copy))

    @cached_property
    def weights(self) -> NDArray[np.float64]:
        """[files]. A group counts once, and classes halfway between by their size and equally."""
        return np.asarray(self._distinct**-0.5 / np.bincount(self.groups)[self.groups])

    @cached_property
    def _distinct(self) -> Indices:
        return np.bincount(self.classes[self.is_first])[self.classes]

    @cached_property
    def _copy(self) -> Indices:
        return self._places_within(self.groups, self.is_preferred)

    @cached_property
    def _turn(self) -> Indices:
        turns = np.zeros(self.groups.max() + 1, np.int64)
        turns[self.groups[self.is_first]] = self._places_within(self.classes[self.is_first])
        return turns[self.groups]

    def _places_within(
        self, labels: Indices, is_ahead: NDArray[np.bool_] | bool = False
    ) -> Indices:
        """Numbers the items of each label from 0, in a random order."""
        lots = np.random.default_rng(self.seed).random(len(labels)) - is_ahead
        order = np.lexsort((lots, labels))
        places = np.empty(len(labels), np.int64)
        places[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
        return places
