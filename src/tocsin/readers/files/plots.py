"""Bytes as a grey picture (Nataraj and others, 2011), resized as they stream past.

The filter is Pillow's bilinear one, a triangle that widens as the picture shrinks. Pillow rounds
between its two passes and this does not, so a pixel can differ by one level.
"""

from bisect import bisect_right

import numpy as np

from tocsin.compiled import Array, Bytes, entry_point, inlined
from tocsin.records.files import PLOT_SIDE

_WIDTHS = (32, 64, 128, 256, 384, 512, 768, 1024)
_WIDER_FROM_BYTES = tuple(kib << 10 for kib in (10, 30, 60, 100, 200, 500, 1000))
# Keeps the cells of a column out of one set of the processor's cache.
_MARGIN = 8


def width_for(size: int) -> int:
    return _WIDTHS[bisect_right(_WIDER_FROM_BYTES, size)]


class Plotter:
    """Draws one file after another. As in Malimg, bytes after the last full row are left out."""

    def __init__(self) -> None:
        self._rows = {width: np.zeros((PLOT_SIDE, width + _MARGIN)) for width in _WIDTHS}
        self._weights = np.zeros(PLOT_SIDE)
        self._column = np.zeros(PLOT_SIDE)
        self._plot = np.zeros((PLOT_SIDE, PLOT_SIDE), np.uint8)

    def add(self, chunk: Bytes, length: int, offset: int, size: int) -> None:
        """`offset` starts a row. A file shorter than a row must be followed by zeros."""
        width = width_for(size)
        height = max(size // width, 1)
        rows = max(length // width, int(size < width))
        _add_rows(chunk, offset // width, rows, height, self._rows[width], self._weights)

    def finish(self, size: int) -> tuple[bytes, int]:
        """The plot, and the width of the rows that it was drawn from."""
        width = width_for(size)
        _narrow(self._rows[width], self._weights, self._column, self._plot)
        return self._plot.tobytes(), width


@inlined
def _weight(source: int, target: int, scale: float) -> float:
    """What a pixel counts for in one of the resized line, which is `scale` times shorter."""
    return 1 - abs(source + 0.5 - (target + 0.5) * scale) / max(scale, 1.0)


@entry_point
def _add_rows(
    chunk: Bytes, first: int, count: int, height: int, rows: Array, weights: Array
) -> None:
    side, width = len(rows), rows.shape[1] - _MARGIN
    if first == 0:
        rows[:] = 0
        weights[:] = 0
    scale = height / side
    reach = max(1 / scale, 1.0)
    for n in range(count):
        pixels = chunk[n * width : (n + 1) * width]
        centre = (first + n + 0.5) / scale
        for target in range(
            max(int(centre - reach + 0.5), 0), min(int(centre + reach + 0.5), side)
        ):
            weight, row = _weight(first + n, target, scale), rows[target]
            weights[target] += weight
            for x in range(width):
                row[x] += weight * pixels[x]


@entry_point
def _narrow(rows: Array, weights: Array, column: Array, plot: Array) -> None:
    side, width = len(rows), rows.shape[1] - _MARGIN
    scale = width / side
    reach = max(scale, 1.0)
    for target in range(side):
        centre, total = (target + 0.5) * scale, 0.0
        column[:] = 0
        for x in range(max(int(centre - reach + 0.5), 0), min(int(centre + reach + 0.5), width)):
            weight, cells = _weight(x, target, scale), rows[:, x]
            total += weight
            for y in range(side):
                column[y] += weight * cells[y]
        for y in range(side):
            column[y] = column[y] / (total * weights[y]) + 0.5
        for y in range(side):
            plot[y, target] = np.int32(column[y])
