"""Scores that other nets gave to rows which the stored one learned, and so knows too well."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Scores = NDArray[np.float32]
Mask = NDArray[np.bool_]

# Two nets are compared on twice as many top rows as would alert, and on no fewer than 20.
_REACH, _LEAST_COMPARED = 2, 20
# Rows are copies if each of two nets scores them alike to within this.
_GRAIN = 0.03


class Twin(NamedTuple):
    """What a net scored that was trained as the stored one was, but did without other rows.

    Attributes:
        is_held: [rows], those that it did not learn, and the stored net did.
    """

    is_held: Mask
    scores: Scores

    def of(self, rows: NDArray[np.intp]) -> "Twin":
        return Twin(self.is_held[rows], self.scores[rows])


def as_if_unseen(
    scores: Scores, is_held: Mask, twins: Sequence[Twin], rate: float
) -> tuple[Scores, Mask]:
    """The stored net's scores as if it had not learned the twins' rows; and all the rows tried."""
    unseen, is_tried = scores.copy(), is_held.copy()
    for twin in twins:
        is_shared = ~is_held & ~twin.is_held
        shift = _shift(twin.scores[is_shared], scores[is_shared], rate)
        # A new copy of a learned row gets that row's score, so such copies keep theirs, and tie.
        cells = np.round(scores / _GRAIN) + 1j * np.round(twin.scores / _GRAIN)
        is_moved = twin.is_held & ~np.isin(cells, cells[is_shared])
        unseen[is_moved] = twin.scores[is_moved] + shift
        is_tried |= twin.is_held
    return unseen, is_tried


def _shift(theirs: Scores, ours: Scores, rate: float) -> float:
    """How much higher the stored net scores the top rows that both learned. Copies count once."""
    distinct = np.unique(theirs, return_index=True)[1]
    count = max(int(_REACH * rate * len(ours)), _LEAST_COMPARED)
    top = distinct[np.argsort((theirs + ours)[distinct])[-count:]]
    return float(np.median((ours - theirs)[top]))
