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
# In e-folds: numbers so far apart differ as two categories do.
_FAR = 3
# So few new benign rows are copied, with their numbers varied by so many e-folds, and with at
# most this share of their fields from usual rows: what is ordinary in them is not to matter.
_FEW_ROWS, _VARIATION, _MOST_USUAL = 400, 0.4, 0.2


class NewRows(NamedTuple):
    """Encoded rows to learn from.

    Attributes:
        wanted: [rows, classes], those of which each may be.
        side: [rows], 1 for a threat, -1 for a benign row, and 0 for one without a label.
        is_usual: [rows], those that show what is usual now. Verdicts do not.
        is_news: [rows], verdicts against the model, which those that agree are not to drown.
    """

    inputs: Arrays
    wanted: NDArray[np.bool_]
    side: NDArray[np.int64]
    is_usual: NDArray[np.bool_]
    is_news: NDArray[np.bool_]


def course_of(new: NewRows, summary: Summary, rows: int, random: Random) -> Course:
    """Every class, old or new, is drawn by the square root of its size. `bar` is still to be set.

    Args:
        rows: The stand-ins for the largest class.
    """
    judged = chosen(new.inputs, new.side != 0)
    sorts = np.column_stack([new.wanted, new.side])[new.side != 0]
    is_news = np.asarray(new.is_news[new.side != 0])
    keys = np.column_stack([sorts, is_news])
    _, sort, sizes = np.unique(keys, axis=0, return_inverse=True, return_counts=True)
    chances = [sizes[sort] ** -0.5]
    # Varied threats might be ordinary records.
    copies = np.where(sorts[:, -1] < 0, _FEW_ROWS // sizes[sort], 1).clip(1)
    if summary and "numbers" in judged and copies.max() > 1:
        copied = np.repeat(np.arange(len(sorts)), copies)
        benign = np.asarray(new.wanted[new.side < 0].any(0))
        usual = chosen(summary, benign[summary[CLASS]]) if len(benign) else summary
        judged = _varied(chosen(judged, copied), copies[copied] > 1, usual, random)
        sorts, is_news, chances = sorts[copied], is_news[copied], [(chances[0] / copies)[copied]]
    parts: list[Arrays] = []
    records = np.bincount(summary[CLASS], summary[RECORDS]) if summary else np.zeros(0)
    for label in np.flatnonzero(records):
        count = int(np.ceil(rows * (records[label] / records.max()) ** 0.5))
        parts.append(stand_ins(chosen(summary, summary[CLASS] == label), count, random))
        chances.append(np.full(count, records[label] ** 0.5 / count))
    guarded, total = sum(map(len, chances[1:])), sum(part.sum() for part in chances)
    is_news = is_news | ~is_news.any()
    chances[0][is_news] *= max(_LEAST_NEW_SHARE * total / chances[0][is_news].sum(), 1)
    if parts:
        replayed = joined(*parts)
        others: list[tuple[Arrays, float]] = [
            (blends(replayed, replayed, rows // 2, random), _BLENDS)
        ]
        for side in np.unique(sorts[:, -1]):
            is_own = new.side == side
            own = chosen(new.inputs, is_own & (new.is_news | ~new.is_news[is_own].any()))
            is_bounded = sorts[:, -1] == side
            if side < 0 and is_news[is_bounded].any():  # or their neighbours would outvote them
                is_bounded &= is_news
            share = min(_BETWEEN * chances[0][is_bounded].sum() / total, _MOST_BETWEEN)
            # A few benign rows are to excuse their like, not all that is new in the same way.
            if side < 0 and "numbers" in own and not new.is_usual.any():
                others.append((_well_between(own, replayed, rows // 2, random), share))
                others.append((strays(own, rows // 2, random), share / 3))
            else:
                others.append((blends(own, replayed, rows // 2, random, _LEAST_OLD[side]), share))
        for part, share in [*others, (chosen(new.inputs, new.side == 0), _UNJUDGED)]:
            parts.append(part)
            count = len(next(iter(part.values())))
            chances.append(np.full(count, share * total / max(count, 1)))
    places, first = torch.arange(sum(map(len, chances))), len(sorts)
    labels = torch.from_numpy(np.pad(sorts, ((0, len(places) - first), (0, 0))))
    # A correction adds no class, and holding rows deep would only slow it.
    old = guarded + rows // 2 if parts and new.wanted.size else 0
    return Course(
        inputs=as_tensors(joined(judged, *parts)),
        chances=torch.from_numpy(np.concatenate(chances)),
        wanted=labels[:, :-1].bool(),
        side=labels[:, -1].float(),
        bar=torch.zeros(len(places)),
        is_guarded=(first <= places) & (places < first + guarded),
        is_old=(first <= places) & (places < first + old),
    )


def _well_between(own: Arrays, old: Arrays, count: int, random: Random) -> Arrays:
    """Blends, but for those whose old fields hardly differ: they would outvote the new row."""
    own, old = (chosen(a, random.integers(len(a["numbers"]), size=count)) for a in (own, old))
    levels = [np.nan_to_num(np.arcsinh(rows["numbers"]), nan=-1) for rows in (own, old)]
    gaps = {
        "numbers": abs(levels[0] - levels[1]).clip(max=_FAR),
        "categories": _FAR * (own["categories"] != old["categories"]),
    }
    share = _LEAST_OLD[-1] + random.random((count, 1)) / 2
    is_old = {name: random.random(gap.shape) < share for name, gap in gaps.items()}
    lead = sum((gap * (is_old[name] - _LEAST_OLD[-1])).sum(1) for name, gap in gaps.items())
    return {name: np.where(is_old[name], old[name], own[name])[lead > 0] for name in own}


def _varied(
    rows: dict[str, NDArray[Any]], may_vary: NDArray[np.bool_], usual: Summary, random: Random
) -> dict[str, NDArray[Any]]:
    """Two in three of those that may vary do so, in place."""
    count = len(may_vary)
    varies = (may_vary & (random.random(count) < 2 / 3))[:, None]
    spread = _VARIATION * (random.random(rows["numbers"].shape) < 0.5) * varies
    rows["numbers"] *= random.lognormal(0, spread).astype(np.float32)
    if len(usual[CLASS]):
        share = _MOST_USUAL * random.random((count, 1)) * varies
        for name, drawn in stand_ins(usual, count, random).items():
            np.copyto(rows[name], drawn, where=random.random(drawn.shape) < share)
    return rows
