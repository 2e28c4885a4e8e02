import numpy as np
import pytest

from tocsin.model.tails import Tail
from tocsin.model.thresholds import (
    benign_threshold,
    history_threshold,
    recurring_threshold,
    threshold_between,
    threshold_for_unknown,
    trimmed_threshold,
)

DRAWS = {
    "normal": lambda random, n: random.normal(size=n),
    "exponential": lambda random, n: random.exponential(size=n),
    "gamma": lambda random, n: random.gamma(4, size=n),
}


def mean_false_alarms(threshold, draw, held_out, rate, attacks=0):
    random = np.random.default_rng(0)
    fresh = draw(random, 400_000)
    rates = []
    for _ in range(40):
        scores = np.r_[draw(random, held_out), random.normal(40, 2, attacks)]
        rates.append((fresh > threshold(scores, rate)).mean())
    return np.mean(rates)


@pytest.mark.parametrize("draw", DRAWS.values(), ids=DRAWS)
@pytest.mark.parametrize(("held_out", "rate"), [(20_000, 0.001), (2_000, 0.01), (1_000, 0.001)])
def test_fresh_benign_scores_exceed_the_threshold_at_the_stated_rate(draw, held_out, rate):
    assert 0.6 * rate < mean_false_alarms(benign_threshold, draw, held_out, rate) < 1.6 * rate


@pytest.mark.parametrize("draw", DRAWS.values(), ids=DRAWS)
@pytest.mark.parametrize("attacks", [0, 100, 250])
def test_attacks_in_the_history_do_not_raise_the_threshold(draw, attacks):
    assert 0.0005 < mean_false_alarms(trimmed_threshold, draw, 10_000, 0.001, attacks) < 0.002


@pytest.mark.parametrize("threshold", [benign_threshold, trimmed_threshold])
@pytest.mark.parametrize("count", [1, 2, 40, 9_000])
def test_equal_scores_raise_no_alert(threshold, count):
    assert threshold(np.full(count, 3.0), 0.001) == 3.0


@pytest.mark.parametrize(
    ("benign", "threats", "expected"),
    [
        ([-8, -6, -2], [4, 6, 8], 2),  # the tail would end at 20
        ([-6.2, -6.1, -6], [4, 6, 8], 0),  # and here just above the benign scores
        ([-8, 0, 7], [4, 6, 8], 5),  # one odd benign record
        ([-8, 7, 9], [4, 6, 8], 7),
        ([-3], [4], 0),
        ([], [4], 0),
    ],
)
def test_a_threshold_from_few_benign_scores_stays_below_the_threats(benign, threats, expected):
    tail = Tail.of(np.array(benign, float))
    assert threshold_between(tail, np.array(threats, float), 0.001) == expected


@pytest.mark.parametrize(
    ("strangers", "expected"),
    [(range(2000, 2100), 950), (range(840, 941), 850), (range(999), 800), ([], 900)],
)
def test_right_names_are_given_up_only_as_far_as_strangers_need(strangers, expected):
    known = np.append(np.arange(1001.0), [5000] * 500)
    assert threshold_for_unknown(known, known < 5000, np.array(strangers, float)) == expected


def test_few_known_records_put_unknown_no_further_than_they_lie():
    assert threshold_for_unknown(np.array([1.0, 2, 9]), np.zeros(3, bool), np.zeros(0)) == 9


def with_attacks(*places):
    """A history with bursts of 60 attacks, too near the benign tail to be trimmed."""
    scores = np.random.default_rng(0).exponential(size=20_000)
    for height, place in enumerate(places):
        scores[place : place + 60] = np.linspace(7.5, 7.9, 60) + height / 2
    return scores


@pytest.mark.parametrize("places", [(), (0,), (9_970,), (19_940,), (3_000, 15_000)])
def test_a_burst_anywhere_in_a_history_does_not_set_the_threshold(places):
    assert 6.5 < history_threshold(with_attacks(*places), 0.001) < 7.3


def test_a_sorted_history_alerts_no_more_than_suspects_may():
    scores = np.sort(with_attacks())
    assert (scores > history_threshold(scores, 0.001)).mean() == pytest.approx(0.031, abs=1e-4)


def test_repeated_benign_records_do_not_make_suspects_of_all_above_them():
    random = np.random.default_rng(0)
    scores = random.permutation(np.r_[random.random(8800), [3] * 1000, 3 + random.random(200)])
    scores += random.random(10_000) / 1000
    assert (scores > trimmed_threshold(scores, 0.001)).sum() > 200
    assert (scores > history_threshold(scores, 0.001)).sum() == 10


def test_few_benign_scores_that_show_the_rate_are_believed():
    benign = Tail.of(np.r_[np.zeros(247), 6, 7, 8])
    assert threshold_between(benign, np.array([4.0, 5, 6]), 0.01) == pytest.approx(3.1, abs=0.01)


def quarters(*heights):
    """Each with a burst of 50 at its height."""
    random = np.random.default_rng(0)
    return [np.r_[random.exponential(size=10_000), np.full(50, height)] for height in heights]


def test_even_quarters_give_the_threshold_of_all_together():
    parts = quarters(0, 0, 0, 0)
    assert recurring_threshold(parts, 0.001) == benign_threshold(np.concatenate(parts), 0.001)


@pytest.mark.parametrize("heights", [(30, 0, 0, 0), (0, 30, 0, 20)])
def test_bursts_in_one_or_two_quarters_may_be_attacks(heights):
    assert 7 < recurring_threshold(quarters(*heights), 0.001) < 9


def test_bursts_in_three_quarters_are_usual():
    assert recurring_threshold(quarters(30, 20, 0, 25), 0.001) == 20
