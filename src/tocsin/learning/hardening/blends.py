"""Mixtures of a threat and two other rows, which stand for records that training never saw."""

from typing import NamedTuple

import torch
from torch import nn

from tocsin.attacks.tables import TableChanges
from tocsin.learning.architecture import Usual
from tocsin.learning.loop import Inputs, in_parts, take

_TRIED = 30_000
# In log-odds from the threshold. Further out, a row is not about to change sides.
_NEAR = 6.0
# Columns that no intruder can change. A blend that differs in fewer may be its threat's disguise.
_LEAST_DIFFERENT = 3


class Blends(NamedTuple):
    """Those on which a net only just alerts, and those on which it only just does not."""

    caught: Inputs
    missed: Inputs


def blends_near(
    threshold: float, net: nn.Module, threats: Usual, others: Usual, changes: TableChanges
) -> Blends:
    def drawn(rows: Usual) -> Inputs:
        return take(rows.inputs, rows.chances.multinomial(_TRIED, replacement=True))

    blends = own = drawn(threats)
    for _ in range(2):
        other, kept = drawn(others), torch.rand(_TRIED, 1)
        blends = {n: t.where(torch.rand(t.shape) < kept, other[n]) for n, t in blends.items()}
    over = in_parts(blends, lambda part: net(**part).score) - threshold
    differs = torch.cat(
        [blends[name].nan_to_num() != own[name].nan_to_num() for name in ("numbers", "categories")],
        1,
    )
    is_fixed = torch.tensor([rule.change == "fixed" for rule in changes.rules])
    is_apart = differs[:, is_fixed].sum(1) >= _LEAST_DIFFERENT
    sides = over > 0, (over <= 0) & is_apart
    return Blends(*(take(blends, (side & (over.abs() < _NEAR)).nonzero()[:, 0]) for side in sides))
