"""The default method's search for the attacks within attack bags."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tocsin.learning.coarse import evidence, forests
from tocsin.learning.coarse.bags import UNKNOWN, Bags, Floats, Points
from tocsin.learning.coarse.neighbours import by_neighbours
from tocsin.learning.coarse.targets import Targets
from tocsin.model.manifest import Separation

_CANDIDATES = (forests.chosen_splits, forests.random_splits, by_neighbours)
STEPS = len(_CANDIDATES) + 1

# An attack is at least this many times as common in attack bags as in benign ones. Rows between
# the two ratios are taught as neither.
_ATTACK_RATIO, _BENIGN_RATIO = 3, 1.5
# Time outside the windows is mostly benign: no more of its rows than this are doubted.
_MOST_DOUBTED = 0.1
_LEAST_SKILL = 0.05
_ABSENCE_WEIGHT = 3
_MOST_LEANING, _LEANING_SHARE = 0.045, 0.1


@dataclass(frozen=True)
class Search:
    """What the search found, and how far to trust it."""

    targets: Targets
    separation: Separation


def search(
    views: Sequence[Callable[[], Points]], bags: Bags, seed: int, step_done: Callable[[], None]
) -> Search:
    """Estimates each row's chance of being an attack.

    Args:
        views: Ways to see the rows, each with more than the last. A later one counts only if it
            tells the bags apart and those before it do not.
    """
    random = np.random.default_rng(seed)
    first, separation = _first_round(views[0](), bags, random, step_done)
    for view in views[1:]:
        if separation.is_chance:
            scores, better = _first_round(view(), bags, random, step_done)
            first, separation = (first, separation) if better.is_chance else (scores, better)
    # Now the benign rows of the windows stand against the attacks, so their period is no cue.
    votes = forests.refitted(views[-1](), bags, _targets(first, bags), random)
    step_done()
    # The first round orders the rows that the trees cannot.
    second = (first + evidence.surprise(votes + 1e-4 * first, bags.clear)) / 2
    # A burst within one block has no like in the others, so the trees cannot vouch for it.
    scores = np.maximum(first, second)
    return Search(_leaning(_targets(scores, bags), scores, bags), separation)


def with_onset(found: Search, onset: Search, onset_bags: Bags) -> Search:
    """Adds what began in the first window and went on, if that is a small part of what followed.

    Args:
        onset: A search of that window against the time before it alone.
    """
    ours, theirs = found.targets, onset.targets
    later = onset_bags.incident == UNKNOWN
    if onset.separation.is_chance or theirs.is_stray[later].mean() > _MOST_DOUBTED:
        return found
    attack = np.maximum(ours.attack, theirs.attack)
    is_stray = ours.is_stray | (theirs.is_stray & later)
    benign = ours.benign * ~is_stray * np.where(theirs.attack > _MOST_LEANING, 1 - attack, 1)
    separation = onset.separation if found.separation.is_chance else found.separation
    return Search(Targets(attack, benign, is_stray), separation)


def _first_round(
    points: Points, bags: Bags, random: np.random.Generator, step_done: Callable[[], None]
) -> tuple[Floats, Separation]:
    """The candidates' weighted mean for each row."""
    candidates = {}
    for propose in _CANDIDATES:
        for name, scores in propose(points, bags, random).items():
            candidates[name] = evidence.surprise(scores, bags.clear)
        step_done()
    weights = _weights(candidates, bags)
    verdict = np.average(list(candidates.values()), axis=0, weights=list(weights.values()))
    if bags.shares_periods:
        # Any period differs a little from the rest, so only what could be an attack counts.
        judged = evidence.surprise(verdict, bags.clear)
        contrast = evidence.contrast(judged, bags, evidence.cut_off(judged, bags, _ATTACK_RATIO))
    else:
        # Weights that the held-out bags have chosen would flatter them.
        plain = np.mean(list(candidates.values()), axis=0)
        contrast = evidence.contrast(evidence.surprise(plain, bags.clear), bags)
    return verdict, Separation(
        auc=contrast.auc,
        p_value=contrast.p_value,
        attack_bags=int(bags.is_attack_bag.sum()),
        benign_bags=int(bags.is_benign_bag.sum()),
        are_cut=bags.are_cut,
        weights=weights,
    )


def _weights(candidates: Mapping[str, Floats], bags: Bags) -> dict[str, float]:
    skills = dict.fromkeys(candidates, 1.0)
    if not bags.shares_periods:  # or they would choose whatever tells the time
        for name, scores in candidates.items():
            skills[name] = max(evidence.contrast(scores, bags).auc - 0.5, _LEAST_SKILL) ** 2
    if bags.is_rough:
        skills["absence"] = _ABSENCE_WEIGHT * max(skills.values())
    return {name: skill / sum(skills.values()) for name, skill in skills.items()}


def _leaning(targets: Targets, scores: Floats, bags: Bags) -> Targets:
    """A little weight as an attack under the cut, or the net would order those rows by chance."""
    below = (evidence.cut_off(scores, bags, _ATTACK_RATIO) - scores).clip(0)
    shape = np.exp(-below / 2) * bags.marked
    # Beside only a few attacks, it would teach the windows' period.
    height = min(_MOST_LEANING, _LEANING_SHARE * targets.attack.sum() / shape.sum())
    return replace(targets, attack=np.maximum(targets.attack, height * shape))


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
