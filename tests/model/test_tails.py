import numpy as np
import pytest

from tocsin.model.tails import Tail


def test_a_rate_between_two_places_lies_between_their_scores():
    assert Tail.of(np.arange(999.0)).threshold(0.0105) == pytest.approx(988.5)


def test_records_that_tie_at_the_threshold_stay_under_it():
    assert Tail.of(np.r_[np.zeros(950), np.full(46, 3), np.full(4, 9)]).threshold(0.01) == 3


def test_a_tail_is_not_carried_beyond_scores_that_show_the_rate():
    tail = Tail.of(np.r_[np.zeros(1990), np.full(10, 5)])
    assert tail.threshold(0.001) == 5 < tail.threshold(0.0001)
    assert (tail.shows(0.001), tail.shows(0.0009)) == (True, False)


@pytest.mark.parametrize("seed", range(20))
def test_ties_never_put_more_beyond_the_threshold_than_was_asked(seed):
    random = np.random.default_rng(seed)
    scores = random.exponential(size=300).repeat(random.integers(2, 9, size=300))
    for rate in (0.0002, 0.001, 0.002, 0.003, 0.01, 0.1):
        assert (scores > Tail.of(scores).threshold(rate)).sum() <= rate * (len(scores) + 1)
