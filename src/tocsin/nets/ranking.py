"""A small net over what several sources say of one host in one hour."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

_WIDTH = 16


class RankingNet(nn.Module):
    """A correction to the fixed ranking, in log-odds. It starts as none, and decays towards none.

    All sources go through one encoder, whose outputs are pooled over those that are there (Zaheer
    et al., "Deep Sets", 2017). Each source and behaviour adds a few weights of its own.

    Args:
        owners: The source of each known behaviour.
    """

    owners: Tensor

    def __init__(self, sources: int, numbers: int, owners: Sequence[int]) -> None:
        super().__init__()
        self.register_buffer("owners", torch.tensor([*owners, sources]))
        self.encoder = nn.Linear(2 * numbers, _WIDTH)
        self.accents = nn.Parameter(torch.zeros(sources + 1, _WIDTH))
        self.shared = nn.Parameter(torch.zeros(numbers))
        self.own = nn.Parameter(torch.zeros(sources + 1, numbers))
        self.behaviours = nn.Parameter(torch.zeros(len(owners) + 1))
        self.head = nn.Sequential(nn.Linear(2 * _WIDTH, _WIDTH), nn.ReLU())
        self.out = nn.Parameter(torch.zeros(_WIDTH))

    def forward(self, evidence: Tensor, known: Tensor, behaviours: Tensor) -> tuple[Tensor]:
        """[rows], from [rows, sources, numbers] with their mask, and [rows, behaviours]."""
        evidence, is_there = evidence * known, known[:, :, :1]
        hidden = (self.encoder(torch.cat([evidence, known], 2)) + self.accents).relu() * is_there
        mean = hidden.sum(1) / is_there.sum(1).clamp(min=1)
        together = self.head(torch.cat([mean, hidden.amax(1)], 1)) * self.out
        apart = (evidence * (self.shared + self.own)).sum(2)
        named = behaviours * is_there[:, :, 0].index_select(1, self.owners) * self.behaviours
        return (together.sum(1) + apart.sum(1) + named.sum(1),)
