import numpy as np
import pytest
from scipy.special import entr, softmax

from tocsin.model.entropies import entropies


def of(logits, benign=None):
    logits = np.array(logits, np.float32)
    return entropies(
        logits,
        logits.mean(axis=1).argmax(axis=1),
        benign or [n == 0 for n in range(logits.shape[2])],
    )


def test_members_that_agree_on_a_toss_up_are_aleatoric_and_those_that_clash_epistemic():
    found = of([[[0, 0], [0, 0]], [[99, 0], [0, 99]], [[99, 0], [99, 0]]])
    assert found.aleatoric == pytest.approx([np.log(2), 0, 0], abs=1e-6)
    assert found.epistemic == pytest.approx([0, np.log(2), 0], abs=1e-6)
    assert found.dissent == pytest.approx([0.5, 0.5, 0], abs=1e-6)


def test_a_threats_name_is_weighed_against_other_threats_alone():
    found = of(np.log([[[0.5, 0.3, 0.2]], [[0.2, 0.6, 0.2]]]))
    assert found.dissent == pytest.approx([0.5, 0.25])
    assert found.is_threat.tolist() == [False, True]
    assert of(np.log([[[0.6, 0.4]]]), [True, True]).dissent.tolist() == [0]


@pytest.mark.parametrize(("members", "classes"), [(4, 2), (3, 25), (1, 9)])
def test_the_parts_are_the_published_ones_however_the_rows_are_cut(members, classes):
    logits = np.random.default_rng(0).normal(0, 4, (1000, members, classes)).astype(np.float32)
    chances, found = softmax(logits.astype(float), axis=2), of(logits)
    whole, own = entr(chances.mean(1)).sum(1), entr(chances).sum(2).mean(1)
    assert found.aleatoric == pytest.approx(own, abs=2e-6)
    assert found.epistemic == pytest.approx(whole - own, abs=2e-6)
    pieces = [of(piece) for piece in np.split(logits, [1, 2, 3, 10, 43, 999])]
    assert np.array_equal(np.hstack(pieces), found)


def test_a_slight_disagreement_keeps_its_digits():
    logits = np.array([[[lead, 0], [lead + 2, 0]] for lead in (12, 16, 20)], float)
    others = softmax(logits, axis=2)[:, :, 1]
    exact = entr(others.mean(1)) - entr(others).mean(1)
    assert of(logits).epistemic == pytest.approx(exact, rel=1e-3, abs=0)
