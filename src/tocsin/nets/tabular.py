"""The scorer of table rows."""

import torch
from torch import Tensor, nn

from tocsin.nets.scorer import Scores


class TableNet(nn.Module):
    """A 128-64 net over standardised logarithms, with a distance to prototypes beside it."""

    centre: Tensor
    spread: Tensor
    prototypes: Tensor

    def __init__(self, numbers: int, categories: int, benign: list[bool]) -> None:
        super().__init__()
        self.benign = benign
        width = numbers + 31 * categories
        self.register_buffer("centre", torch.zeros(numbers))
        self.register_buffer("spread", torch.ones(numbers))
        self.register_buffer("prototypes", torch.zeros(64, width))
        self.body = nn.Sequential(nn.Linear(width, 128), nn.ReLU(), nn.Linear(128, 64), nn.ReLU())
        self.head = nn.Linear(64, max(len(benign), 1))

    def code(self, numbers: Tensor, categories: Tensor) -> tuple[Tensor, Tensor]:
        known = ~numbers.isnan()
        values = torch.where(known, numbers, 0).clamp(-1e30, 1e30)
        values = (values.sign() * (values.abs() + 1).log() - self.centre) / self.spread
        slots = (categories[:, :, None] % 31 == torch.arange(31)).flatten(1).float()
        filled = (categories[:, :, None] + torch.zeros(31, dtype=torch.int64) > 0).flatten(1)
        mask = torch.cat([known, filled], 1).float()
        return torch.cat([values, slots], 1) * mask, mask

    def forward(self, numbers: Tensor, categories: Tensor) -> Scores:
        code, mask = self.code(numbers, categories)
        embedding = self.body(code)
        logits = self.head(embedding)
        squares = mask @ self.prototypes.T.square() - 2 * code @ self.prototypes.T
        anomaly = (squares.amin(1) + code.square().sum(1)).clamp(min=0).add(1).log()
        usual = [k for k, is_benign in enumerate(self.benign) if is_benign]
        threats = [k for k, is_benign in enumerate(self.benign) if not is_benign]
        if not threats:
            score = anomaly + 0 * logits[:, 0]
        elif usual:
            score = logits[:, threats].logsumexp(1) - logits[:, usual].logsumexp(1)
        else:
            score = logits.amax(1) - logits.mean(1)
        return Scores(logits[:, None], anomaly, embedding, score)
