import numpy as np
import pytest

from tocsin.learning.coarse.bags import BENIGN, BLOCKS, FOLDS, Bags


def timeline(*windows, seconds=6000):
    """A row a second, in the bags of these windows."""
    time = np.arange(seconds, dtype=float)
    incident = np.full(seconds, BENIGN)
    for place, (start, end) in enumerate(windows):
        incident[start:end] = place
    stretch = np.searchsorted(np.ravel(windows), time, "right")
    return Bags.cut(stretch, time, 1 * (incident >= 0), incident, doubt=0, time_odds=0.1)


def test_a_single_window_is_cut_so_that_every_fold_has_some_of_it():
    bags = timeline((1000, 1600))
    assert bags.shares_periods
    assert np.bincount(bags.bag)[bags.is_attack_bag].tolist() == [30] * BLOCKS
    assert set(bags.fold[bags.marked]) == set(bags.fold[bags.clear]) == set(range(FOLDS))


def test_five_windows_are_held_out_whole_against_stretches_as_long():
    bags = timeline(*((start, start + 100) for start in range(500, 5500, 1000)))
    assert not bags.are_cut
    assert sorted(bags.fold[start] for start in range(500, 5500, 1000)) == list(range(FOLDS))
    assert np.bincount(bags.bag)[bags.is_benign_bag] == pytest.approx(100, abs=1)


@pytest.mark.parametrize("seed", range(20))
def test_bags_keep_to_one_incident_and_follow_the_time(seed):
    random = np.random.default_rng(seed)
    edges = np.sort(random.choice(np.arange(1, 5999), 2 * random.integers(1, 30), replace=False))
    bags = timeline(*edges.reshape(-1, 2))
    assert set(np.diff(bags.bag)) <= {0, 1}
    assert not np.diff(bags.incident)[np.diff(bags.bag) == 0].any()
    assert not set(bags.block[bags.marked]) & set(bags.block[bags.clear])


def test_usual_odds_follow_the_clock_where_the_windows_are_quiet():
    quiet = timeline((0, 60))
    assert quiet.usual_odds == 0.1
    assert timeline((0, 3000)).usual_odds == 1
