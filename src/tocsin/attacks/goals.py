"""What an attack is after. A goal over a net has gradients; one over stored scores has none."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from tocsin.attacks.changes import Rows


class Standing(NamedTuple):
    """Each [rows]. An attack lowers `loss` until the goal `is_met`."""

    loss: Tensor
    is_met: Tensor


# Takes some changed rows, and their places among the rows that the goal was made for.
Goal = Callable[[Rows, Tensor], Standing]
# Gives [rows] of scores, or [rows, classes] of logits.
Output = Callable[[Rows], Tensor]


def unnoticed(score: Output, threshold: float | Tensor) -> Goal:
    """No alert. With a threshold of minus infinity, an attack seeks the lowest score."""

    def standing(rows: Rows, places: Tensor) -> Standing:
        scores = score(rows)
        own = threshold[places] if isinstance(threshold, Tensor) else threshold
        return Standing(scores, scores <= own)

    return standing


def misclassified(logits: Output, classes: Tensor) -> Goal:
    """Any class but each row's own."""

    def standing(rows: Rows, places: Tensor) -> Standing:
        odds, lead = _odds_and_lead(logits(rows), classes[places])
        return Standing(odds, lead < 0)

    return standing


def classified_as(logits: Output, targets: Tensor) -> Goal:
    """A chosen class for each row."""

    def standing(rows: Rows, places: Tensor) -> Standing:
        odds, lead = _odds_and_lead(logits(rows), targets[places])
        return Standing(-odds, lead > 0)

    return standing


def among(goal: Goal, chosen: Tensor) -> Goal:
    """The same goal, for `take(rows, chosen)`."""
    return lambda rows, places: goal(rows, chosen[places])


def to_the_end(goal: Goal) -> Goal:
    """The same loss, but never met, so that an attack goes as far as it can."""

    def standing(rows: Rows, places: Tensor) -> Standing:
        loss, is_met = goal(rows, places)
        return Standing(loss, torch.zeros_like(is_met))

    return standing


def _odds_and_lead(logits: Tensor, classes: Tensor) -> tuple[Tensor, Tensor]:
    """A class's log-odds, and its lead over the next.

    The log-odds slope as the cross-entropy does, but do not flatten where a net is sure.
    """
    own = logits.gather(1, classes[:, None])[:, 0]
    others = logits.scatter(1, classes[:, None], -torch.inf)
    return own - others.logsumexp(1), own.detach() - others.detach().amax(1)
