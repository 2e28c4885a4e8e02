"""A filter over hashed tokens: a mean embedding for each channel, and small heads over those."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from tocsin.nets.scorer import Scores, rank_by, root

_WINDOW = 32
# Added to the count under each mean, so that a token or two cannot speak for a whole channel.
_SILENT_TOKENS = 3
# Means of many small embeddings are scaled to suit the heads' first weights.
_SCALE = 7


@dataclass(frozen=True)
class MailShape:
    """All that it takes to build a `MailNet`.

    Attributes:
        benign: For each class, whether it is benign.
        widths: The columns of each channel, in multiples of 32. The first is the text's.
        gains: How loudly each channel starts out.
        stretch: The text is also pooled in stretches of this many columns.
    """

    benign: tuple[bool, ...]
    buckets: int
    tricks: int
    widths: tuple[int, ...]
    gains: tuple[float, ...]
    stretch: int = 64
    dimensions: int = 8
    members: int = 4
    member_width: int = 16


class MailNet(nn.Module):
    """Embeddings start at zero, so a token that training never saw says nothing.

    Padding cannot take away the most telling stretch of the text, nor a trick, which can only
    count towards a threat. The anomaly is the embedding's distance from the usual messages'.
    """

    # [width] each: the usual messages' embeddings.
    usual_mean: Tensor
    usual_spread: Tensor
    # [windows, pools]: which windows of columns make each channel, and then each stretch.
    pools: Tensor
    gains: Tensor
    is_threat: Tensor

    def __init__(self, shape: MailShape) -> None:
        super().__init__()
        self.shape = shape
        classes, width = len(shape.benign), (len(shape.widths) + 1) * shape.dimensions
        self.tokens = nn.Embedding(shape.buckets, shape.dimensions, padding_idx=0)
        nn.init.zeros_(self.tokens.weight)
        self.direct = nn.Linear(width, shape.members * classes)
        self.hidden = nn.Linear(width, shape.members * shape.member_width)
        self.heads = nn.ModuleList(
            nn.Linear(shape.member_width, classes, bias=False) for _ in range(shape.members)
        )
        self.tricks = nn.Linear(shape.tricks, classes, bias=False)
        self.register_buffer("usual_mean", torch.zeros(width))
        self.register_buffer("usual_spread", torch.ones(width))

        windows = torch.tensor(shape.widths) // _WINDOW
        channels = torch.eye(len(windows)).repeat_interleave(windows, 1)
        starts = torch.arange(0, shape.widths[0], shape.stretch)[:, None]
        columns = torch.arange(channels.shape[1]) * _WINDOW
        stretches = (starts <= columns) & (columns < starts + shape.stretch)
        gains = torch.tensor([*shape.gains, *[shape.gains[0]] * len(starts)]) * _SCALE
        self.register_buffer("pools", torch.cat([channels, stretches]), persistent=False)
        self.register_buffer("gains", gains[:, None], persistent=False)
        self.register_buffer("is_threat", 1 - torch.tensor(shape.benign).float(), persistent=False)

    def forward(
        self,
        tokens: Tensor,
        tricks: Tensor,
        hints: Tensor | None = None,
        hinted: Tensor | None = None,
    ) -> Scores:
        """Scores rows.

        Args:
            tokens: [rows, columns] of buckets; 0 for none, and negative for an unknown token.
            tricks: [rows, tricks] of 0 and 1.
            hints: [rows, columns], how much of a further token lies in each. Tokens themselves
                have no gradient, so an audit takes the gradient of these at zero.
            hinted: [rows, any], the buckets whose mean that further token is.
        """
        embedding = self.embed(tokens, hints, hinted)
        logits = self.classify(embedding, tricks)
        apart = (embedding - self.usual_mean) / self.usual_spread
        anomaly = root((apart * apart).mean(1))
        shape = self.shape
        score = rank_by(logits, anomaly, shape.benign, members=shape.members, anomaly_weight=0)
        return Scores(logits, anomaly, embedding, score)

    def embed(
        self, tokens: Tensor, hints: Tensor | None = None, hinted: Tensor | None = None
    ) -> Tensor:
        """[rows, width]: each channel's mean, and the greatest of the stretches' means."""
        windows, channels = self.pools.shape[1], len(self.shape.widths)
        vectors = self.tokens(tokens.clamp(min=0))
        # As products, which ONNX Runtime does several times faster than sums over a middle axis.
        adding = torch.eye(self.shape.dimensions, device=tokens.device).repeat(_WINDOW, 1)
        sums = vectors.reshape(-1, windows, _WINDOW * self.shape.dimensions) @ adding
        counts = tokens.float().abs().clamp(max=1).reshape(-1, windows, _WINDOW).sum(2, True)
        if hints is not None:
            more = hints.reshape(-1, windows, _WINDOW).sum(2, True)
            sums, counts = sums + more * self.tokens(hinted).mean(1, True), counts + more
        means = self.pools @ sums * self.gains / (self.pools @ counts + _SILENT_TOKENS)
        return torch.cat([means[:, :channels].flatten(1), means[:, channels:].amax(1).relu()], 1)

    def classify(self, embedding: Tensor, tricks: Tensor) -> Tensor:
        """[rows, members, classes]."""
        hidden = self.hidden(embedding).relu().split(self.shape.member_width, 1)
        own = [head(units) for head, units in zip(self.heads, hidden, strict=True)]
        logits: Tensor = self.direct(embedding) + torch.cat(own, 1)
        warnings: Tensor = self.tricks(tricks).relu() * self.is_threat
        return logits.reshape(-1, self.shape.members, len(self.shape.benign)) + warnings[:, None]
