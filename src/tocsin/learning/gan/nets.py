"""A generator and a critic of binned table rows, both told each row's class.

Rows are `Inputs`: `bins` is one-hot [rows, bins, columns], and all zero for a missing value;
`classes` is [rows]. Columns come last, as a softmax over a short last axis is slow.
"""

import torch
from torch import Tensor, nn

from tocsin.learning.gan.bins import BINS
from tocsin.learning.loop import Draw, Inputs

_WIDTH = 96
_NOISE = 16
_LEAST_REDRAWN = 0.3
_NEVER = -1e4
_RESTORING_WEIGHT = 2


def one_hot(rows: Inputs) -> Inputs:
    """Rows as the nets read them, from `bins` that are numbered, [rows, columns]."""
    return rows | {"bins": (rows["bins"][:, None] == torch.arange(BINS)[:, None]).float()}


class RowGenerator(nn.Module):
    """Redraws some or all of a real row's columns, given the others, the class and noise.

    A handful of rows cannot teach a net what a whole row looks like. But all the classes can teach
    how columns go together, and the columns that are kept hold the new row near its model.
    """

    # [bins, columns]: added to the logits, so that an empty bin is never chosen.
    log_shares: Tensor

    def __init__(self, counts: Tensor, classes: int) -> None:
        """`counts` is [bins, columns], the weight of the real rows in each bin."""
        super().__init__()
        self.register_buffer("log_shares", (counts / counts.sum(0)).log().nan_to_num(neginf=_NEVER))
        self.kept = nn.Linear(counts.numel(), _WIDTH)
        self.noise = nn.Linear(_NOISE, _WIDTH, bias=False)
        self.classes = nn.Embedding(classes, _WIDTH)
        self.layers = nn.Sequential(
            nn.LeakyReLU(0.2),
            nn.Linear(_WIDTH, _WIDTH),
            nn.LeakyReLU(0.2),
            nn.Linear(_WIDTH, counts.numel()),
        )

    def forward(self, real: Inputs) -> Inputs:
        """Fake rows, with `redrawn` [rows, 1, columns] and the `log_chances` of each bin."""
        bins, classes = real["bins"], real["classes"]
        rows, _, columns = bins.shape
        share = torch.empty(rows, 1, 1).uniform_(_LEAST_REDRAWN, 1)
        redrawn = (torch.rand(rows, 1, columns) < share).to(bins) * bins.sum(1, keepdim=True)
        kept = bins * (1 - redrawn)
        noise = torch.randn(rows, _NOISE).to(bins)
        hidden = self.kept(kept.flatten(1)) + self.noise(noise) + self.classes(classes)
        log_chances = (self.layers(hidden).view_as(bins) + self.log_shares).log_softmax(1)
        fake = kept + redrawn * _chosen(log_chances.exp())
        return {"bins": fake, "classes": classes, "redrawn": redrawn, "log_chances": log_chances}


class RowCritic(nn.Module):
    """Reads a row along a direction of its class's own (Miyato and Koyama, 2018)."""

    def __init__(self, inputs: int, classes: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(inputs, _WIDTH),
            nn.LeakyReLU(0.2),
            nn.Linear(_WIDTH, _WIDTH),
            nn.LeakyReLU(0.2),
        )
        self.shared = nn.Parameter(torch.randn(_WIDTH) / _WIDTH**0.5)
        self.own = nn.Parameter(torch.zeros(classes, _WIDTH))

    def forward(self, rows: Inputs) -> Tensor:
        hidden: Tensor = self.layers(rows["bins"].flatten(1))
        return (hidden * (self.shared + self.own[rows["classes"]])).sum(1)


def restoring_loss(draw: Draw, fake: Inputs) -> Tensor:
    """The cross-entropy of the real bins among those redrawn. It keeps every mode alive."""
    surprise = -(fake["log_chances"] * draw.seen["bins"]).sum(1, keepdim=True)
    return _RESTORING_WEIGHT * (surprise * fake["redrawn"]).mean((1, 2))


def _chosen(chances: Tensor) -> Tensor:
    """One bin for each column, drawn by its chance, with the gradient of the chances.

    The critic must see whole choices, or it would know a fake by its fractions.
    """
    fixed = chances.detach()
    bounds = fixed.cumsum(1)
    lots = (1 - torch.rand(len(fixed), 1, fixed.shape[2])).to(fixed) * bounds[:, -1:]
    places = (bounds < lots).sum(1, keepdim=True)
    return torch.zeros_like(fixed).scatter_(1, places, 1) + (chances - fixed)
