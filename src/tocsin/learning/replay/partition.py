"""Divides rows into groups of like ones, none of them small."""

import heapq

import numpy as np
from numpy.typing import NDArray

Places = NDArray[np.int64]

_ROWS_FOR_A_DIRECTION = 512
_POWER_STEPS = 3


def partition(points: NDArray[np.float32], *, least_rows: int, most_groups: int) -> list[Places]:
    """Cuts the most scattered group in two, again and again. So rare habits get their own."""
    whole: list[Places] = []
    waiting: list[tuple[float, int, Places]] = []

    def file(rows: Places) -> None:
        scatter = float(points[rows].var(0).sum()) if len(rows) >= 2 * least_rows else 0
        if scatter > 1e-9:
            heapq.heappush(waiting, (-scatter * len(rows), int(rows[0]), rows))
        else:
            whole.append(rows)

    file(np.arange(len(points)))
    while waiting and len(whole) + len(waiting) < most_groups:
        rows = heapq.heappop(waiting)[2]
        for half in _halves(points[rows], least_rows):
            file(rows[half])
    return whole + [rows for _, _, rows in waiting]


def _halves(points: NDArray[np.float32], least_rows: int) -> list[Places]:
    """The cut across the main axis that leaves the two sides' means furthest apart."""
    centred, count = points - points.mean(0), len(points)
    some = centred[:: -(-count // _ROWS_FOR_A_DIRECTION)]
    direction = some[np.einsum("ij,ij->i", some, some).argmax()]
    for _ in range(_POWER_STEPS):
        direction = (some @ direction) @ some
        direction /= np.linalg.norm(direction) + 1e-20
    along = centred @ direction
    order = along.argsort(kind="stable")
    sizes = np.arange(least_rows, count - least_rows + 1)
    gains = along[order].cumsum()[sizes - 1] ** 2 / (sizes * (count - sizes))
    return np.split(order, [sizes[gains.argmax()]])
