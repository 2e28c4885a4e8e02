import polars as pl
import pytest

from tocsin.pipeline.updating.comparison import Comparison, Tally, tallied


@pytest.mark.parametrize(
    ("is_threat", "records", "alerts", "named", "fault"),
    [
        (True, 1000, (1000, 950), None, None),
        (True, 1000, (1000, 900), None, "alerts on x among old records fall from 1,000 to 900"),
        (True, 10, (10, 8), None, None),
        (True, 1000, (990, 990), (990, 500), "right names for x among old records fall"),
        (False, 10_000, (2, 25), None, None),
        (False, 10_000, (2, 40), None, "alerts on x among old records rise from 2 to 40"),
        (None, 10_000, (300, 400), None, None),
    ],
)
def test_only_a_large_loss_beyond_chance_is_a_fault(is_threat, records, alerts, named, fault):
    faults = Comparison((Tally("old", "x", is_threat, records, alerts, named),), 0.001).faults
    assert [found[: len(fault)] for found in faults] == ([fault] if fault else [])


def test_real_old_records_overrule_the_stand_ins_of_their_class_only():
    lost = [Tally("stand-ins", label, True, 1000, (1000, 0), None) for label in "xy"]
    real = Tally("old", "x", True, 1000, (1000, 1000), None)
    (fault,) = Comparison((*lost, real), 0.001).faults
    assert fault.startswith("alerts on y among generated stand-ins")


def test_parts_are_added_up_by_label():
    truth = pl.DataFrame({"label": ["a", "a", ""], "is_threat": [True, True, None]})
    truth = truth.with_columns(is_class=pl.col("label") != "")
    before = pl.DataFrame({"alert": [True, False, False], "label": ["a", "b", "b"]})
    after = pl.DataFrame({"alert": [True, True, True], "label": ["b", "b", "b"]})
    assert tallied("old", [(truth, before, after)] * 2) == [
        Tally("old", "a", True, 4, (2, 4), (2, 0)),
        Tally("old", "", None, 2, (0, 2), None),
    ]
