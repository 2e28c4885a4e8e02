"""The trained parts of the nets for files. Each gives its last hidden layer, and has a `head`."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from tocsin.nets.files.exemplars import AXES
from tocsin.records.files import HEAD_BYTES, PLOT_SIDE

# About the mean and the deviation of executables' pixels.
_GREY, _CONTRAST = 100, 50
# Convolutions run twice as fast on whole blocks of channels, so filters of zeros fill them up.
_CHANNEL_BLOCK = 16


class Classifier(nn.Module):
    head: nn.Linear

    def dropped(self, values: Tensor, share: float) -> Tensor:
        """Dropout, drawn on the CPU like all of training's random numbers."""
        if not self.training:
            return values
        return values * (torch.rand(values.shape) >= share).to(values.device) / (1 - share)


class ReferenceCnn(Classifier):
    """The usual net for Malimg, with one channel, and ReLU on its layer of 50."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.first, self.second = nn.Conv2d(1, 30, 3), nn.Conv2d(30, 15, 3)
        self.wide, self.narrow = nn.Linear(15 * 14 * 14, 128), nn.Linear(128, 50)
        self.head = nn.Linear(50, classes)

    def forward(self, plot: Tensor) -> Tensor:
        maps = self.dropped(_convolved(plot, [self.first, self.second]), 0.25)
        return torch.relu(self.narrow(self.dropped(self.wide(maps).relu(), 0.5)))


class ByteCnn(Classifier):
    """A file's first 256 bytes as a picture of 16 by 16."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.first, self.second = nn.Conv2d(1, 32, 3), nn.Conv2d(32, 64, 3)
        self.dense, self.head = nn.Linear(64 * 2 * 2, 128), nn.Linear(128, classes)

    def forward(self, head: Tensor) -> Tensor:
        return torch.relu(self.dense(_convolved(head, [self.first, self.second])))


class ByteMlp(Classifier):
    """Layers of 128 and 64 over a file's first 256 bytes."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.wide, self.narrow = nn.Linear(HEAD_BYTES, 128), nn.Linear(128, 64)
        self.head = nn.Linear(64, classes)

    def forward(self, head: Tensor) -> Tensor:
        return torch.relu(self.narrow(self.wide(_standard(head).flatten(1)).relu()))


class FusedCnn(Classifier):
    """Convolutions that pool whole rows, so that shifts matter little, joined to the views."""

    def __init__(self, classes: int, views: int) -> None:
        super().__init__()
        self.patches = nn.Conv2d(2, 16, 4, stride=(2, 4), padding=(1, 0))
        self.rows = nn.Conv1d(16, 48, 3, stride=2, padding=1)
        self.from_plot, self.from_views = nn.Linear(4 * 48, 96), nn.Linear(views * AXES, 96)
        self.head = nn.Linear(96, classes)

    def forward(self, plot: Tensor, places: Tensor) -> Tensor:
        pixels = _standard(plot)
        # Faint grain tells as much as bold patterns do.
        grain = (4 * (pixels - pixels.sum(2, keepdim=True) / PLOT_SIDE)).tanh()
        patches = self.patches(torch.stack([pixels, grain], 3).permute(0, 3, 1, 2)).relu()
        rows = self.rows(4 * patches.mean(3)).relu()
        pooled = torch.cat([rows.mean(2), rows.amax(2), rows[..., 0], rows[..., -1]], 1)
        points = places[..., :AXES] * self.dropped(torch.ones_like(places[..., :1]), 0.3)
        joined = self.from_plot(self.dropped(pooled, 0.1)) + self.from_views(points.flatten(1))
        return self.dropped(joined.relu(), 0.2)


def _standard(picture: Tensor) -> Tensor:
    return (picture.float() - _GREY) / _CONTRAST


def _convolved(picture: Tensor, convolutions: Sequence[nn.Conv2d]) -> Tensor:
    # With channels last in memory, PyTorch pools several times faster.
    maps, before = _standard(picture)[..., None].permute(0, 3, 1, 2), 1
    for layer in convolutions:
        assert layer.bias is not None
        after = -(-layer.out_channels // _CHANNEL_BLOCK) * _CHANNEL_BLOCK
        spare = after - layer.out_channels
        weight = _with_zeros(_with_zeros(layer.weight, 1, before - layer.in_channels), 0, spare)
        maps = nn.functional.conv2d(maps, weight, _with_zeros(layer.bias, 0, spare))
        maps, before = nn.functional.max_pool2d(maps, 2).relu(), after
    return maps[:, : convolutions[-1].out_channels].flatten(1)


def _with_zeros(values: Tensor, axis: int, count: int) -> Tensor:
    if not count:
        return values
    return torch.cat([values, *[torch.zeros_like(values.narrow(axis, 0, 1))] * count], axis)
