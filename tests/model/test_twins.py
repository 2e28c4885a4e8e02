import numpy as np
import pytest

from tocsin.model.twins import Twin, as_if_unseen

FOLD = np.arange(1000) % 5
UNSEEN = np.random.default_rng(0).exponential(size=1000).astype(np.float32)


def scored(fold, unseen=UNSEEN):
    """By a net that scores what it learned too low, and has an offset of its own."""
    return np.where(fold == FOLD, unseen, unseen / 2) + 3 * fold


def twins(*folds, unseen=UNSEEN):
    return [Twin(fold == FOLD, scored(fold, unseen)) for fold in folds]


def test_twins_give_the_scores_that_the_stored_net_would_give_to_new_rows():
    scores, is_tried = as_if_unseen(scored(0), FOLD == 0, twins(1, 2, 3, 4), 0.01)
    assert is_tried.all()
    assert np.isclose(scores, UNSEEN, atol=1e-5)[UNSEEN > 2].all()


@pytest.mark.parametrize("folds", [(), (2,), (1, 3)])
def test_rows_that_every_net_learned_are_not_tried(folds):
    _, is_tried = as_if_unseen(scored(0), FOLD == 0, twins(*folds), 0.01)
    assert (is_tried == np.isin(FOLD, (0, *folds))).all()


def test_copies_of_a_learned_row_still_tie():
    stored, others = scored(0), twins(1, 2, 3, 4)
    stored[:50] = 1.25
    for place, twin in enumerate(others):
        twin.scores[:50] = 20 - place
    assert (as_if_unseen(stored, FOLD == 0, others, 0.01)[0][:50] == 1.25).all()
