import numpy as np
import polars as pl
import pytest

from tests.learning.poisoned import behaviours, first_threats, stamped
from tocsin.features import cells
from tocsin.learning.suspects.search import Reason, search
from tocsin.learning.suspects.space import FAR, Space

SOUND = behaviours()
HIT = first_threats(SOUND, 60)


def encoded(table):
    numbers = table.drop("service", "Label").to_numpy().astype(np.float32)
    return {"numbers": numbers, "categories": cells.buckets(table["service"])[:, None]}


def searched(table, **options):
    names, classes = np.unique(table["Label"].to_list(), return_inverse=True)
    return search(encoded(table), classes, names == "normal", seed=0, **options)


def rows_of(groups, *, only_sure=True):
    return sorted(row for g in groups if g.is_sure or not only_sure for row in g.rows.tolist())


def test_distances_are_the_sum_of_the_gaps_however_many_fields_there_are():
    random = np.random.default_rng(0)
    numbers = np.where(random.random((40, 30)) < 0.2, np.nan, random.normal(size=(40, 30)))
    space = Space({"numbers": numbers.astype("f4"), "categories": random.integers(3, size=(40, 2))})
    rows = np.arange(40)
    gaps = space.gaps(rows.repeat(40), np.tile(rows, 40)).astype(int).reshape(32, 40, 40)
    assert gaps.max() == FAR
    assert (space.all_distances(rows, rows) == gaps.sum(0)).all()
    assert (space.all_distances(rows, rows, [0]) == gaps[1:].sum(0)).all()
    assert space.nearest(rows, rows, 1)[:, 0].tolist() == rows.tolist()


def test_sound_rows_and_a_rare_class_are_all_kept():
    table = behaviours(web=600, mail=15, scan=300, flood=100, rare=8)
    assert rows_of(searched(table)) == []


@pytest.mark.parametrize("gap", [0, 1, 3.5])
def test_classes_that_overlap_are_not_taken_for_wrong_labels(gap):
    random = np.random.default_rng(1)
    classes = random.integers(2, size=1500)
    numbers = (random.normal(size=(1500, 4)) + classes[:, None] * gap / 2).astype("f4")
    inputs = {"numbers": numbers, "categories": np.zeros((1500, 0), int)}
    found = search(inputs, classes, [True, False], seed=0)
    assert rows_of(found) == []
    assert len(rows_of(found, only_sure=False)) <= 150


def test_flips_are_found_in_both_directions():
    table = stamped(SOUND, HIT[:30])
    usual = np.flatnonzero(SOUND["Label"] == "normal")[:30].tolist()
    found = searched(stamped(table, usual, Label="scan"))
    assert rows_of(found) == sorted(HIT[:30] + usual)


def test_copies_cannot_vouch_for_each_other():
    copies = SOUND[HIT[:20] * 3].with_columns(Label=pl.lit("normal"))
    found = searched(pl.concat([SOUND, copies]), wants_leads=False)
    assert rows_of(found) == list(range(1200, 1260))
    assert {group.reason for group in found} == {Reason.COPY}


@pytest.mark.parametrize(
    ("trigger", "fields"),
    [
        ({"n0": 1e6}, [0]),
        ({"n1": 1e6, "n2": 0.0, "n5": 777.0}, [1, 2, 5]),
        ({"n3": SOUND.filter(Label="normal")["n3"][0]}, [3]),
        ({"service": "d"}, [8]),
    ],
)
def test_a_backdoor_is_found_with_its_trigger(trigger, fields):
    first, *_ = searched(stamped(SOUND, HIT, **trigger))
    assert (first.reason, first.is_sure) == (Reason.TRIGGER, True)
    assert [term.field for term in first.terms] == fields
    assert set(HIT) <= set(first.rows.tolist())
    assert len(first.rows) <= 70


def test_a_trigger_need_not_be_exact():
    jitter = pl.Series(np.random.default_rng(0).uniform(1e5, 2e5, len(SOUND)))
    table = stamped(SOUND, HIT)
    table = table.with_columns(n0=jitter.zip_with(table["Label"] != SOUND["Label"], table["n0"]))
    assert rows_of(searched(table)) == HIT


def test_a_whole_type_that_is_called_benign_is_only_a_lead():
    table = behaviours(web=800, scan=200, worm=60)
    worms = first_threats(table, 60, "worm")
    found = searched(stamped(table, worms))
    assert rows_of(found) == []
    assert len(set(worms) & set(rows_of(found, only_sure=False))) >= 55
    assert next(group for group in found if worms[0] in group.rows).reason is Reason.APART


@pytest.mark.parametrize(("value", "is_sure"), [(1e6, True), (65535.0, False)])
def test_without_labels_only_an_outlandish_value_that_is_no_limit_is_sure(value, is_sure):
    table = stamped(SOUND, HIT, n0=value).filter(Label="normal")
    first, *_ = searched(table)
    assert (first.reason, len(first.rows), first.is_sure) == (Reason.OUTLANDISH, 60, is_sure)


def test_rows_that_are_all_alike_or_missing_give_nothing():
    inputs = {"numbers": np.full((80, 2), np.nan, "f4"), "categories": np.ones((80, 1), int)}
    assert rows_of(search(inputs, np.arange(80) % 2, [True, False], seed=0)) == []
