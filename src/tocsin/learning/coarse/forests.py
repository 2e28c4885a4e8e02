"""Candidates from extremely randomised trees. Each row is judged by trees that lack its fold."""

from collections.abc import Iterator

import numpy as np
from scipy.special import expit
from sklearn.ensemble import ExtraTreesClassifier

from tocsin.learning.coarse.bags import FOLDS, Bags, Floats, Indices, Mask, Points, some
from tocsin.learning.coarse.evidence import exclusiveness
from tocsin.learning.coarse.targets import Targets

_TREES = 30
_ROWS_A_SIDE = 30_000
_THREADS = 2
# A leaf speaks for an attack from about this log Bayes factor up.
_TELLING = 5


def chosen_splits(points: Points, bags: Bags, random: np.random.Generator) -> dict[str, Floats]:
    """Trees that seek the bags' labels: their vote, and how exclusive their leaves are."""
    votes, exclusive = np.full(len(points), 0.5), np.zeros(len(points))
    for forest, rows, held in _by_fold(points, bags, bags.marked, bags.clear, random, leaf=3):
        votes[held] = _vote(forest, points[held])
        learned, judged = forest.apply(points[rows]), forest.apply(points[held])
        exclusive[held] = np.mean(
            [
                _telling_leaves(own, bags, rows, tree.tree_.node_count)[theirs]
                for tree, own, theirs in zip(forest.estimators_, learned.T, judged.T, strict=True)
            ],
            axis=0,
        )
    return {"trees": votes, "exclusive leaves": exclusive}


def random_splits(points: Points, bags: Bags, random: np.random.Generator) -> dict[str, Floats]:
    """Trees that split blindly, and so cannot chase noise in the bags' labels."""
    votes = np.full(len(points), 0.5)
    for forest, _, held in _by_fold(points, bags, bags.marked, bags.clear, random, leaf=5, axes=1):
        votes[held] = _vote(forest, points[held])
    return {"random trees": votes}


def refitted(points: Points, bags: Bags, targets: Targets, random: np.random.Generator) -> Floats:
    """The vote of trees that learn the likely attacks against the likely benign rows."""
    is_attack = targets.attack > 0.05
    is_benign = ~is_attack & (targets.benign > 0.5) & (bags.marked | bags.clear)
    weights, votes = np.where(is_attack, targets.attack, 1), np.zeros(len(points))
    for forest, _, held in _by_fold(points, bags, is_attack, is_benign, random, 2, weights=weights):
        votes[held] = _vote(forest, points[held])
    return votes


def _by_fold(
    points: Points,
    bags: Bags,
    wanted: Mask,
    unwanted: Mask,
    random: np.random.Generator,
    leaf: int,
    axes: int | str = "sqrt",
    weights: Floats | None = None,
) -> Iterator[tuple[ExtraTreesClassifier, Indices, Mask]]:
    """Each fold's forest, the rows it learned from, and those that it may judge."""
    for fold in range(FOLDS):
        held = bags.fold == fold
        sides = [some(side & ~held, _ROWS_A_SIDE, random) for side in (unwanted, wanted)]
        if held.any() and all(map(len, sides)):
            rows = np.concatenate(sides)
            forest = ExtraTreesClassifier(
                _TREES,
                min_samples_leaf=leaf,
                max_features=axes,
                n_jobs=_THREADS,
                random_state=int(random.integers(1 << 31)),
            )
            # Trees scan one axis at a time.
            own = np.asfortranarray(points[rows])
            forest.fit(own, wanted[rows], None if weights is None else weights[rows])
            yield forest, rows, held


def _vote(forest: ExtraTreesClassifier, points: Points) -> Floats:
    """Summed in the trees' order, which `predict_proba` leaves to its threads."""
    leaves = forest.apply(points).T
    votes = (t.tree_.value[own, 0, 1] for t, own in zip(forest.estimators_, leaves, strict=True))
    return np.asarray(sum(votes) / _TREES)


def _telling_leaves(leaves: Indices, bags: Bags, rows: Indices, nodes: int) -> Floats:
    """[nodes], from 0 to 1. A bag counts once in a leaf, so a single burst proves little."""
    count = len(bags.is_attack_bag)
    leaf, bag = np.divmod(np.unique(leaves * count + bags.bag[rows]), count)
    is_attack = bags.is_attack_bag[bag]
    in_attack, in_benign = (np.bincount(leaf, side, nodes) for side in (is_attack, ~is_attack))
    return np.asarray(expit(exclusiveness(in_attack, in_benign, is_attack.mean()) - _TELLING))
