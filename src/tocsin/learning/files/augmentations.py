"""What becomes of a plot when a file's bytes are moved about, as they are between its versions."""

import torch
from torch import Tensor

from tocsin.learning.loop import Inputs
from tocsin.records.files import PLOT, PLOT_SIDE

_PARTS = 4
_GROWTH = 0.2  # the deviation of the logarithm of a part's new length
_APPENDED_CHANCE, _MOST_APPENDED = 0.2, 0.15
_GRAIN = 8


def resize_parts(inputs: Inputs) -> Inputs:
    """Sections grow and shrink, which moves all that follows them."""
    plots = inputs[PLOT]
    paces = (_GROWTH * torch.randn(len(plots), _PARTS)).exp()
    places = paces.repeat_interleave(PLOT_SIDE // _PARTS, 1).cumsum(1)
    places = places - places[:, :1]
    return inputs | {PLOT: _rows_at(plots, places / places[:, -1:] * (PLOT_SIDE - 1))}


def insert_bytes(inputs: Inputs) -> Inputs:
    """Less than a row is inserted somewhere after the header, so later rows shift sideways."""
    plots, steps = inputs[PLOT], torch.arange(PLOT_SIDE)
    row, shift = torch.randint(1, PLOT_SIDE, (2, len(plots), 1, 1))
    columns = (steps - shift * (steps[:, None] >= row)) % PLOT_SIDE
    return inputs | {PLOT: plots.gather(2, columns)}


def append_bytes(inputs: Inputs) -> Inputs:
    """Some files gain a tail of zeros or of random bytes."""
    plots = inputs[PLOT]
    chance, share, kind = torch.rand(3, len(plots), 1)
    places = torch.arange(PLOT_SIDE) * (1 + _MOST_APPENDED * share * (chance < _APPENDED_CHANCE))
    tails = torch.randint_like(plots, 128 - _GRAIN, 128 + _GRAIN) * (kind < 0.5)[..., None]
    is_tail = (places >= PLOT_SIDE)[..., None]
    return inputs | {PLOT: torch.where(is_tail, tails, _rows_at(plots, places))}


FOR_BYTES = (resize_parts, insert_bytes, append_bytes)


def _rows_at(plots: Tensor, places: Tensor) -> Tensor:
    rows = places.round().long().clamp(max=PLOT_SIDE - 1)
    return plots.gather(1, rows[..., None].expand_as(plots))
