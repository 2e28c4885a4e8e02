"""Lays out the views of files, and has some of the files vote. Both have closed forms."""

from copy import deepcopy

import torch
from torch import Tensor

from tocsin.nets.files.exemplars import AXES, Exemplars, Views
from tocsin.nets.files.net import CROWD

MOST_EXEMPLARS, MOST_VOTERS = 4096, 2048
# The files that the votes are fitted to, and those that the views are laid out by.
MOST_FITTED, _MOST_FOR_VIEWS = 12_000, 2048
_ROWS_AT_ONCE = 128

# Closer towards the ends, so that extreme values stay apart.
_QUANTILES = torch.tensor([0, 0.04, 0.15, 0.35, 0.65, 0.85, 0.96, 1])
# A direction that rests on fewer files than this would tell those very files apart.
_FILES_PER_AXIS = 3
_WHITENING = 0.2
# Added to each view's variance, or the least change in a constant view would seem vast.
_LEAST_VARIANCE = 0.02
# A value is wholly beyond a range once it is outside by this share of its length.
_RAMP, _LEAST_RAMP = 0.2, 1e-3
_RIDGE, _JITTER = 0.03, 1e-6


@torch.no_grad()
def lay_out(views: Views, values: Tensor) -> None:
    """Fits the views to [files, inputs], of which the first files matter most."""
    values, start = values[:_MOST_FOR_VIEWS], 0
    views.seen.fill_(len(values))
    spans = []
    for width in views.widths:
        span, start = slice(start, start + width), start + width
        is_there = ~values[:, span.start].isnan()
        spans.append((span, is_there))
        if is_there.any():
            views.middles[:, span], views.slopes[:, span] = _stretches(values[is_there, span])
            _set_ranges(views, span, *values[is_there, span].aminmax(dim=0))
    ranks = torch.cat([views.ranks(part) for part in torch.split(values, _ROWS_AT_ONCE)])
    for view, (span, is_there) in enumerate(spans):
        if is_there.any():
            views.mean_rank[span] = mean = ranks[is_there, span].mean(0)
            views.directions[span], views.scales[view] = _axes(ranks[is_there, span] - mean)


@torch.no_grad()
def fill_in(views: Views, values: Tensor) -> Tensor:
    """Lays out, but for their ranges, the views that no earlier file had. [views] says which."""
    fresh, is_blank = Views(views.widths), ~views.scales.any(1)
    if is_blank.any():
        lay_out(fresh, values)
        inputs = is_blank.repeat_interleave(torch.tensor(views.widths))
        views.middles[:, inputs] = fresh.middles[:, inputs]
        views.slopes[:, inputs] = fresh.slopes[:, inputs]
        views.mean_rank[inputs] = fresh.mean_rank[inputs]
        views.directions[inputs] = fresh.directions[inputs]
        views.scales[is_blank] = fresh.scales[is_blank]
    return is_blank


@torch.no_grad()
def widened(views: Views, values: Tensor) -> Views:
    """A copy that places files just the same, but whose ranges hold these values too."""
    wider, values = deepcopy(views), values[:_MOST_FOR_VIEWS]
    half = views.ramp_starts / views.ramp_slopes
    ends = torch.stack([views.centres - half, views.centres + half])
    values = torch.cat([ends.masked_fill(views.ramp_slopes == 0, torch.nan), values])
    low, high = values.nan_to_num(torch.inf).amin(0), values.nan_to_num(-torch.inf).amax(0)
    is_seen = low <= high
    _set_ranges(wider, is_seen, low[is_seen], high[is_seen])
    wider.seen.add_(len(values) - len(ends)).clamp_(max=_MOST_FOR_VIEWS)
    return wider


@torch.no_grad()
def placed(views: Views, values: Tensor, rows: Tensor) -> Tensor:
    return torch.cat([views(values[part]) for part in torch.split(rows, _ROWS_AT_ONCE)])


@torch.no_grad()
def fit_exemplars(places: Tensor, targets: Tensor, weights: Tensor) -> Exemplars:
    """Remembers the first of the files, with the votes of kernel ridge regression.

    Args:
        targets: [files, classes], one-hot.
        weights: [files].
    """
    count, voters = min(len(places), MOST_EXEMPLARS), min(len(places), MOST_VOTERS)
    exemplars = Exemplars(
        views=places.shape[1], count=count, voters=voters, classes=targets.shape[1]
    )
    exemplars.remember(places[:count])
    if targets.shape[1] == 1:
        return exemplars
    likeness = places.new_empty(len(places), voters)
    for part in torch.split(torch.arange(len(places)), _ROWS_AT_ONCE):
        own = exemplars(places[part])
        likeness[part] = own[:, :voters]
        nearest_others = own.topk(min(CROWD + 1, count)).values[:, 1:]
        exemplars.crowding[part[part < count]] = nearest_others.mean(1)[part < count]
    exemplars.votes.copy_(_votes(likeness, targets, weights / weights.mean()))
    return exemplars


def _votes(likeness: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """The least squares of a subset of regressors, which is exact when every file is a voter."""
    voters = likeness.shape[1]
    system = _RIDGE * likeness[:voters].double() + _JITTER * torch.eye(voters)
    # Small classes aim higher, since the ridge pulls their few votes down further.
    aims = targets * (weights @ targets / weights.sum() * targets.shape[1]).clamp(min=1e-9) ** -0.25
    sums = system.new_zeros(voters, targets.shape[1])
    for part in torch.split(torch.arange(len(likeness)), MOST_VOTERS):
        block = likeness[part].double()
        weighted = block.T * weights[part]
        system += weighted @ block
        sums += weighted @ aims[part]
    votes: Tensor = torch.linalg.solve(system, sums)
    return votes


def _set_ranges(views: Views, inputs: slice | Tensor, low: Tensor, high: Tensor) -> None:
    ramp = _RAMP * (high - low) + _LEAST_RAMP
    views.centres[inputs], views.ramp_slopes[inputs] = (low + high) / 2, 1 / ramp
    views.ramp_starts[inputs] = (high - low) / 2 / ramp


def _stretches(values: Tensor) -> tuple[Tensor, Tensor]:
    knots = values.sort(0).values[(_QUANTILES * (len(values) - 1)).round().long()]
    least = 1e-3 * values.std(0, correction=0) + 1e-4
    return (knots[1:] + knots[:-1]) / 2, 1 / (knots.diff(dim=0) + least)


def _axes(ranks: Tensor) -> tuple[Tensor, Tensor]:
    """The main directions of centred ranks, and the scale of each axis."""
    variances, vectors = torch.linalg.eigh(ranks.T.double() @ ranks.double() / len(ranks))
    variances, vectors = variances.flip(0).clamp(min=0), vectors.flip(1)
    kept = min(AXES - 1, len(ranks) // _FILES_PER_AXIS, int((variances > 1e-8).sum()))
    directions, scales = torch.zeros(ranks.shape[1], AXES - 1), torch.ones(AXES)
    directions[:, :kept] = vectors[:, :kept]
    if kept:  # the first few directions would otherwise drown the rest
        evened = variances[:kept] + 0.01 * variances[0]
        scales[:kept] = (evened / evened[-1]) ** -_WHITENING
    along = ranks @ directions
    beside = (ranks.square().sum(1) - along.square().sum(1)).relu().sqrt()
    # Few files have too few directions to stand for their variance.
    rest = beside.var(correction=0) if kept == AXES - 1 else beside.square().mean()
    variance = (along * scales[:-1]).square().sum(1).mean() + rest
    return directions, scales * 1.1 / (variance + _LEAST_VARIANCE).sqrt()
