"""Sums up the usual rows in a net's prototypes, though some of those rows may be attacks.

A prototype stands for the few per cent of rows nearest to some row. A smaller cluster cannot fill
one, so it stays far from them all.
"""

import torch
from torch import Tensor

from tocsin.learning.loop import Inputs, take
from tocsin.learning.repeats import for_each_row
from tocsin.nets.coding import Coding
from tocsin.nets.tabular import TableNet

SCALES = 2

_SAMPLE_ROWS = 1536
_FINE_SHARE = 0.03
_COARSE_SHARE = 0.15
# The core, for the coarse scale, is all but this share of the rows: those that are furthest from
# as many of the others.
_REMOTE_SHARE = 0.2
_SUSPECT_SHARE = 0.15
# A prototype of a single row would be that row, for anybody who has the model to read.
_LEAST_ROWS = 5


def place_prototypes(net: TableNet, inputs: Inputs, weights: Tensor) -> None:
    """Sets a fine scale of prototypes among all the rows, and a coarse one among their core."""
    drawn = _spread_sample(net.coding, inputs, weights)
    least = int(drawn.bincount().sort().values[-_LEAST_ROWS:].sum())  # few rows are drawn often
    code = net.coding(**take(inputs, drawn))
    points, known = code.position.T, code.known.index_select(0, net.coding.feature_of_axis).T

    def squared_distances(means: Tensor, squares: Tensor) -> Tensor:
        own = points.square().sum(1, keepdim=True)
        distances: Tensor = own - 2 * points @ means.T + known @ squares.T
        return distances.clamp(min=0)

    between = squared_distances(points, points.square())
    core = everything = torch.arange(len(points))
    for _ in range(2):  # a remote cluster cannot vouch for itself the second time
        remoteness = _nearest(between[:, core], _REMOTE_SHARE)[0].mean(1)
        core = remoteness.argsort(stable=True)[: round(len(points) * (1 - _REMOTE_SHARE))]

    means, squares = [], []
    for among, share in ((everything, _FINE_SHARE), (core, _COARSE_SHARE)):
        neighbours = among[_nearest(between[:, among], share, least)[1]]
        averaging = torch.zeros_like(between).scatter_(1, neighbours, 1 / neighbours.shape[1])
        mean, square = averaging @ points, averaging @ points.square()
        chosen = _cover(squared_distances(mean, square).sqrt(), net.shape.prototypes)
        means.append(mean[chosen])
        squares.append(square[chosen])
    net.prototype_mean.copy_(torch.cat(means))
    net.prototype_square.zero_().index_add_(1, net.coding.feature_of_axis, torch.cat(squares))


def without_suspects(net: TableNet, inputs: Inputs, weights: Tensor) -> Tensor:
    """The weights, with 0 for the rows that are furthest from the net's prototypes."""
    distances = for_each_row(net.coding, inputs, net.prototype_distance)
    (limit,) = _at_shares(distances, weights, torch.tensor([1 - _SUSPECT_SHARE]))
    return weights * (distances <= distances[limit])


def _spread_sample(coding: Coding, inputs: Inputs, weights: Tensor) -> Tensor:
    """Rows at even steps of weight along a random line, so that each cluster gets its due."""
    direction = torch.randn(coding.shape.axes)
    along = for_each_row(coding, inputs, lambda code: direction @ code.position)
    return _at_shares(along, weights, (torch.arange(_SAMPLE_ROWS) + 0.5) / _SAMPLE_ROWS)


def _at_shares(values: Tensor, weights: Tensor, shares: Tensor) -> Tensor:
    """The rows at these weighted quantiles of the values."""
    order = values.argsort(stable=True)
    cumulative = weights[order].cumsum(0)
    return order[torch.searchsorted(cumulative, shares.double() * cumulative[-1])]


def _nearest(distances: Tensor, share: float, least: int = 0) -> tuple[Tensor, Tensor]:
    count = min(max(round(share * distances.shape[1]), least), distances.shape[1])
    return distances.topk(count, largest=False, sorted=False)


def _cover(distances: Tensor, count: int) -> list[int]:
    """Greedily, the columns that leave the rows nearest to one of them."""
    nearest, chosen = distances.amax(1, keepdim=True), []
    for _ in range(count):
        chosen.append(int(distances.minimum(nearest).sum(0).argmin()))
        nearest = nearest.minimum(distances[:, chosen[-1], None])
    return chosen
