"""Fits the few numbers that turn a net's opinions into log-odds, on files that it had not seen."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from tocsin.nets.files.net import Opinions

# The blend that stands until some dozens of files say otherwise, and how firmly.
_BLEND, _FIRMNESS = (0.15, 6.0), 4.0
# Made-up files that hold the slope down where every label is right: a familiar file whose label
# is right, and an unfamiliar one whose label is wrong.
_ANCHOR_ANOMALIES, _ANCHOR_RIGHT = (0.4, 1.3), (1.0, 0.0)
_SLOPE, _SLOPE_FIRMNESS = 8.0, 1.0
# How far a new class's share of each old logit, and its constant, are expected to be from 0.
_SHARE_DEVIATION, _CONSTANT_DEVIATION = 0.3, 3.0


def evening(classes: Tensor) -> Tensor:
    """[files], weights by which classes count halfway between by their size and equally."""
    return classes.bincount()[classes].float().rsqrt()


def blend(opinions: Opinions, classes: Tensor, weights: Tensor) -> Tensor:
    """[2], the factors of the classifiers' logits and of the votes with the least log-loss."""
    prior = torch.tensor(_BLEND).log()
    weights = weights / weights.mean()

    def loss(logarithms: Tensor) -> Tensor:
        factors = logarithms.exp()
        logits = factors[0] * opinions.logits[:, 0] + factors[1] * opinions.votes
        losses = nn.functional.cross_entropy(logits, classes, reduction="none")
        return (losses * weights).sum() + _FIRMNESS * (logarithms - prior).square().sum()

    return _minimum(loss, prior).exp()


def extension(opinions: Opinions, classes: Tensor, factors: Tensor) -> tuple[Tensor, Tensor]:
    """The matrix and the constants that add new classes to logits of only the old ones.

    A new class's logit is a sum of the old ones, since those are all that is left of old files.

    Args:
        factors: The blend.
    """
    logits, weights = opinions.logits[:, 0], evening(classes)
    old, added = logits.shape[1], opinions.votes.shape[1] - logits.shape[1]

    def line(free: Tensor) -> tuple[Tensor, Tensor]:
        shares = 1 / old + _SHARE_DEVIATION * (free[1:] - free[1:].mean(0))
        constants = torch.cat([torch.zeros(old), _CONSTANT_DEVIATION * free[0]])
        return torch.cat([torch.eye(old), shares], 1), constants

    def loss(free: Tensor) -> Tensor:
        matrix, constants = line(free)
        blended = factors[0] * (logits @ matrix + constants) + factors[1] * opinions.votes
        losses = nn.functional.cross_entropy(blended, classes, reduction="none")
        return (losses * weights).sum() / weights.mean() + free.square().sum() / 2

    start = torch.zeros(1 + old, added)
    return line(_minimum(loss, start) if added else start)


def sureness(anomalies: Tensor, is_right: Tensor) -> Tensor:
    """[2], the intercept and the negative slope of the log-odds that a label is right."""
    anomalies = torch.cat([anomalies, torch.tensor(_ANCHOR_ANOMALIES)])
    wanted = torch.cat([is_right.float(), torch.tensor(_ANCHOR_RIGHT)])

    def line(free: Tensor) -> Tensor:
        return torch.stack([free[0], -_SLOPE * free[1].exp()])

    def loss(free: Tensor) -> Tensor:
        intercept, slope = line(free)
        losses = nn.functional.binary_cross_entropy_with_logits(
            intercept + slope * anomalies, wanted, reduction="sum"
        )
        return losses + _SLOPE_FIRMNESS * free[1].square()

    return line(_minimum(loss, torch.tensor([_SLOPE, 0.0])))


def among_strangers(
    scoring: Tensor, anomalies: Tensor, is_right: Tensor, strangers: Tensor
) -> tuple[float, float]:
    """Sureness again, counting the strangers' labels as wrong, as a line over the score.

    Args:
        scoring: The sureness that makes the score.
    """
    are_right = torch.cat([is_right, torch.zeros_like(strangers, dtype=torch.bool)])
    intercept, slope = sureness(torch.cat([anomalies, strangers]), are_right)
    return float(intercept - slope / scoring[1] * scoring[0]), float(slope / scoring[1])


def _minimum(loss: Callable[[Tensor], Tensor], start: Tensor) -> Tensor:
    free = start.clone().requires_grad_()
    optimizer = torch.optim.LBFGS([free], max_iter=50, line_search_fn="strong_wolfe")

    def step() -> Tensor:
        optimizer.zero_grad()
        torch.autograd.backward(value := loss(free))
        return value

    optimizer.step(step)  # type: ignore[no-untyped-call]
    return free.detach()
