"""The convolutional net of Wang, Zhu, Zeng, Ye and Sheng (ICOIN 2017) over a flow's first bytes."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from tocsin.nets.scorer import Scores, rank_by, root
from tocsin.records.reading import PAYLOAD_BYTES

_SIDE = math.isqrt(PAYLOAD_BYTES)
_KERNEL = 5
_DROPOUT = 0.5


@dataclass(frozen=True)
class PayloadShape:
    """All that it takes to build a `PayloadNet`.

    Attributes:
        benign: For each class, whether it is benign.
        maps: Of the two convolutions.
        width: Units of the dense layer.
    """

    benign: tuple[bool, ...]
    maps: tuple[int, int] = (32, 64)
    width: int = 1024


class PayloadNet(nn.Module):
    """Their classifier. The anomaly is ours: the dense layer's distance from the usual rows'."""

    # [width] and [width, width]: they give the usual rows' embeddings mean 0 and covariance 1.
    usual_mean: Tensor
    usual_whitening: Tensor

    def __init__(self, shape: PayloadShape) -> None:
        super().__init__()
        self.shape = shape
        first, second = shape.maps
        self.convolutions = nn.ModuleList(
            nn.Conv2d(before, after, _KERNEL, padding=_KERNEL // 2)
            for before, after in ((1, first), (first, second))
        )
        self.dense = nn.Linear(second * (_SIDE // 4) ** 2, shape.width)
        self.head = nn.Linear(shape.width, len(shape.benign))
        self.register_buffer("usual_mean", torch.zeros(shape.width))
        self.register_buffer("usual_whitening", torch.eye(shape.width))

    def forward(self, payload: Tensor) -> Scores:
        """Scores rows.

        Args:
            payload: [rows, 784], from 0 to 255. As floats, they have a gradient.
        """
        embedding = self.embed(payload)
        logits = self.classify(embedding)
        whitened = (embedding - self.usual_mean) @ self.usual_whitening
        anomaly = root((whitened * whitened).mean(1))
        score = rank_by(logits, anomaly, self.shape.benign, members=1, anomaly_weight=0)
        return Scores(logits, anomaly, embedding, score)

    def embed(self, payload: Tensor) -> Tensor:
        """[rows, width]."""
        # With channels last in memory, PyTorch pools several times faster.
        maps = (payload.float() / 255).reshape(-1, _SIDE, _SIDE, 1).permute(0, 3, 1, 2)
        for convolution in self.convolutions:
            maps = nn.functional.max_pool2d(convolution(maps), 2).relu()
        embedding: Tensor = self.dense(maps.flatten(1)).relu()
        return embedding

    def classify(self, embedding: Tensor) -> Tensor:
        """[rows, 1, classes]."""
        if self.training:  # drawn on the CPU, like all of training's random numbers
            is_kept = torch.rand(embedding.shape) >= _DROPOUT
            embedding = embedding * is_kept.to(embedding.device) / (1 - _DROPOUT)
        logits: Tensor = self.head(embedding)
        return logits[:, None]
