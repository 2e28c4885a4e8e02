from itertools import product

import numpy as np
import pytest

from tocsin.learning.coarse import evidence
from tocsin.learning.coarse.bags import BENIGN, Bags


def equal_bags(count, size, doubt=0.0):
    """The odd bags are attack bags."""
    bag = np.arange(count).repeat(size)
    return Bags(bag, bag % 2, np.where(bag % 2, bag, BENIGN), doubt, None)


@pytest.mark.parametrize("seed", range(5))
def test_the_posterior_is_that_of_enumerating_every_labelling(seed):
    chances = np.random.default_rng(seed).uniform(0, 0.5, 8)
    labellings = np.array([each for each in product((0, 1), repeat=4) if any(each)])
    likelihoods = np.where(labellings, chances[4:], 1 - chances[4:]).prod(1)
    wanted = [0] * 4 + list(likelihoods @ labellings / likelihoods.sum())
    assert evidence.given_incidents(chances, equal_bags(2, 4)) == pytest.approx(wanted)


def test_doubt_spares_an_incident_in_which_nothing_is_likely():
    chances = np.array([0, 0, 1e-6, 1e-7])
    assert evidence.given_incidents(chances, equal_bags(2, 2)).sum() == pytest.approx(1)
    assert evidence.given_incidents(chances, equal_bags(2, 2, doubt=0.05)).sum() < 1e-4


def test_surprise_keeps_the_order_and_is_the_log_of_a_tail_share():
    scores = np.r_[np.random.default_rng(0).normal(size=9999), 10, 11]
    surprises = evidence.surprise(scores, scores < 10)
    assert (np.diff(surprises[scores.argsort()]) > 0).all()
    assert np.mean(surprises[:-2] > np.log(100)) == pytest.approx(0.01, abs=2e-4)


def test_the_cut_falls_where_attack_bags_stop_being_three_times_as_likely():
    bags = equal_bags(2, 100)
    benign = [0] * 80 + [1] * 18 + [2] * 2
    attack = [0] * 50 + [1] * 30 + [2] * 10 + [3] * 10
    assert evidence.cut_off(np.array(benign + attack, float), bags, 3) == 1.5
    assert evidence.cut_off(np.array(benign + attack, float), bags, 1.5) == 0.5


def test_bags_that_differ_only_in_size_are_seldom_told_apart():
    bag = np.arange(60).repeat([20, 400] * 30)
    bags = Bags(bag, bag % 2, np.where(bag % 2, bag, BENIGN), 0, None)
    draws = np.random.default_rng(0).normal(size=(100, len(bag)))
    found = [evidence.contrast(evidence.surprise(each, bags.clear), bags) for each in draws]
    assert sum(each.p_value < 0.01 for each in found) <= 2


def test_a_behaviour_is_exclusive_by_its_bags_on_each_side():
    factors = evidence.exclusiveness(np.array([0, 10, 10]), np.array([0, 0, 10]), 0.5)
    assert factors[:2] == pytest.approx([0, 10 * np.log(2)], abs=0.1)
    assert factors[2] < -10


def test_one_slice_in_twenty_with_an_oddity_is_no_separation():
    bag = np.arange(500)
    bags = Bags(bag, 1 * (bag < 20), np.where(bag < 20, 0, BENIGN), 0, 0.04)
    assert evidence.contrast(9.0 * (bag < 1), bags, least=5).p_value == pytest.approx(20 / 500)
    assert evidence.contrast(9.0 * (bag < 3), bags, least=5).p_value < 0.001
