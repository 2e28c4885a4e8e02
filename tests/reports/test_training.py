import pytest

from tocsin.model.manifest import Training, Trial
from tocsin.reports.training import vouched_rate


def said(objective, benign, false_alarms, threats=0, caught=0):
    trial = Trial(benign=benign, false_alarms=false_alarms, threats=threats, caught=caught)
    training = Training(objective=objective, method="", seed=0, layouts=(), records=1, held_out=1)
    return list(vouched_rate(training, trial, 0.001, "flow"))


def test_a_rate_is_stated_with_its_interval():
    assert said("labels", 10_000, 10, 200, 197) == [
        "The threshold is set for 0.1% false alarms: 10 of 10,000 held-out benign flows alerted, "
        "so expect 0.054% to 0.18% on others like them; it caught 197 of 200 held-out threats."
    ]


def test_little_data_vouches_only_for_what_it_shows():
    assert said("none", 300, 0) == [
        "There is too little to vouch for 0.1% false alarms: 0 of 300 usual flows alerted, "
        "so expect up to 1.3% on others like them."
    ]


@pytest.mark.parametrize(
    ("objective", "false_alarms", "why"),
    [("labels", 0, "score alike"), ("none", 90, "as attacks do"), ("windows", 9, "the windows")],
)
def test_a_rate_that_will_not_hold_is_explained(objective, false_alarms, why):
    _, explanation = said(objective, 10_000, false_alarms)
    assert why in explanation
