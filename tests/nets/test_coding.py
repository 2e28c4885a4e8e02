import math

import polars as pl
import pytest
import torch

from tocsin.features.feature import Feature
from tocsin.features.tabular import TableEncoder
from tocsin.learning import knots
from tocsin.nets.coding import Coding

NUMBER, CATEGORY = Feature("x", "x"), Feature("x", "x", is_category=True)


def code(feature, training, values, *, slots=3):
    encoder = TableEncoder.fit(pl.DataFrame({"x": training}), [feature])
    coding = Coding(knots.coding_shape(encoder, pieces=4, slots=slots, is_plain=False))
    knots.lay_out(coding, encoder)
    inputs = encoder.encode(pl.DataFrame({"x": values}))
    return coding(**{name: torch.tensor(rows) for name, rows in inputs.items()})


def test_a_position_is_the_share_of_the_log_range_plus_half_the_rank():
    position = code(NUMBER, [1, 10, 10, 10_000], [1, 10, 10_000, 10**9]).position[0]
    steps = [1 / 4 + (0.5 - 0.125) / 2, 3 / 4 + (0.875 - 0.5) / 2, 0]
    assert position.diff().tolist() == pytest.approx(steps, abs=0.01)


def test_positions_rise_with_negative_values_too():
    position = code(NUMBER, [-900, -5, 0, 5, 900], [-800, -6, -1, 0, 1, 6, 800]).position[0]
    assert (position.diff() > 0).all()


def test_excess_counts_e_folds_of_the_range_beyond_either_end():
    far = 1000 * (math.e**2 - 1)
    excess = code(NUMBER, [0, 1000], [0.0, 1000.0, 1000 + far, -far]).excess
    assert excess.tolist() == pytest.approx([0, 0, 0.4**2, 0.4**2], rel=0.03)


def test_infinity_is_no_excess_once_training_has_seen_it():
    assert code(NUMBER, [1.0, 9.0, math.inf], [math.inf]).excess.tolist() == [0]
    assert code(NUMBER, [1.0, 9.0], [math.inf]).excess > 100


def test_rare_and_unseen_values_share_the_last_slot_but_not_their_rarity():
    coded = code(CATEGORY, list("aaaaabbbbc"), list("abcz"))
    one_hot = coded.signals[:3].T + torch.tensor([0.5, 0.4, 0.1])
    torch.testing.assert_close(one_hot, torch.eye(3)[[0, 1, 2, 2]])
    rarity = [0.03 * math.log(1.001 / (share + 0.001)) for share in (0.5, 0.4, 0.1, 0)]
    assert coded.excess.tolist() == pytest.approx(rarity)


@pytest.mark.parametrize("feature", [NUMBER, CATEGORY])
def test_a_missing_value_is_flagged_and_otherwise_zero(feature):
    coded = code(feature, [5, 7, 90], [None, 0])
    assert coded.known.tolist() == [[0, 1]]
    assert coded.signals[-1].tolist() == [-1, 0]
    assert not torch.cat([coded.signals[:-1, 0], coded.position[:, 0], coded.excess[:1]]).any()
    assert coded.excess[1] > 0
