import pytest
import torch

from tests.learning.tables import FEATURES
from tocsin.features.tabular import TableEncoder
from tocsin.learning.augmentations import HideFields, HideGroups, SwapFields
from tocsin.learning.loop import repeatable

ROWS = torch.arange(1, 4001)[:, None]
INPUTS = {"numbers": ROWS.float().repeat(1, 5), "categories": ROWS}


def damaged(augmentation):
    """[rows, fields], with 0 for a missing value."""
    with repeatable(0):
        inputs = augmentation(INPUTS)
    return torch.cat([inputs["numbers"].nan_to_num(0), inputs["categories"]], 1)


def test_only_optional_groups_are_hidden_and_each_as_a_whole():
    is_hidden = damaged(HideGroups(TableEncoder.unfitted(FEATURES))) == 0
    assert is_hidden[:, 3].equal(is_hidden[:, 4])
    assert is_hidden.float().mean(0).tolist() == pytest.approx([0, 0, 0, 0.25, 0.25, 0], rel=0.1)


def test_fields_are_hidden_at_the_stated_share():
    shares = (damaged(HideFields(0.2)) == 0).float().mean(0)
    assert shares.tolist() == pytest.approx([0.2] * 6, rel=0.1)


def test_swapped_fields_come_from_another_row():
    fields = damaged(SwapFields(0.2))
    is_swapped = fields != ROWS
    assert fields[is_swapped].equal(ROWS.roll(1).expand_as(fields)[is_swapped].float())
    assert is_swapped.float().mean(0).tolist() == pytest.approx([0.2] * 6, rel=0.1)
