"""The loss for rows whose labels belong to their bags. It trains any architecture."""

from dataclasses import dataclass
from typing import Generic, Self

import torch
from torch import Tensor

from tocsin.learning.architecture import Architecture
from tocsin.learning.coarse.bags import Floats, Indices, Mask
from tocsin.learning.loop import Draw, Net


@dataclass(frozen=True)
class Targets:
    """How much each row is to count as one thing or the other. Both are [rows], from 0 to 1.

    Attributes:
        labelled: As what its bag's label says.
        benign: As benign, though its bag is an attack bag.
    """

    labelled: Floats
    benign: Floats

    def of(self, rows: Mask | Indices) -> Self:
        return type(self)(self.labelled[rows], self.benign[rows])


@dataclass(frozen=True)
class FromBags(Generic[Net]):
    """Each member's cross-entropy, with every row weighted by its score.

    Attributes:
        is_benign: [classes].
        categories: [rows], the class on each row's bag.
        labelled: [rows], as in `Targets`; so is `benign`.
        rate: How far a draw moves `labelled` towards the net's prediction, in attack bags.
    """

    architecture: Architecture[Net]
    is_benign: Tensor
    categories: Tensor
    labelled: Tensor
    benign: Tensor
    rate: float = 0

    def __call__(self, net: Net, draw: Draw) -> Tensor:
        logits = self.architecture.logits(net, draw.seen)
        rows, device = draw.rows, logits.device
        # [members, classes, rows], as a softmax over a short last axis is slow.
        log_chances = logits.permute(1, 2, 0).contiguous().log_softmax(1)
        categories, labelled = self.categories[rows], self.labelled[rows]
        wanted = categories.to(device).expand(len(log_chances), 1, -1)
        as_labelled = log_chances.gather(1, wanted).mean((0, 1))
        as_benign = log_chances[:, self.is_benign.to(device)].logsumexp(1).mean(0)
        if self.rate:
            moved = labelled.lerp(as_labelled.detach().exp().cpu(), self.rate)
            self.labelled[rows] = torch.where(self.is_benign[categories], labelled, moved)
        return -(labelled.to(device) * as_labelled + self.benign[rows].to(device) * as_benign)
