"""Validity is checked here from how the table was built, not by the rules that were inferred."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch

from tocsin.features.feature import Feature
from tocsin.features.tabular import TableEncoder
from tocsin.learning.fit import as_tensors
from tocsin.learning.gan import rows
from tocsin.learning.loop import repeatable

SIZES = (300, 30, 30)
CLASSES = torch.arange(3).repeat_interleave(torch.tensor(SIZES))
MODELS = torch.arange(300, 360).repeat(5)
FLAGS = ["state_a", "state_b", "state_c"]


def flows():
    random, kind = np.random.default_rng(0), CLASSES.numpy()
    count = len(kind)
    packets = random.integers(1, 40, count) + 100 * kind
    smallest = random.integers(40, 200, count)
    largest = smallest + random.integers(0, 200, count)
    sent = packets * random.integers(smallest, largest + 1) + random.integers(0, 2, count)
    duration = random.lognormal(size=count) * (random.random(count) > 0.1)
    service, state = random.integers(0, 4, count), random.integers(0, 3, count)
    return pl.DataFrame(
        {
            "packets": packets,
            "smallest": smallest,
            "largest": largest,
            "bytes": sent,
            "duration": duration,
            "delay": np.where(random.random(count) < 0.3, np.nan, random.random(count)),
            "mark": kind + random.random(count),
            "version": np.full(count, 4),
            **{name: (state == place).astype(int) for place, name in enumerate(FLAGS)},
            "protocol": np.array(["tcp", "tcp", "udp", "udp"])[service],
            "port": np.array(["tcp/22", "tcp/443", "udp/53", "udp/123"])[service],
            "reply": [
                None if lot < 0.2 else f"code {int(lot * 40)}" for lot in random.random(count)
            ],
        }
    ).with_columns(
        mean=pl.col("bytes") / pl.col("packets"), rate=pl.col("bytes") / pl.col("duration")
    )


def invented(table, steps=3, seed=0):
    """The real rows and the new ones, each as a table of encoded values."""
    features = [Feature(n, n, is_category=not t.is_numeric()) for n, t in table.schema.items()]
    encoder = TableEncoder.fit(table, features)
    real = as_tensors(encoder.encode(table))
    with pytest.MonkeyPatch.context() as patch, repeatable(seed):
        patch.setattr(rows, "_SCHEDULE", replace(rows._SCHEDULE, steps=steps))
        made = rows.invented_rows(encoder, real, CLASSES, MODELS)
    return tuple(
        dict(zip(encoder.names, [*t["numbers"].numpy().T, *t["categories"].numpy().T], strict=True))
        for t in (real, made)
    )


@pytest.fixture(scope="module")
def trained():
    return invented(flows(), steps=200)


@pytest.fixture(scope="module")
def untrained():
    return invented(flows())


@pytest.fixture(params=["trained", "untrained"])
def tables(request):
    return request.getfixturevalue(request.param)


def test_counts_stay_whole_and_ranges_hold(tables):
    real, made = tables
    for name in ("packets", "smallest", "largest", "bytes", "version"):
        assert (made[name] % 1 == 0).all()
    for name, values in made.items():
        assert np.nanmin(real[name]) <= np.nanmin(values) <= np.nanmax(values)
        assert np.nanmax(values) <= np.nanmax(real[name])


def test_derived_columns_follow_and_a_smallest_stays_smallest(tables):
    _, made = tables
    np.testing.assert_allclose(made["mean"], made["bytes"] / made["packets"], rtol=1e-3)
    with np.errstate(divide="ignore"):
        np.testing.assert_allclose(made["rate"], made["bytes"] / made["duration"], rtol=1e-3)
    assert (made["smallest"] <= made["largest"]).all()


def test_one_hot_stays_one_hot(tables):
    flags = np.stack([tables[1][name] for name in FLAGS], 1)
    assert (np.sort(flags) == [0, 0, 1]).all()


def test_categories_are_real_and_a_port_keeps_its_protocol(tables):
    real, made = (set(zip(t["protocol"], t["port"], t["reply"], strict=True)) for t in tables)
    assert made <= real


def test_what_is_missing_stays_missing_and_nothing_else_is(tables):
    real, made = tables
    assert (np.isnan(made["delay"]) == np.isnan(real["delay"][MODELS])).all()
    assert ((made["reply"] == 0) == (real["reply"][MODELS] == 0)).all()


def test_rows_are_new(tables):
    names = ("packets", "smallest", "largest", "bytes", "duration")
    real, made = ([*zip(*(t[name] for name in names), strict=True)] for t in tables)
    assert len(set(made) - set(real)) > 0.7 * len(made)


def test_training_teaches_what_marks_a_class(trained, untrained):
    def true_to_class(tables):
        return (tables[1]["mark"] // 1 == CLASSES[MODELS].numpy()).mean()

    assert true_to_class(trained) > 0.9 > 0.75 > true_to_class(untrained)


def test_a_seed_repeats_the_rows(untrained):
    np.testing.assert_equal(invented(flows())[1], untrained[1])
    assert (invented(flows(), seed=1)[1]["bytes"] != untrained[1]["bytes"]).any()


@pytest.mark.parametrize("names", [["port"], ["packets"], ["version"]])
def test_a_table_of_one_column_gets_values_that_it_had(names):
    real, made = invented(flows().select(names))
    assert len(made[names[0]]) == len(MODELS)
    assert set(made[names[0]]) <= set(real[names[0]])
