import numpy as np
import pytest
from pydantic import ValidationError
from scipy.special import expit

from tocsin.model.confidence import Curve
from tocsin.model.curves import log_odds_curve, p_value_curve

GRID = np.linspace(-60, 60, 500)


def fitted(benign, threats, base_rate=None, weights=None):
    scores = np.r_[benign, threats].astype(float)
    is_threat = np.arange(len(scores)) >= len(benign)
    weights = np.ones(len(scores)) if weights is None else weights
    return log_odds_curve(scores, is_threat, weights, base_rate)


def test_a_curve_goes_straight_on_beyond_its_ends():
    curve = Curve(scores=(0, 1, 3), values=(0, 2, 3))
    assert curve.at(np.array([-1, 0.5, 1, 2, 5])).tolist() == [-2, 1, 2, 2.5, 4]
    for scores, values in (((0, 0), (1, 2)), ((0, 1), (1,)), ((0,), (1,))):
        with pytest.raises(ValidationError):
            Curve(scores=scores, values=values)


@pytest.mark.parametrize("base_rate", [0.5, 0.01])
def test_the_true_odds_are_found_at_any_base_rate(base_rate):
    random = np.random.default_rng(0)  # the log of these densities' ratio is score / 2 - 1
    curve = fitted(random.normal(-2, 4, 8000), random.normal(6, 4, 2000), base_rate)
    scores = np.array([-2.0, 2, 6])
    wanted = scores / 2 - 1 + np.log(base_rate / (1 - base_rate))
    assert curve.at(scores) == pytest.approx(wanted, abs=0.2)


def test_a_thinned_class_counts_for_what_it_was():
    benign, threats = np.repeat([0, 5], 500), np.repeat([0, 5], 500)
    curve = fitted(benign, threats, 0.5, np.r_[np.ones(1500), np.full(500, 9)])
    assert expit(curve.at(np.array([0.0, 5]))) == pytest.approx([1 / 6, 9 / 14], abs=0.01)


def test_few_records_that_are_perfectly_apart_give_no_certainty():
    few, many = (fitted([-10] * count, [10] * count) for count in (4, 4000))
    assert expit(few.at(np.array([-10.0, 10]))) == pytest.approx([0.1, 0.9], abs=0.02)
    assert expit(many.at(10.0)) > 0.999


@pytest.mark.parametrize("seed", range(20))
def test_the_curves_keep_the_order_of_any_scores(seed):
    random = np.random.default_rng(seed)
    benign, threats = (
        (random.standard_cauchy(random.choice([1, 3, 300])) + random.normal(0, 9)).round(seed % 3)
        for _ in range(2)
    )
    assert (np.diff(fitted(benign, threats, 0.1).at(GRID)) > 0).all()
    assert (np.diff(fitted([], threats).at(GRID)) > 0).all()
    assert (np.diff(p_value_curve(benign).at(GRID)) < 0).all()


def test_new_usual_records_fall_under_a_p_value_about_that_often():
    held, new = np.random.default_rng(1).gamma(2, size=(2, 50_000))
    p_values = np.exp(p_value_curve(held).at(new))
    for share in (0.5, 0.1, 0.01, 0.002):
        assert (p_values <= share).mean() == pytest.approx(share, rel=0.2)


def test_a_score_that_all_usual_records_share_is_not_rare():
    curve = p_value_curve(np.full(100, 3.0))
    assert curve.at(3.0) == pytest.approx(0, abs=1e-9)
    assert curve.at(4.0) < -100
