"""The default method's search for the attacks within attack bags."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tocsin.learning.coarse import evidence, forests
from tocsin.learning.coarse.bags import UNKNOWN, Bags, Floats, Points
from tocsin.learning.coarse.evidence import Contrast
from tocsin.learning.coarse.neighbours import by_neighbours
from tocsin.learning.coarse.targets import Targets
from tocsin.model.manifest import CHANCE

_CANDIDATES = (forests.chosen_splits, forests.random_splits, by_neighbours)
STEPS = len(_CANDIDATES) + 1

# An attack is at least this many times as common in attack bags as in benign ones. Rows between
# the two ratios are taught as neither.
_ATTACK_RATIO, _BENIGN_RATIO = 3, 1.5
# Time outside the windows is mostly benign: no more of its rows than this are doubted.
_MOST_DOUBTED = 0.1
_LEAST_SKILL = 0.05
_ABSENCE_WEIGHT = 3


@dataclass(frozen=True)
class Search:
    """What the search found.

    Attributes:
        contrast: Of the candidates with equal weights, which no held-out bag has chosen.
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
    random = np.random.default_rng(seed)
    for view in views:
        points, candidates = view(), {}
        for propose in _CANDIDATES:
            for name, scores in propose(points, bags, random).items():
                candidates[name] = evidence.surprise(scores, bags.clear)
            step_done()
        plain = evidence.surprise(np.mean(list(candidates.values()), axis=0), bags.clear)
        contrast = evidence.contrast(plain, bags)
        if contrast.p_value < CHANCE:
            break
    weights = _weights(candidates, bags)
    first = np.sum([weight * candidates[name] for name, weight in weights.items()], axis=0)
    if view is not views[-1]:
        del points
        points = views[-1]()
    # Now the benign rows of the windows stand against the attacks, so their period is no cue.
    votes = forests.refitted(points, bags, _targets(first, bags), random)
    step_done()
    # The first round orders the rows that the trees cannot.
    second = (first + evidence.surprise(votes + 1e-4 * first, bags.clear)) / 2
    # A burst within one block has no like in the others, so the trees cannot vouch for it.
    return Search(_targets(np.maximum(first, second), bags), contrast, weights)


def with_onset(found: Search, onset: Search, onset_bags: Bags) -> Search:
    """Adds what began in the first window and went on, if that is a small part of what followed.

    Args:
        onset: A search of that window against the time before it alone.
    """
    ours, theirs = found.targets, onset.targets
    later = onset_bags.incident == UNKNOWN
    if onset.contrast.p_value >= CHANCE or theirs.is_stray[later].mean() > _MOST_DOUBTED:
        return found
    attack = np.maximum(ours.attack, theirs.attack)
    is_stray = ours.is_stray | (theirs.is_stray & later)
    benign = np.minimum(ours.benign, 1 - attack) * ~is_stray
    return replace(found, targets=Targets(attack, benign, is_stray))


def _weights(candidates: Mapping[str, Floats], bags: Bags) -> dict[str, float]:
    skills = dict.fromkeys(candidates, 1.0)
    # Slices of one window share its period, so they would choose whatever tells the time.
    if not (bags.is_rough and bags.are_cut):
        for name, scores in candidates.items():
            skills[name] = max(evidence.contrast(scores, bags).auc - 0.5, _LEAST_SKILL) ** 2
    if bags.is_rough:
        skills["absence"] = _ABSENCE_WEIGHT * max(skills.values())
    return {name: skill / sum(skills.values()) for name, skill in skills.items()}


def _targets(scores: Floats, bags: Bags) -> Targets:
    attack_cut, benign_cut = (
        evidence.cut_off(scores, bags, ratio) for ratio in (_ATTACK_RATIO, _BENIGN_RATIO)
    )
    sure = float(np.quantile(scores[bags.clear], 1 - _MOST_DOUBTED))
    if bags.is_rough and not (scores[bags.marked] > attack_cut).any():
        # Whatever happened in the windows also happened a good deal outside them.
        attack_cut = max(benign_cut, sure)
    attack = evidence.given_incidents(evidence.above(scores, attack_cut), bags)
    benign = 1 - np.maximum(attack, evidence.above(scores, benign_cut))
    if not bags.is_rough:
        return Targets(attack, np.where(bags.marked, benign, 1), np.zeros_like(bags.marked))
    benign[~bags.marked & (scores <= sure)] = 1
    is_stray = ~bags.marked & (scores > max(attack_cut, sure))
    return Targets(attack, benign * ~is_stray, is_stray)
