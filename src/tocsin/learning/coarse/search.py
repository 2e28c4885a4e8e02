"""The default method's search for the attacks within attack bags."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tocsin.learning.coarse import evidence, forests
from tocsin.learning.coarse.bags import Bags, Floats, Points
from tocsin.learning.coarse.evidence import Contrast
from tocsin.learning.coarse.neighbours import by_neighbours
from tocsin.learning.coarse.objective import Targets
from tocsin.model.manifest import CHANCE

_CANDIDATES = (forests.chosen_splits, forests.random_splits, by_neighbours)
STEPS = len(_CANDIDATES) + 1

# An attack is at least this many times as common in attack bags as in benign ones.
_ATTACK_RATIO = 3
# Rows between the two ratios are taught as neither.
_BENIGN_RATIO = 1.5
_LEAST_SKILL = 0.05


@dataclass(frozen=True)
class Search:
    """What the search found.

    Attributes:
        contrast: Of all candidates with equal weights, which no held-out bag has chosen.
        weights: Each candidate's part in the verdict, summing to 1.
    """

    targets: Targets
    contrast: Contrast
    weights: Mapping[str, float]


def search(
    views: Sequence[Callable[[], Points]], bags: Bags, seed: int, step_done: Callable[[], None]
) -> Search:
    """Estimates each row's chance of being an attack.

    Args:
        views: Ways to see the rows, each with more than the last. A later one is searched only
            if those before it cannot tell the bags apart.
    """
    random, benign = np.random.default_rng(seed), ~bags.marked
    for view in views:
        points, candidates = view(), {}
        for propose in _CANDIDATES:
            for name, scores in propose(points, bags, random).items():
                candidates[name] = evidence.surprise(scores, benign)
            step_done()
        plain = evidence.surprise(np.mean(list(candidates.values()), axis=0), benign)
        contrast = evidence.contrast(plain, bags)
        if contrast.p_value < CHANCE:
            break
    weights = _weights(candidates, bags)
    first = np.sum([weight * candidates[name] for name, weight in weights.items()], axis=0)
    if view is not views[-1]:
        del points
        points = views[-1]()
    votes = forests.refitted(points, bags, _chances(first, bags), random)
    step_done()
    # The first round orders the rows that the trees cannot.
    second = (first + evidence.surprise(votes + 1e-4 * first, benign)) / 2
    return Search(_targets(second, bags), contrast, weights)


def _weights(candidates: Mapping[str, Floats], bags: Bags) -> dict[str, float]:
    skills = {
        name: max(evidence.contrast(scores, bags).auc - 0.5, _LEAST_SKILL) ** 2
        for name, scores in candidates.items()
    }
    return {name: skill / sum(skills.values()) for name, skill in skills.items()}


def _chances(scores: Floats, bags: Bags) -> Floats:
    cut = evidence.cut_off(scores, bags.marked, _ATTACK_RATIO)
    return evidence.given_incidents(evidence.above(scores, cut), bags)


def _targets(scores: Floats, bags: Bags) -> Targets:
    marked, attack = bags.marked, _chances(scores, bags)
    suspect = evidence.above(scores, evidence.cut_off(scores, marked, _BENIGN_RATIO))
    labelled = np.where(marked, attack, 1.0)
    if bags.is_rough and (attack > 0.5).any():
        # The same behaviour outside the windows is left out, not taught as benign.
        labelled[~marked & (scores >= np.quantile(scores[attack > 0.5], 0.05))] = 0
    return Targets(labelled, marked * (1 - np.maximum(attack, suspect)))
