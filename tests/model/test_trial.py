import numpy as np
import pytest
from scipy.stats import binomtest

from tocsin.model.manifest import Trial


def test_only_scores_above_the_threshold_count():
    assert Trial.of(2, [1, 2, 3], [2, 5, 6, 7]) == Trial(
        benign=3, false_alarms=1, threats=4, caught=3
    )


@pytest.mark.parametrize(("passed", "tried"), [(0, 1), (0, 300), (1, 1350), (50, 50_000), (3, 3)])
def test_the_interval_is_wilson_s(passed, tried):
    trial = Trial(benign=tried, false_alarms=passed, threats=0, caught=0)
    wilson = binomtest(passed, tried).proportion_ci(method="wilson")
    assert trial.rates == pytest.approx(tuple(wilson), rel=1e-3)


def test_false_alarms_with_one_cause_count_as_one():
    scores = np.arange(1000)
    clumped = Trial.of(979, scores, causes=scores // 10)
    assert (clumped.false_alarms, clumped.clump) == (20, 10)
    assert clumped.rates == Trial.of(97, scores[:100]).rates
