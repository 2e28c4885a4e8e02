import json
import warnings

import numpy as np
import onnx
import polars as pl
import pytest
import safetensors.numpy
import torch

from tests.learning.tables import FEATURES, ordinary, scans, trained
from tocsin.features.tabular import TableEncoder
from tocsin.learning.fit import rebuild, rows_without_floods
from tocsin.model.scorer import Scorer
from tocsin.records.errors import InputError, ModelError, TooLittleDataError

NEW, NEW_SCANS = ordinary(400, seed=1), scans(50, seed=1)
CONTEXT = ("fan_out", "failures")


def uploads(rows, seed):
    return ordinary(rows, seed).with_columns(pl.col("bytes", "packets") * 1e4)


@pytest.fixture(scope="module")
def baseline():
    return trained(ordinary(1000))


@pytest.fixture(scope="module")
def classifier():
    return trained(ordinary(2000), scans(300), uploads(8, 2), benign=(True, False, False))


@pytest.fixture(scope="module")
def families():
    return trained(ordinary(300), scans(100), uploads(100, 2), benign=(False, False, False))


@pytest.fixture(scope="module")
def mlp():
    return trained(ordinary(300), scans(100), benign=(True, False), method="mlp")


@pytest.fixture(params=["baseline", "classifier", "families", "mlp"])
def model(request):
    return request.getfixturevalue(request.param)


def tensors(model, table):
    return {name: torch.tensor(rows) for name, rows in model.encoder.encode(table).items()}


def net_of(model):
    return rebuild(model.encoder, json.loads(json.dumps(model.fitted.net)), model.fitted.weights)


def hostile_rows():
    values = [0, -1, np.inf, -np.inf, np.nan, None, 3e38, -3e38, 1e-45, 1e300]
    random = np.random.default_rng(0)
    table = {name: [values[i] for i in random.integers(10, size=200)] for name in NEW.columns}
    return pl.DataFrame(table, schema=dict.fromkeys(table, pl.Float64))


def test_the_rebuilt_net_agrees_with_the_onnx_scorer(model):
    table = pl.concat([NEW, NEW_SCANS, hostile_rows()], how="vertical_relaxed")
    stored, rebuilt = model.run(table), net_of(model)(**tensors(model, table))
    for name, values in stored._asdict().items():
        np.testing.assert_allclose(getattr(rebuilt, name).detach(), values, atol=1e-4, rtol=1e-5)


def test_hostile_values_give_finite_outputs(model):
    assert all(np.isfinite(values).all() for values in model.run(hostile_rows()))


def test_stored_weights_are_finite(model):
    assert all(np.isfinite(t).all() for t in safetensors.numpy.load(model.fitted.weights).values())


def test_a_score_does_not_depend_on_its_batch(model):
    scorer, inputs = Scorer(model.fitted.onnx), model.encoder.encode(NEW)
    whole = scorer.run(inputs).score
    for size in (1, 3, 17):
        cuts = [slice(start, start + size) for start in range(0, len(NEW), size)]
        parts = [scorer.run({name: rows[cut] for name, rows in inputs.items()}) for cut in cuts]
        assert np.abs(np.concatenate([part.score for part in parts]) - whole).max() <= 1e-6


def test_the_score_has_a_gradient_in_real_units_even_at_zero_and_beside_gaps(classifier):
    inputs = tensors(classifier, NEW.with_columns(failures=0.0, duration=None))
    numbers = inputs["numbers"].requires_grad_()
    net_of(classifier)(**inputs).score.sum().backward()
    assert numbers.grad.isfinite().all()
    assert (numbers.grad[:, classifier.encoder.names.index("duration")] == 0).all()
    for name in ("bytes", "failures"):
        assert (numbers.grad[:, classifier.encoder.names.index(name)] != 0).all()


def test_output_shapes(baseline, classifier, mlp):
    assert baseline.run(NEW).logits.shape == (400, 4, 1)
    assert classifier.run(NEW).logits.shape == (400, 4, 3)
    assert mlp.run(NEW).logits.shape == (400, 1, 2)
    assert net_of(mlp)(**tensors(mlp, NEW)).embedding.shape == (400, 64)


@pytest.mark.parametrize("name", ["baseline", "classifier", "mlp"])
def test_scans_outrank_ordinary_rows(name, request):
    model = request.getfixturevalue(name)
    assert model.run(NEW_SCANS).score.min() > model.run(NEW).score.max()


def test_the_likeliest_class_finds_a_class_of_eight_rows(classifier):
    def likeliest(table):
        return classifier.run(table).logits.mean(1).argmax(1)

    assert (likeliest(uploads(100, 3)) == 2).mean() >= 0.95
    assert (likeliest(NEW_SCANS) == 1).all()
    assert (likeliest(NEW) == 0).mean() >= 0.99


def test_twenty_rows_teach_a_class_that_differs_in_one_field():
    def spreading(rows, seed):
        return ordinary(rows, seed).with_columns(pl.col("fan_out") + 20)

    model = trained(ordinary(5000), spreading(20, 3), benign=(True, False))
    assert (model.run(spreading(200, 4)).logits.mean(1).argmax(1) == 1).mean() >= 0.8
    assert (model.run(NEW).logits.mean(1).argmax(1) == 0).all()


def test_among_threats_alone_the_score_is_the_top_class_against_the_rest(families):
    outputs = families.run(NEW)
    *others, top = np.sort(outputs.logits.mean(1), axis=1).T
    np.testing.assert_allclose(outputs.score, top - np.logaddexp(*others), atol=1e-4)


@pytest.mark.parametrize("name", ["baseline", "classifier"])
def test_the_score_keeps_growing_beyond_the_training_range(name, request):
    rows = NEW[[0] * 5].with_columns(bytes=pl.Series([1e11, 1e13, 1e17, 1e22, 1e28]))
    assert (np.diff(request.getfixturevalue(name).run(rows).score) > 0.1).all()


def test_an_unseen_category_is_anomalous(baseline):
    unseen = baseline.run(NEW.with_columns(service=pl.lit("irc"))).anomaly
    assert np.median(unseen) > np.quantile(baseline.run(NEW).anomaly, 0.99)


def test_lacking_an_optional_group_is_not_anomalous(baseline):
    whole, poorer = baseline.run(NEW).anomaly, baseline.run(NEW.drop(CONTEXT)).anomaly
    assert (poorer <= whole + 0.01).all()


def test_a_row_without_any_value_has_the_least_anomaly(baseline):
    empty = baseline.run(pl.DataFrame({"other": [1]})).anomaly
    assert empty == pytest.approx([0.1])


def test_a_classifier_works_without_an_optional_group(classifier):
    assert (classifier.run(NEW_SCANS.drop(CONTEXT)).score > 0).all()
    assert (classifier.run(NEW.drop(CONTEXT)).score < 0).mean() >= 0.99


def test_attacks_in_an_unlabelled_history_still_stand_out():
    model = trained(ordinary(1000), scans(20))
    assert model.run(NEW_SCANS).score.min() > model.run(NEW).score.max()


@pytest.mark.parametrize(
    ("others", "attacks", "kept"), [(500, 5000, 501), (500, 400, 900), (10, 500, 510)]
)
def test_only_a_majority_is_cut_to_one_row_and_only_if_others_remain(others, attacks, kept):
    table = pl.concat([ordinary(others), scans(attacks)])
    encoder = TableEncoder.fit(table, FEATURES)
    assert rows_without_floods(encoder, encoder.encode(table), seed=0).tolist() == [*range(kept)]


def test_the_seed_alone_decides_the_bytes_and_the_caller_is_undisturbed(baseline):
    torch.manual_seed(7)
    state, threads, steps = torch.get_rng_state(), torch.get_num_threads(), []
    torch.set_num_threads(3)
    try:
        with warnings.catch_warnings(action="error"), torch.no_grad():
            again = trained(ordinary(1000), progress=lambda *done: steps.append(done))
        net_of(again)
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(threads)
    assert torch.get_rng_state().equal(state)
    assert again.fitted == baseline.fitted
    assert steps == [(step + 1, 200) for step in range(200)]
    assert trained(ordinary(1000), seed=1).fitted.weights != baseline.fitted.weights


def test_a_tiny_table_with_constant_and_empty_columns():
    usual, attacks = (
        part.with_columns(packets=1, failures=pl.lit(None, pl.Float64))
        for part in (ordinary(16), scans(4))
    )
    model = trained(usual, attacks, benign=(True, False))
    assert "failures" not in model.encoder.names
    assert model.run(attacks).score.min() > 0 > model.run(usual).score.max()


@pytest.mark.parametrize(("feature", "other"), [(FEATURES[0], 1e6), (FEATURES[-1], "irc")])
def test_one_row_of_one_feature_is_enough_to_run(feature, other):
    model = trained(NEW[:1], features=[feature])
    graph = onnx.load_from_string(model.fitted.onnx).graph
    assert [given.name for given in graph.input] == ["numbers", "categories"]
    assert model.run(pl.DataFrame({feature.name: [other]})).score > model.run(NEW[:1]).score


def test_an_encoder_that_has_seen_no_data_can_be_trained():
    encoder = TableEncoder.unfitted(FEATURES)
    model = trained(ordinary(300), scans(100), benign=(True, False), encoder=encoder)
    assert model.run(NEW_SCANS).score.min() > 0 > model.run(NEW).score.max()


def test_refusals(baseline, classifier):
    with pytest.raises(InputError, match="no method 'forest'; there is default, mlp"):
        trained(NEW, method="forest")
    with pytest.raises(TooLittleDataError):
        trained(NEW[:0])
    net, weights = baseline.fitted.net, baseline.fitted.weights
    for damaged in (({}, weights), (net, weights[:99]), (net, classifier.fitted.weights)):
        with pytest.raises(ModelError, match="do not fit"):
            rebuild(baseline.encoder, *damaged)
    with pytest.raises(ModelError, match="not trained with this encoder"):
        rebuild(TableEncoder.unfitted(FEATURES[:2]), net, weights)
