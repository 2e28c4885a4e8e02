"""Layers that compare a file with those that a model learned from, one view at a time."""

from collections.abc import Sequence
from itertools import accumulate

import torch
from torch import Tensor, nn

from tocsin.nets.scorer import root

KNOTS, AXES = 8, 16
DIGEST_BYTES = 32
# A view that a file lacks lies this far from everything, squared.
_ABSENT = 1e7
# Times the number of files seen, the share outside is under this for about nine known files in ten.
_USUAL_EXCESS, _LEAST_SEEN, _REMOTENESS = 1.5, 80, 0.05


class Views(nn.Module):
    """Places each view of a file in a space of `AXES`, where unrelated files are about 1.5 apart.

    Values become ranks. Their main directions make all the axes but the last, which is the
    distance from those directions.
    """

    # [KNOTS - 1, inputs]: the middle of each stretch between quantiles, and 1 over its length.
    middles: Tensor
    slopes: Tensor
    mean_rank: Tensor  # [inputs]
    directions: Tensor  # [inputs, AXES - 1], orthonormal within each view
    scales: Tensor  # [views, AXES]
    weights: Tensor  # [views], what each counts for in a likeness
    # [inputs]: the middle of the values seen, and the ramp that starts where they end.
    centres: Tensor
    ramp_slopes: Tensor
    ramp_starts: Tensor
    seen: Tensor  # [], how many files those were
    _means: Tensor  # [inputs, views]

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.widths = list(widths)
        inputs = sum(widths)
        means = torch.block_diag(*(torch.full((width, 1), 1 / width) for width in widths))  # type: ignore[no-untyped-call]
        self.register_buffer("_means", means, persistent=False)
        self.register_buffer("middles", torch.zeros(KNOTS - 1, inputs))
        self.register_buffer("slopes", torch.zeros(KNOTS - 1, inputs))
        self.register_buffer("mean_rank", torch.zeros(inputs))
        self.register_buffer("directions", torch.zeros(inputs, AXES - 1))
        self.register_buffer("scales", torch.zeros(len(widths), AXES))
        self.register_buffer("weights", torch.ones(len(widths)))
        self.register_buffer("centres", torch.zeros(inputs))
        self.register_buffer("ramp_slopes", torch.zeros(inputs))
        # Any value is beyond the range of a view that no file had.
        self.register_buffer("ramp_starts", -torch.ones(inputs))
        self.register_buffer("seen", torch.zeros(()))

    def forward(self, values: Tensor) -> Tensor:
        """[rows, views, AXES + 1]: each view's place and weight, all 0 where values are NaN."""
        is_missing = values.isnan()
        ranks = self.ranks(values.masked_fill(is_missing, 0)) - self.mean_rank
        views = zip(
            torch.split(ranks, self.widths, 1),
            torch.split(self.directions, self.widths),
            strict=True,
        )
        places = []
        for view, directions in views:
            along = view @ directions
            beside = (view * view).sum(1, keepdim=True) - (along * along).sum(1, keepdim=True)
            places.append(torch.cat([along, root(beside)], 1))
        firsts = [0, *accumulate(self.widths[:-1])]
        is_there = (~is_missing[:, firsts]).float()[..., None]
        scaled = torch.stack(places, 1) * self.scales * is_there
        return torch.cat([scaled, self.weights[:, None] * is_there], 2)

    def ranks(self, values: Tensor) -> Tensor:
        """From -0.5 to 0.5. A value that many files share gets the middle of their ranks."""
        return ((values[:, None] - self.middles) * self.slopes).clamp(-0.5, 0.5).mean(1)

    def remoteness(self, values: Tensor, places: Tensor) -> Tensor:
        """[rows], from 0 up, for the weighted share of values outside the range of those seen.

        Ranks end with that range, so to them a value far beyond it is only the highest. The more
        files were seen, the less of a new one lies outside by chance.
        """
        away = (values.masked_fill(values.isnan(), 0) - self.centres).abs()
        outside = (away * self.ramp_slopes - self.ramp_starts).clamp(0, 1)
        shares = outside @ self._means
        weights = places[..., AXES]
        excess = (shares * weights).sum(1) / weights.sum(1) * self.seen.clamp(min=_LEAST_SEEN)
        return (_REMOTENESS * (excess - _USUAL_EXCESS)).clamp(0, 1)


class Exemplars(nn.Module):
    """The files that a model remembers: as places, never as contents."""

    # [views, AXES + 2, exemplars]: terms whose product with a file's is 1 + their squared distance.
    terms: Tensor
    norms: Tensor  # [exemplars], 1 over the root of the weights of each one's views
    crowding: Tensor  # [exemplars], the mean likeness of each to its nearest others
    votes: Tensor  # [voters, classes], for each unit of likeness to the first exemplars
    # Not for scoring: they name the nearest.
    sha256: Tensor
    classes: Tensor

    def __init__(self, *, views: int, count: int, voters: int, classes: int) -> None:
        super().__init__()
        self.count, self._views, self._voters = count, views, voters
        self.register_buffer("terms", torch.ones(views, AXES + 2, count))
        self.register_buffer("norms", torch.zeros(count))
        self.register_buffer("crowding", torch.zeros(count))
        self.register_buffer("votes", torch.zeros(voters, classes))
        self.register_buffer("sha256", torch.zeros(count, DIGEST_BYTES, dtype=torch.uint8))
        self.register_buffer("classes", torch.zeros(count, dtype=torch.int64))

    def remember(self, places: Tensor) -> None:
        points, squares, weights = _taken_apart(places)
        terms = torch.cat([-2 * points, torch.ones_like(squares), 1 + squares], 2)
        self.terms.copy_(terms.permute(1, 2, 0))
        self.norms.copy_(weights.sum((1, 2)).rsqrt())

    def recalled(self, weights: Tensor) -> Tensor:
        """The places that were remembered, given the views' weights."""
        terms = self.terms.permute(2, 0, 1)
        is_there = terms[..., -1:] < _ABSENT
        return torch.cat([terms[..., :AXES] / -2, weights[:, None] * is_there], 2)

    def forward(self, places: Tensor) -> Tensor:
        """[rows, exemplars], the likeness: the weighted mean over views of 1 / (1 + distance²)."""
        points, squares, weights = _taken_apart(places)
        terms = torch.cat([points, squares, torch.ones_like(squares)], 2)
        # Dividing the few terms is cheaper than weighting every likeness.
        shares = weights.clamp(min=1e-3) / weights.sum(1, keepdim=True).sqrt()
        views = (terms / shares).transpose(0, 1)
        # View by view, the likenesses stay in the processor's cache.
        likeness = (views[0] @ self.terms[0]).reciprocal()
        for view in range(1, self._views):
            likeness = likeness + (views[view] @ self.terms[view]).reciprocal()
        return likeness * self.norms

    def vote(self, likeness: Tensor) -> Tensor:
        """[rows, classes]: about 1 for the class of a file like its exemplars, and 0 for others."""
        return likeness[:, : self._voters] @ self.votes


def _taken_apart(places: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    points, weights = places[..., :AXES], places[..., AXES:]
    return points, (points * points).sum(2, keepdim=True) + _ABSENT * (weights == 0), weights
