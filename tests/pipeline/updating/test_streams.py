"""`train --from` the default model of logs, on a synthetic company."""

import polars as pl
import pytest

import tocsin
from tests.pipeline.company import days, planted, together

NEWCOMERS = range(20, 26)


def moved(events):
    """A new team, with a server and an action that the old one never had."""
    is_changed = pl.col("action") == "read"
    return events.with_columns(
        server=pl.lit("cloud"), action=pl.when(is_changed).then(pl.lit("sync")).otherwise("action")
    )


def alerted(events, model):
    return tocsin.score(events, model)["alert"].mean()


@pytest.fixture(scope="module")
def old():
    return tocsin.train(days(0, 10), reading=tocsin.ReadOptions(entity="who"))


@pytest.fixture(scope="module")
def new(old):
    return tocsin.train(moved(days(10, 20, people=NEWCOMERS)).rename({"desk": "Desk"}), start=old)


def test_new_habits_become_usual_and_old_ones_stay_so(old, new):
    later = moved(days(20, 23, people=NEWCOMERS))
    assert alerted(later, old) > 0.05
    assert alerted(later, new) < 0.005
    assert alerted(days(20, 23), new) < 0.005


def test_what_is_new_for_one_of_the_old_is_still_a_case_with_the_old_reasons(new):
    (case,) = tocsin.scan(together(days(20, 23), planted(21, 5, desk="desk9")), new).cases
    assert case.reasons[0].endswith("user3 usually has desk3")


def test_it_knows_both_periods_and_its_parent(old, new):
    assert new.manifest.training.records == 6000 + 1800
    assert [(u.method, u.records) for u in new.manifest.heritage.lineage] == [("replay", 1800)]
    assert new.manifest.entity == "who"


def test_a_log_without_its_fields_is_refused(old):
    with pytest.raises(tocsin.InputError, match="needs desk"):
        tocsin.train(days(10, 12).drop("desk"), start=old)
