from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from tests.store.making import doubts_of, flow_batch
from tocsin.records.batch import Batch, Layout
from tocsin.store import Misses
from tocsin.store.doubts import DOUBTS_KEPT
from tocsin.store.spot_checks import lots

# Every third is an alert.
SCORES = [2.0 * (n % 3 == 0) for n in range(3000)]


def drawn(batch, size=3000, **options):
    scores = SCORES[: len(batch.table)]
    return [doubt for doubt in doubts_of(batch, scores, size, **options) if doubt.lot is not None]


def alike(count):
    table = pl.DataFrame({"source": "rows.csv", "record": range(count), "size": 7})
    return Batch(Layout("table", is_plain=True), table)


@pytest.mark.parametrize("batch", [flow_batch(3000), alike(3000)], ids=["flows", "equal rows"])
def test_unflagged_records_are_drawn_evenly_however_they_are_cut(batch):
    places = np.array([doubt.record.record for doubt in drawn(batch)])
    assert len(set(places)) == DOUBTS_KEPT
    assert (places % 3).all()
    assert np.bincount(places // 1000).min() > 18
    assert drawn(batch, 257) == drawn(batch)
    assert np.histogram(lots(batch, 0), 10, (0, 1))[0].min() > 240


def test_two_scans_leave_the_sample_of_one_and_a_third_adds_nothing(store):
    batch = flow_batch(1200)
    for rows in (
        batch.table[:600],
        batch.table[600:],
        batch.table.with_columns(source=pl.lit("b")),
    ):
        store.put([], doubts=drawn(Batch(batch.layout, rows)))
        assert len(store.doubts.spot_checks()) == DOUBTS_KEPT
    assert store.doubts.spot_checks() == drawn(batch)
    assert store.doubts.waiting() == []


def test_verdicts_estimate_the_misses_until_the_model_is_replaced(store):
    store.put([], doubts=(checks := drawn(flow_batch(600))))
    assert store.doubts.misses() == []
    for place, doubt in enumerate(checks[:20]):
        store.doubts.mark(doubt.id, place < 2)
    assert store.doubts.misses() == [Misses("model", 20, 2, 0)]
    store.doubts.mark(checks[25].id, True)
    assert store.doubts.misses() == [Misses("model", 21, 3, 5)]

    later = drawn(flow_batch(30, dst_port=80), weights=b"updated")
    store.put([], doubts=later)
    assert (store.doubts.spot_checks(), store.doubts.misses()) == (later, [])
    assert len(store.doubts.judged()) == 21


def test_the_interval_is_exact_and_skipped_records_widen_both_ends():
    misses = Misses("model", 20, 2, 0)
    assert misses.shares == pytest.approx((0.01235, 0.31698), abs=1e-5)
    assert Misses("model", 100, 0, 0).shares == pytest.approx((0, 1 - 0.025**0.01))
    assert replace(misses, judged=2, skipped=18).shares == pytest.approx((0.01235, 1), abs=1e-5)
