"""The statistics that turn held-out scores into evidence about rows and bags."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logsumexp
from scipy.stats import fisher_exact, mannwhitneyu

from tocsin.learning.coarse.bags import Bags, Floats, Indices, Mask

# How often an attack's behaviour turns up in a benign bag all the same, and how likely each is.
_LEAKS, _LEAK_CHANCES = np.array([0.002, 0.02, 0.1]), np.array([0.8, 0.15, 0.05])
_SHARPNESS = 5


@dataclass(frozen=True)
class Contrast:
    """How well a score tells held-out attack bags from benign ones.

    Attributes:
        auc: The chance that an attack bag outscores a benign one.
        p_value: The chance of so high an AUC from bags that do not differ.
    """

    auc: float
    p_value: float


def exclusiveness(in_attack: Indices, in_benign: Indices, attack_share: float) -> Floats:
    """The log Bayes factor that a behaviour seen in so many bags keeps to the attack ones.

    Args:
        attack_share: How often a benign behaviour's bag is an attack bag.
    """
    leaks = _LEAKS * (1 - attack_share)
    for_it, against_it = np.log((1 - leaks) / attack_share), np.log(_LEAKS)
    terms = in_attack[..., None] * for_it + in_benign[..., None] * against_it
    return np.asarray(logsumexp(terms, -1, b=_LEAK_CHANCES))


def surprise(scores: Floats, reference: Mask) -> Floats:
    """Any score on one scale: minus the log of the share of reference rows that are higher.

    Rows beyond all of those keep their order, within one more unit.
    """
    known = np.sort(scores[reference])
    lower = np.searchsorted(known, scores, "left") + np.searchsorted(known, scores, "right")
    surprises: Floats = -np.log((len(known) - lower / 2 + 0.5) / (len(known) + 1))
    beyond = scores[scores > known[-1]]
    surprises[scores > known[-1]] += np.searchsorted(np.sort(beyond), beyond) / max(len(beyond), 1)
    return surprises


def contrast(surprises: Floats, bags: Bags, least: float = -np.inf) -> Contrast:
    """Judges each bag by its most surprising row, allowing for its size.

    Args:
        least: Bags with no row above this are all alike.
    """
    sizes = np.bincount(bags.bag)
    highest = np.full(len(sizes), -np.inf)
    np.maximum.at(highest, bags.bag, surprises)
    # Bags larger than the benign ones reach into a tail that those measure only roughly.
    beyond = (sizes - sizes[bags.is_benign_bag].max()).clip(0) / bags.clear.sum()
    pooled = np.where(highest > least, highest - np.log(sizes * (1 + 2 * beyond**0.5)), -np.inf)
    attack, benign = pooled[bags.is_attack_bag], pooled[bags.is_benign_bag]
    test = mannwhitneyu(attack, benign, alternative="greater", method="asymptotic")
    p_value = np.nan_to_num(test.pvalue, nan=1)  # where all bags are alike
    if np.isfinite(least):  # among so many ties, the normal approximation flatters a single bag
        counts = [np.bincount(np.isinf(side), minlength=2) for side in (attack, benign)]
        p_value = max(p_value, fisher_exact(counts, alternative="greater").pvalue)
    return Contrast(float(test.statistic / len(attack) / len(benign)), float(p_value))


def cut_off(scores: Floats, bags: Bags, ratio: float) -> float:
    """The score above which rows are `ratio` times as common in attack bags as in benign ones."""
    order = np.argsort(-scores, kind="stable")
    falling = scores[order]
    gain = (bags.marked - ratio * bags.usual_odds * bags.clear)[order].cumsum()
    gain[:-1][falling[:-1] == falling[1:]] = -np.inf  # a cut cannot part equal scores
    last = int(gain.argmax())
    if gain[last] <= 0:
        return float(falling[0])
    return float(falling[last : last + 2].mean())


def above(scores: Floats, cut: float) -> Floats:
    """From 0 well below the cut to 1 well above it."""
    return np.asarray(expit(_SHARPNESS * (scores - cut)))


def given_incidents(chances: Floats, bags: Bags) -> Floats:
    """Each row's chance of being an attack, now that its incident holds at least one.

    This is the posterior of the noisy-OR model. Rows of benign bags get 0.
    """
    own, incident = chances[bags.marked], bags.incident[bags.marked]
    some = -np.expm1(np.bincount(incident, np.log1p(-own.clip(max=1 - 1e-9))))
    posterior = np.zeros(len(chances))
    posterior[bags.marked] = own / (some + bags.doubt * (1 - some))[incident]
    return posterior.clip(max=1)
