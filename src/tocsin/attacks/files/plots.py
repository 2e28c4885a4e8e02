"""The byte plot of pieces laid end to end, estimated from the plots of the pieces.

A plot has averaged its bytes away, so this cannot be exact. Each row's tone lands where it should.
Its grain is kept, and made as strong as it would be at the new number of bytes to a pixel.
"""

from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor

from tocsin.records.files import PLOT_SIDE

# The plotter's triangles overlap, so this much of a row's grain is also in the next.
_SHARED_GRAIN = 0.25
_BRIGHTEST = 255


class Canvas(NamedTuple):
    """[files] each, in bytes: the length of a row, and of all the whole rows."""

    width: Tensor
    drawn: Tensor

    @property
    def bytes_to_a_pixel(self) -> Tensor:
        across, down = self.width / PLOT_SIDE, self.drawn / self.width / PLOT_SIDE
        return across.clamp(min=1) * down.clamp(min=1)


class Piece(NamedTuple):
    """[files, side, side] of plots as drawn on a `canvas`, and [files] of the bytes they fill."""

    plots: Tensor
    canvas: Canvas
    start: Tensor
    length: Tensor


def overlaps(start: Tensor, length: Tensor, whole: Tensor, parts: int) -> Tensor:
    """[files, parts, parts]: how much of each part of the whole each part of a piece fills."""
    steps = torch.arange(parts + 1)
    edges = ((start[:, None] * parts + length[:, None] * steps) / whole[:, None]).float()
    return (edges[:, None] - steps[:-1, None]).clamp_(0, 1).diff()


def joined(pieces: Iterable[Piece], canvas: Canvas) -> Tensor:
    """uint8 [files, side, side]."""
    plots = torch.zeros(len(canvas.width), PLOT_SIDE, PLOT_SIDE)
    for piece in pieces:
        has = piece.length.nonzero()[:, 0]
        shares = overlaps(piece.start[has], piece.length[has], canvas.drawn[has], PLOT_SIDE)
        rows = shares @ piece.plots[has].float()
        tones = rows.mean(2, keepdim=True)
        finer = (piece.canvas.bytes_to_a_pixel / canvas.bytes_to_a_pixel)[has, None]
        left = shares.square().sum(2) + 2 * _SHARED_GRAIN * (
            shares[..., 1:] * shares[..., :-1]
        ).sum(2)
        gain = (finer * shares.sum(2) / left.clamp(min=1e-9)).sqrt().float()
        plots.index_add_(0, has, tones + gain[..., None] * (rows - tones))
    return plots.round_().clamp_(0, _BRIGHTEST).to(torch.uint8)
