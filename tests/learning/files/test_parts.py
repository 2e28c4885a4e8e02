import numpy as np
import pytest
import torch

from tocsin.learning.files import augmentations, exemplars, weighing
from tocsin.learning.files.folds import FOLDS, NEVER_HELD, Folds
from tocsin.learning.loop import repeatable
from tocsin.nets.files.exemplars import AXES, Views
from tocsin.nets.files.net import Opinions


@pytest.mark.parametrize("seed", range(5))
def test_folds_keep_groups_whole_and_leave_every_class_something(seed):
    groups = np.unique(np.random.default_rng(seed).integers(60, size=200), return_inverse=True)[1]
    classes = np.digitize(groups, [1, 3, 20])
    folds = Folds(classes, groups, seed)
    assert (
        len(set(zip(groups, folds.fold, strict=True))) == folds.is_first.sum() == groups.max() + 1
    )
    assert set(folds.fold[classes == 0]) == {NEVER_HELD}
    assert all(set(classes[folds.fold != fold]) == {0, 1, 2, 3} for fold in range(FOLDS))
    assert sorted(classes[folds.priority[:4]]) == [0, 1, 2, 3]
    assert folds.is_first[folds.priority[: groups.max() + 1]].all()
    assert np.bincount(classes, folds.weights)[:3] == pytest.approx(np.sqrt([1, 2, 17]), rel=0.07)


def test_values_beyond_all_those_seen_are_remote_and_absent_ones_are_not():
    views = Views([2, 2])
    exemplars.lay_out(views, torch.linspace(0, 1, 20)[:, None].repeat(1, 4))
    nan = torch.nan
    values = torch.tensor([[0, 1, 0, 1], [0, 1, nan, nan], [0, 1, 0, 1.1], [-9, 9, nan, nan]])
    remoteness = views.remoteness(values, views(values))
    assert remoteness.tolist() == pytest.approx([0, 0, 0.05 * (80 / 8 - 1.5), 1], abs=0.005)


def test_strangers_that_cannot_be_told_apart_halve_the_chance():
    anomalies, is_right = torch.full((500,), 0.7), torch.arange(500) < 400
    scoring = weighing.sureness(anomalies, is_right)
    intercept, slope = weighing.among_strangers(scoring, anomalies, is_right, anomalies)
    score = scoring[0] + scoring[1] * 0.7
    assert score.sigmoid() == pytest.approx(0.8, abs=0.01)
    assert (intercept + slope * score).sigmoid() == pytest.approx(0.4, abs=0.01)


def fitted(values, classes):
    views = Views([20, 3])
    exemplars.lay_out(views, values)
    targets, weights = torch.eye(2).double()[classes], torch.ones(len(values)).double()
    return views, exemplars.fit_exemplars(views(values), targets, weights)


def test_likeness_is_the_formula_and_votes_are_kernel_ridge():
    with repeatable(0):
        values, classes = torch.randn(60, 23), torch.arange(60) % 2
    values[:10, 20:] = torch.nan
    views, known = fitted(values, classes)
    places = views(values).double()
    points, has = places[..., :AXES].transpose(0, 1), places[..., AXES].T
    each = has[:, :, None] * has[:, None] / (1 + torch.cdist(points, points) ** 2)
    likeness = each.sum(0) / torch.outer(has.sum(0), has.sum(0)).sqrt()
    torch.testing.assert_close(known(views(values)).double(), likeness, atol=1e-4, rtol=0)
    ridge = torch.linalg.solve(likeness + 0.03 * torch.eye(60), torch.eye(2).double()[classes])
    torch.testing.assert_close(known.votes.double(), ridge, atol=0.01, rtol=0)


def test_files_beyond_those_remembered_still_teach_the_votes(monkeypatch):
    monkeypatch.setattr(exemplars, "MOST_EXEMPLARS", 30)
    monkeypatch.setattr(exemplars, "MOST_VOTERS", 20)
    with repeatable(0):
        values = torch.randn(400, 23)
    classes = (values[:, 21] > 0).long()
    classes[:20] = 0
    views, known = fitted(values, classes)
    assert (known.count, len(known.votes)) == (30, 20)
    assert (known.vote(known(views(values))).argmax(1) == classes).float().mean() > 0.85


def test_the_blend_leans_to_the_part_that_is_right():
    with repeatable(0):
        classes, noise = torch.randint(3, (300,)), torch.randn(300, 3)
        right = torch.eye(3)[classes] + 0.4 * torch.randn(300, 3)
        for logits, votes, best in ((right, noise, 0), (noise, right, 1)):
            opinions = Opinions(logits[:, None], votes, torch.zeros(300))
            blend = weighing.blend(opinions, classes, torch.ones(300))
            assert blend[best] > 5 * blend[1 - best]


def test_sureness_falls_with_the_anomaly_even_if_every_label_is_right():
    with repeatable(0):
        intercept, slope = weighing.sureness(torch.full((50,), 0.5), torch.ones(50, dtype=bool))
    assert slope < -3
    assert intercept + 0.5 * slope > 3


def test_augmentations_keep_the_header_and_the_order_of_rows():
    plots = torch.arange(64, dtype=torch.uint8)[:, None].expand(50, 64, 64)
    with repeatable(0):
        resized = augmentations.resize_parts({"plot": plots})["plot"][..., 0].long()
        appended = augmentations.append_bytes({"plot": plots})["plot"]
        shifted = augmentations.insert_bytes({"plot": plots.mT})["plot"]
    assert (resized.diff() >= 0).all()
    assert resized[:, [0, -1]].unique(dim=0).tolist() == [[0, 63]]
    assert 3 < (appended != plots).any(2).any(1).sum() < 20
    assert appended[:, :50].max() < 64
    assert (shifted[:, 0] == plots.mT[:, 0]).all()
    assert (shifted[:, -1, 0] != 0).all()
    assert (shifted.sort(2).values == plots.mT).all()
