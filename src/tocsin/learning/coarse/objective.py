"""The loss for rows whose labels belong to their bags. It trains any architecture."""

from dataclasses import dataclass
from typing import Generic

import torch
from torch import Tensor

from tocsin.learning.architecture import Architecture
from tocsin.learning.loop import Draw, Net


@dataclass(frozen=True)
class FromBags(Generic[Net]):
    """Each member's cross-entropy, with every row weighted by its scores.

    Attributes:
        is_benign: [classes].
        categories: [rows], the class on each row's bag.
        attack: [rows], how much each counts as that class, if it is a threat.
        benign: [rows], how much as benign: of that class if it is benign, or else of any.
        rate: How far each draw of a row moves `attack` towards the net's prediction.
    """

    architecture: Architecture[Net]
    is_benign: Tensor
    categories: Tensor
    attack: Tensor
    benign: Tensor
    rate: float = 0

    def __call__(self, net: Net, draw: Draw) -> Tensor:
        logits = self.architecture.logits(net, draw.seen)
        rows, device = draw.rows, logits.device
        # [members, classes, rows], as a softmax over a short last axis is slow.
        log_chances = logits.permute(1, 2, 0).contiguous().log_softmax(1)
        categories, attack = self.categories[rows], self.attack[rows]
        is_marked = ~self.is_benign[categories]
        wanted = categories.to(device).expand(len(log_chances), 1, -1)
        as_labelled = log_chances.gather(1, wanted).mean((0, 1))
        as_any_benign = log_chances[:, self.is_benign.to(device)].logsumexp(1).mean(0)
        as_benign = torch.where(is_marked.to(device), as_any_benign, as_labelled)
        if self.rate:
            self.attack[rows] = attack.lerp(as_labelled.detach().exp().cpu(), self.rate) * is_marked
        return -(attack.to(device) * as_labelled + self.benign[rows].to(device) * as_benign)
