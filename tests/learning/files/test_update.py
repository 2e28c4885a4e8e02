import numpy as np
import torch

from tocsin.features.files.contrasts import HIGH, LOW, MEDIAN, OWN, contrasts, merged_contrasts
from tocsin.learning.files import exemplars, weighing
from tocsin.learning.loop import repeatable
from tocsin.nets.files.exemplars import Views
from tocsin.nets.files.net import Opinions


def laid_out(values):
    views = Views([20, 3])
    exemplars.lay_out(views, values)
    return views


def old_and_new():
    """Only the new files have the second view."""
    with repeatable(0):
        old, new = torch.randn(60, 23), 5 + torch.randn(40, 23)
    old[:, 20:] = torch.nan
    return old, new


def test_places_are_recalled_exactly():
    values = torch.cat(old_and_new())
    places = (views := laid_out(values))(values)
    known = exemplars.fit_exemplars(places, torch.ones(100, 1), torch.ones(100))
    assert torch.equal(known.recalled(views.weights), places)


def test_views_take_in_new_files_and_move_no_old_one():
    old, new = old_and_new()
    before, both = (views := laid_out(old))(old), laid_out(torch.cat([old, new]))
    assert exemplars.fill_in(views, new).tolist() == [False, True]
    wider = exemplars.widened(views, new)
    assert torch.equal(wider(old), before)
    torch.testing.assert_close(wider(new)[:, 1], both(new)[:, 1])
    for name in ("centres", "ramp_slopes", "ramp_starts", "seen"):
        torch.testing.assert_close(getattr(wider, name), getattr(both, name))
    assert views.remoteness(new, views(new)).min() == 1
    assert wider.remoteness(new, wider(new)).max() == 0


def test_a_new_class_borrows_the_logit_that_it_excites():
    classes = torch.arange(300) % 4
    logits = 5 * torch.tensor([[1.0, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0]])[classes, None]
    opinions = Opinions(logits, torch.zeros(300, 4), torch.zeros(300))
    matrix, constants = weighing.extension(opinions, classes, torch.tensor([1.0, 1.0]))
    extended = logits[:, 0] @ matrix + constants
    assert torch.equal(extended[:, :3], logits[:, 0])
    assert torch.equal(extended.argmax(1), classes)


def test_contrasts_mix_old_quantiles_with_new_files():
    classes = np.repeat([0, 1], [30, 9])
    measures = np.r_[np.repeat([1, 2, 3], 10), [50] * 9].astype(np.float32)[:, None]
    earlier = contrasts(measures, classes, (True, False))
    new = np.float32([9] * 10 + [70] * 5)[:, None]
    merged = merged_contrasts(
        earlier, np.array([30, 9]), new, np.repeat([0, 2], [10, 5]), (True, False, False)
    )[..., 0]
    assert merged[:, OWN].tolist() == [2, 50, 70]
    assert merged[:, [LOW, MEDIAN, HIGH]].tolist() == [[1, 3, 9]] * 3
