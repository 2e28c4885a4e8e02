"""Finds the files that are so alike that one gives the other away in validation."""

import numpy as np
from numpy.typing import NDArray

from tocsin.features.files.summaries import Floats, outline

# Appending 1% to a program, or inserting some bytes, moves its outline by about 0.2. The nearest
# other program of the same maker is about 0.5 away.
_RADIUS = 0.3
_ROWS_AT_ONCE = 128


def near_duplicates(plots: NDArray[np.uint8], classes: NDArray[np.int64]) -> NDArray[np.int64]:
    """[files], a number from 0 up that is shared by each chain of near-duplicates in a class."""
    starts = range(0, len(plots), _ROWS_AT_ONCE)
    outlines = np.vstack([outline(plots[start : start + _ROWS_AT_ONCE]) for start in starts])
    groups = np.zeros(len(plots), np.int64)
    for label in np.unique(classes):
        rows = np.flatnonzero(classes == label)
        groups[rows] = rows[_first_of_chain(outlines[rows])]
    return np.unique(groups, return_inverse=True)[1]


def _first_of_chain(points: Floats) -> NDArray[np.int64]:
    points = points - points.mean(0)
    halves = (np.square(points).sum(1) - _RADIUS**2 / 2) / 2
    first = np.arange(len(points))
    for start in range(0, len(points), _ROWS_AT_ONCE):
        end = start + _ROWS_AT_ONCE
        are_near = points[start:end] @ points[:end].T - halves[:end] > halves[start:end, None]
        for is_near in are_near[are_near.sum(1) > 1]:
            chains = np.unique(first[:end][is_near])
            first[:end][np.isin(first[:end], chains)] = chains[0]
    return first
