from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import safetensors.numpy
import torch

import tocsin
from tests.learning.tables import FEATURES, ordinary, scans
from tocsin.features.payloads import PayloadEncoder
from tocsin.features.tabular import TableEncoder
from tocsin.learning import balances, methods
from tocsin.learning.balancing import Weighted, balanced
from tocsin.learning.fit import as_tensors
from tocsin.learning.gan import rows
from tocsin.learning.loop import Draw, repeatable
from tocsin.pipeline.train_options import TrainOptions
from tocsin.records.errors import InputError

TABLE = pl.concat([ordinary(400), scans(4)])
CLASSES = torch.tensor([0] * 400 + [1] * 4)


@pytest.fixture(autouse=True)
def brief(monkeypatch):
    monkeypatch.setattr(rows, "_SCHEDULE", replace(rows._SCHEDULE, steps=3))
    monkeypatch.setattr(methods, "_MOST_STEPS", 5)


def rows_for(name):
    encoder = TableEncoder.fit(TABLE, FEATURES)
    with repeatable(0):
        return balanced(encoder, as_tensors(encoder.encode(TABLE)), CLASSES, balances.named(name))


@pytest.mark.parametrize(
    ("name", "share"),
    [("none", 4 / 404), ("root", 2 / 22), ("weights", 4 / 404), ("oversample", 1 / 2)],
)
def test_the_rare_class_has_its_share_of_the_draws(name, share):
    mixed = rows_for(name)
    assert mixed.classes.tolist() == CLASSES.tolist()
    assert float(mixed.chances[400:].sum() / mixed.chances.sum()) == pytest.approx(share)


def test_weights_give_each_class_half_of_the_loss():
    objective = Weighted(lambda net, draw: torch.ones(2), rows_for("weights").weights)
    losses = objective(None, Draw(torch.tensor([0, 403]), {}, {}))
    assert losses.tolist() == pytest.approx([202 / 400, 202 / 4])


def test_invented_rows_follow_the_real_ones_and_take_half_of_their_class():
    mixed, plain = rows_for("gan"), rows_for("root")
    assert mixed.classes.tolist() == [0] * 400 + [1] * 1004
    np.testing.assert_equal(mixed.inputs["numbers"][:404].numpy(), plain.inputs["numbers"].numpy())
    shares = [
        float(part.sum() / mixed.chances.sum()) for part in mixed.chances.split([400, 4, 1000])
    ]
    assert shares == pytest.approx([20 / 22, 1 / 22, 1 / 22])


def test_only_small_classes_beside_a_far_larger_one_get_rows():
    gan = balances.named("gan")
    assert gan.invented([5000, 499, 500, 0, 1]) == [1, 4]
    assert gan.invented([100, 60, 49]) == [2]
    assert balances.named("oversample").invented([5000, 5]) == []


def test_invented_rows_leave_no_trace_but_in_the_trained_layers():
    # With no benign class, every class counts as usual: invented rows would show there.
    table = TABLE.with_columns(label=pl.Series(["worm", "flood"] * 200 + ["scan"] * 4))
    models = [tocsin.train(table, label="label", balance=name) for name in ("gan", None)]
    gan, plain = (model.manifest for model in models)
    assert (gan.training.balance, gan.training.invented) == ("gan", ("scan",))
    assert (plain.training.balance, plain.training.invented) == (balances.DEFAULT, ())
    assert gan.training.records == plain.training.records
    assert gan.training.held_out == plain.training.held_out
    assert (gan.usual, gan.encoder) == (plain.usual, plain.encoder)
    assert gan.calibrations[0].unknown_threshold == plain.calibrations[0].unknown_threshold
    ours, theirs = (safetensors.numpy.load(model.weights) for model in models)
    np.testing.assert_equal(ours["prototype_mean"], theirs["prototype_mean"])
    assert (ours["shared.weight"] != theirs["shared.weight"]).any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": "label", "balance": "smote"}, "there is no --balance 'smote'; there is none"),
        ({"balance": "gan"}, "needs a class for every record"),
        ({"label": "label", "bag": "host", "balance": "none"}, "needs a class for every record"),
        ({"windows": "windows.csv", "balance": "root"}, "needs a class for every record"),
        ({"label": "label", "start": object(), "balance": "root"}, "with --from, leave it out"),
    ],
)
def test_a_balance_that_would_do_nothing_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        TrainOptions(**options)


def test_the_gan_is_refused_for_payloads():
    with pytest.raises(InputError, match="not mail or payloads"):
        balanced(PayloadEncoder(reads="payload"), {}, CLASSES, balances.named("gan"))


def test_a_balance_is_refused_for_files(tmp_path):
    for name in ("benign", "packed"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "one.bin").write_bytes(name.encode() * 99)
    with pytest.raises(InputError, match="does not apply to files"):
        tocsin.train(tmp_path, label="folder", balance="none", reading=tocsin.ReadOptions("files"))
