import numpy as np
import pytest

from tocsin.model.tails import Tail


def rates_reached(optimism, learned_rows):
    """The true rates of 60 thresholds for 1%, where a score of s is passed e to the -s."""
    random = np.random.default_rng(0)
    tails = (
        Tail.pooled(
            random.exponential(size=1000), random.exponential(size=learned_rows) / optimism, 0.01
        )
        for _ in range(60)
    )
    return np.exp([-tail.threshold(0.01) for tail in tails])


def test_learned_rows_that_score_like_new_ones_steady_the_threshold():
    alone, pooled = rates_reached(1, 0), rates_reached(1, 4000)
    assert pooled.mean() == pytest.approx(0.01, rel=0.1)
    assert pooled.std() < 0.75 * alone.std()


@pytest.mark.parametrize("optimism", [1.2, 2, 100])
def test_rows_learned_by_heart_do_not_lower_it(optimism):
    assert rates_reached(optimism, 4000).mean() == pytest.approx(0.01, rel=0.15)


def test_too_few_held_out_rows_cannot_vouch_for_the_learned_ones():
    assert Tail.pooled(np.arange(50.0), np.arange(5000.0), 0.01).records == 50


def test_a_rate_between_two_places_lies_between_their_scores():
    assert Tail.of(np.arange(999.0)).threshold(0.0105) == pytest.approx(988.5)


def test_records_that_tie_at_the_threshold_stay_under_it():
    assert Tail.of(np.r_[np.zeros(950), np.full(46, 3), np.full(4, 9)]).threshold(0.01) == 3


def test_a_tail_is_not_carried_beyond_scores_that_show_the_rate():
    tail = Tail.of(np.r_[np.zeros(1990), np.full(10, 5)])
    assert tail.threshold(0.001) == 5 < tail.threshold(0.0001)
    assert (tail.shows(0.001), tail.shows(0.0009)) == (True, False)
