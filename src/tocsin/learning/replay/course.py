"""Puts new rows together with stand-ins for the old ones."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from tocsin.learning.fit import as_tensors
from tocsin.learning.replay.summary import (
    CLASS,
    RECORDS,
    Arrays,
    Random,
    blends,
    chosen,
    joined,
    stand_ins,
    strays,
)
from tocsin.learning.replay.teaching import Course
from tocsin.model.heritage import Summary

# Shares of the draws, beside 1 for the old and new classes together.
_BLENDS, _UNJUDGED = 0.3, 0.2
# However few the new rows are.
_LEAST_NEW_SHARE = 0.08
# Rows between the old and the new ones keep their old answers, and so bound what is learned.
# Some are in effect new rows, so they are drawn at most so many times as often as those.
_BETWEEN, _MOST_BETWEEN = 1.5, 0.3
# The least share of old fields in those, beside a new threat and beside a new benign row.
_LEAST_OLD = {1: 0.5, -1: 0.3}
# So few new rows are copied, with their numbers varied by so many e-folds.
_FEW_ROWS, _VARIATION = 400, 0.4


class NewRows(NamedTuple):
    """Encoded rows to learn from.

    Attributes:
        wanted: [rows, classes], those of which each may be.
        side: [rows], 1 for a threat, -1 for a benign row, and 0 for one without a label.
        is_usual: [rows], those that show what is usual now. Verdicts do not.
    """

    inputs: Arrays
    wanted: NDArray[np.bool_]
    side: NDArray[np.int64]
    is_usual: NDArray[np.bool_]


def course_of(new: NewRows, summary: Summary, rows: int, random: Random) -> Course:
    """Every class, old or new, is drawn by the square root of its size. `bar` is still to be set.

    Args:
        rows: The stand-ins for the largest class.
    """
    judged = chosen(new.inputs, new.side != 0)
    sorts = np.column_stack([new.wanted, new.side])[new.side != 0]
    _, sort, sizes = np.unique(sorts, axis=0, return_inverse=True, return_counts=True)
    chances = [sizes[sort] ** -0.5]
    if summary and "numbers" in judged and (copies := _FEW_ROWS // len(sorts)) > 1:
        judged = _varied(judged, copies, sorts[:, -1] < 0, random)
        sorts = np.tile(sorts, (copies, 1))
        chances = [np.tile(chances[0], copies) / copies]
    parts: list[Arrays] = []
    records = np.bincount(summary[CLASS], summary[RECORDS]) if summary else np.zeros(0)
    for label in np.flatnonzero(records):
        count = int(np.ceil(rows * (records[label] / records.max()) ** 0.5))
        parts.append(stand_ins(chosen(summary, summary[CLASS] == label), count, random))
        chances.append(np.full(count, records[label] ** 0.5 / count))
    guarded, total = sum(map(len, chances[1:])), sum(part.sum() for part in chances)
    chances[0] *= max(_LEAST_NEW_SHARE * total / chances[0].sum(), 1)
    if parts:
        replayed = joined(*parts)
        others = [(blends(replayed, replayed, rows // 2, random), _BLENDS)]
        for side in np.unique(sorts[:, -1]):
            own = chosen(new.inputs, new.side == side)
            share = min(_BETWEEN * chances[0][sorts[:, -1] == side].sum() / total, _MOST_BETWEEN)
            others.append((blends(own, replayed, rows // 2, random, _LEAST_OLD[side]), share))
            # A few benign rows are to excuse their like, not all that is new in the same way.
            if side < 0 and "numbers" in own and not new.is_usual.any():
                others.append((strays(own, rows // 2, random), share / 2))
        for part, share in [*others, (chosen(new.inputs, new.side == 0), _UNJUDGED)]:
            parts.append(part)
            count = len(next(iter(part.values())))
            chances.append(np.full(count, share * total / max(count, 1)))
    places, first = torch.arange(sum(map(len, chances))), len(sorts)
    labels = torch.from_numpy(np.pad(sorts, ((0, len(places) - first), (0, 0))))
    return Course(
        inputs=as_tensors(joined(judged, *parts)),
        chances=torch.from_numpy(np.concatenate(chances)),
        wanted=labels[:, :-1].bool(),
        side=labels[:, -1].float(),
        bar=torch.zeros(len(places)),
        is_guarded=(first <= places) & (places < first + guarded),
    )


def _varied(
    rows: Arrays, copies: int, is_benign: NDArray[np.bool_], random: Random
) -> dict[str, NDArray[Any]]:
    """Copies in turn. Half of the benign ones vary; varied threats might be ordinary records."""
    tiled = {name: np.tile(array, (copies, 1)) for name, array in rows.items()}
    varies = np.tile(is_benign, copies) & (random.random(copies * len(is_benign)) < 0.5)
    spread = _VARIATION * (random.random(tiled["numbers"].shape) < 0.5) * varies[:, None]
    tiled["numbers"] *= random.lognormal(0, spread).astype(np.float32)
    return tiled
