"""Keeps repetition from making a behaviour look usual."""

from collections.abc import Callable

import torch
from torch import Tensor

from tocsin.features.tabular import TableEncoder
from tocsin.learning import knots
from tocsin.learning.loop import Inputs, in_parts, take
from tocsin.nets.coding import Code, Coding

_WITNESSES = 1024
_RULER_SLOTS = 24

# Distances are root mean squares over the features, each in units of its range.
_REPEAT_RADIUS = 0.01
_REPEAT_POWER = 0.7  # n near-duplicates together weigh n to this power
_FLOOD_RADIUS = 0.05
_FLOOD_REACH = 0.15  # a flood's first and last rows differ more from its middle
_MOST_FLOODS = 2
_FEW_ACTORS, _FLOOD_SHARE = 3, 0.9  # so few make so much of a flood
_LEAST_ROWS_LEFT = 30


def for_each_row(coding: Coding, inputs: Inputs, measure: Callable[[Code], Tensor]) -> Tensor:
    """[rows], without coding all the rows at once."""
    return in_parts(inputs, lambda part: measure(coding(**part)))


def without_floods(encoder: TableEncoder, inputs: Inputs, actors: Tensor) -> Tensor:
    """The places of the rows to keep: one of any behaviour that is more than half of them.

    What many of the `actors` do is the site's own habit, and is kept.
    """
    ruler = _Ruler(encoder)
    kept = torch.arange(len(inputs["numbers"]))
    for _ in range(_MOST_FLOODS):
        witnesses = ruler.witnesses(inputs)
        company = (torch.cdist(witnesses, witnesses) < _FLOOD_RADIUS * ruler.unit).sum(1)
        if company.max() <= len(witnesses) / 2:
            break
        is_other = ruler.count_near(inputs, witnesses[company.argmax(), None], _FLOOD_REACH) == 0
        shares = actors[kept[~is_other]].bincount().sort(descending=True).values
        is_habit = shares[:_FEW_ACTORS].sum() < _FLOOD_SHARE * shares.sum()
        if is_habit or is_other.sum() < _LEAST_ROWS_LEFT:
            break
        is_other[(~is_other).nonzero()[0]] = True
        kept, inputs = kept[is_other], take(inputs, is_other.nonzero()[:, 0])
    return kept


def repeat_weights(encoder: TableEncoder, inputs: Inputs) -> Tensor:
    """[rows], summing to 1: the more near-duplicates a row has, the less it weighs."""
    ruler = _Ruler(encoder)
    repeats = ruler.count_near(inputs, ruler.witnesses(inputs), _REPEAT_RADIUS).clamp(min=1)
    weights: Tensor = repeats.double() ** (_REPEAT_POWER - 1)
    return weights / weights.sum()


class _Ruler:
    """Measures on the log scale alone, since ranks would spread near-duplicates far apart."""

    def __init__(self, encoder: TableEncoder) -> None:
        self._coding = Coding(
            knots.coding_shape(encoder, pieces=1, slots=_RULER_SLOTS, is_plain=False)
        )
        knots.lay_out(self._coding, encoder, with_ranks=False)
        self.unit = len(encoder.columns) ** 0.5

    def witnesses(self, inputs: Inputs) -> Tensor:
        """[rows, axes], the positions of a random sample."""
        chosen = torch.randperm(len(inputs["numbers"]))[:_WITNESSES]
        code: Code = self._coding(**take(inputs, chosen))
        return code.position.T

    def count_near(self, inputs: Inputs, points: Tensor, radius: float) -> Tensor:
        """[rows], how many of the points lie within the radius of each."""
        return for_each_row(
            self._coding,
            inputs,
            lambda code: torch.cdist(code.position.T, points).lt_(radius * self.unit).sum(1),
        )
