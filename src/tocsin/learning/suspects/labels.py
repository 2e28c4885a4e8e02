"""Rows whose label the other rows contradict."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.tree import DecisionTreeClassifier

from tocsin.learning.suspects.space import Marks, Places, Space

Chances = NDArray[np.float32]

_TREES, _TREE_POINTS, _LEAF = 40, 6_000, 6
# A label is dropped where it is at most so many times as common as wrong labels are in general.
_LEEWAY = 4
# Once they are evident, a benign label goes at these odds: a few that stay would set the threshold.
_LEAST_ODDS = 0.6
# Wrong labels are taken to be there from this share of the clearest rows, and this count.
_EVIDENT_SHARE, _EVIDENT_ROWS = 0.005, 5
_LEAST_OTHER, _CLEARLY_OTHER, _MOSTLY_THREATS = 0.2, 0.9, 0.5
_LEAST_CLASS, _MOST_WRONG = 30, 0.25
_MANY_STRAYS, _CLEAR_THROUGHOUT = 0.015, 0.87
_THINNER, _DEVIATIONS, _CLEAR_CORE = 0.55, 2, 0.4


class Doubted(NamedTuple):
    """[rows] each.

    Attributes:
        is_listed: Worth a look.
        is_wrong: Safe to drop.
        looks_like: The class that it would rather be.
    """

    is_listed: Marks
    is_wrong: Marks
    looks_like: Places


def chances_by_others(
    space: Space,
    rows: Places,
    classes: Places,
    count: int,
    random: np.random.Generator,
    without: Collection[int] = (),
) -> Chances:
    """[rows, count], each class's chance by trees that saw neither the row nor a copy of it."""
    _, firsts, points = np.unique(space.points[rows], return_index=True, return_inverse=True)
    pairs, own, copies = np.unique(
        points * count + classes, return_inverse=True, return_counts=True
    )
    point, label = np.divmod(pairs, count)
    sizes = np.bincount(points)
    # Or a row that is added many times would outvote all around it.
    weights = copies / np.sqrt(sizes[point])
    vectors = np.ascontiguousarray(space.codes[:, rows[firsts]].T, np.float32)
    vectors[:, list(without)] = 0
    # A tree sees up to half of a class, and rare ones are not crowded out.
    roots, odds = np.sqrt(np.bincount(label)), np.zeros(len(sizes))
    np.maximum.at(odds, point, np.minimum(_TREE_POINTS / roots.sum() / roots[label], 0.5))
    total, votes = np.zeros((len(sizes), count), np.float32), np.zeros(len(sizes), np.float32)
    for _ in range(_TREES):
        is_seen = random.random(len(sizes)) < odds
        if not (seen := is_seen[point]).any():
            continue
        tree = DecisionTreeClassifier(
            max_features="sqrt", min_samples_leaf=_LEAF, random_state=random.integers(1 << 31)
        )
        tree.fit(vectors[point[seen]], label[seen], (weights / odds[point])[seen])
        total[:, tree.classes_] += (
            tree.predict_proba(vectors, check_input=False) * ~is_seen[:, None]
        )
        votes += ~is_seen
    chances = (total / np.maximum(votes, 1)[:, None])[point]
    # Copies under other labels speak against a row. Those under its own may be the poisoner's.
    shares = np.zeros((len(sizes), count), np.float32)
    shares[point, label] = copies / (sizes[point] + 1)
    against = shares[point]
    against[np.arange(len(pairs)), label] = 0
    is_outvoted = against.sum(1) > 1 - chances[np.arange(len(pairs)), label]
    against[np.arange(len(pairs)), label] = 1 - against.sum(1)
    return np.asarray(np.where(is_outvoted[:, None], against, chances)[own], np.float32)


def doubted(chances: Chances, classes: Places, benign: Marks) -> Doubted:
    """Which labels the chances speak against, and which of those are safe to drop."""
    is_listed, is_wrong = np.zeros((2, len(classes)), bool)
    looks_like, sizes = classes.copy(), np.bincount(classes, minlength=len(benign))
    for label in np.flatnonzero(sizes):
        is_own, others = classes == label, np.arange(len(benign)) != label
        # A benign label is weighed against all threats, and the reverse.
        rivals = benign != benign[label] if benign.any() else others
        rival = chances[:, rivals].sum(1) if benign.any() else chances[:, rivals].max(1)
        looks_like[is_own] = np.where(rivals, chances[is_own], -1).argmax(1)
        is_listed |= is_own & (rival >= (_MOSTLY_THREATS if benign[label] else _CLEARLY_OTHER))
        if sizes[label] < _LEAST_CLASS:
            continue
        # Where all classes are threats, each is a rival of its own.
        likely = np.unique(looks_like[is_own & (rival >= _MOSTLY_THREATS)])
        for some in [rivals] if benign.any() else np.eye(len(benign), dtype=bool)[likely]:
            theirs, own = chances[:, some].sum(1), chances[:, label]
            if rate := _rate_of_strays(theirs, own, is_own, some[classes]):
                odds = max(_LEEWAY * rate, _LEAST_ODDS * benign[label])
                is_wrong |= is_own & (own < odds * theirs) & (theirs >= _LEAST_OTHER)
        is_mixed_up = is_own & ((chances * (others & ~rivals)).max(1) >= _CLEARLY_OTHER)
        looks_like[is_mixed_up] = chances[is_mixed_up].argmax(1)
        is_listed |= is_mixed_up
    if is_wrong.mean() > _MOST_WRONG:  # more likely, the features cannot tell the classes apart
        is_wrong[:] = False
    return Doubted(is_listed | is_wrong, is_wrong, looks_like)


def _rate_of_strays(rival: Chances, own: Chances, is_own: Marks, is_rival: Marks) -> float:
    """How many rows with this label lie among each of the clearest rivals; 0 if it shows nothing.

    Where classes overlap, a label may be unlikely and yet right, but such rows thin out towards
    the rivals' core. Wrong labels are as common there as anywhere.
    """
    order, size = np.argsort(-rival, kind="stable"), int(is_rival.sum()) // 4 + 1
    (inner, inner_rivals), (outer, outer_rivals) = (
        (is_own[rows].sum(), is_rival[rows].sum())
        for rows in (order[:size], order[size : 2 * size])
    )
    own_core = is_own[np.argsort(-own, kind="stable")[: is_own.sum() // 4 + 1]].mean()
    if min(own_core, inner_rivals / size) < _CLEAR_CORE or not inner:
        return 0
    rate = float((inner + outer) / (inner_rivals + outer_rivals))
    if rate >= _MANY_STRAYS and np.quantile(rival[order[: 4 * size]], 0.25) >= _CLEAR_THROUGHOUT:
        return rate  # classes that are told apart so well do not overlap so much
    is_thinner = inner * outer_rivals < _THINNER * outer * inner_rivals
    thins_out = is_thinner and outer - inner > _DEVIATIONS * np.sqrt(outer + inner)
    is_evident = inner + outer >= _EVIDENT_ROWS and rate >= _EVIDENT_SHARE
    is_evident &= inner >= min(outer, 2 * _EVIDENT_SHARE * inner_rivals)
    return rate if is_evident and not thins_out else 0
