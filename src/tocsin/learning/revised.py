"""A table net whose scores verdicts have changed around the judged rows, and nowhere else."""

from collections.abc import Mapping
from typing import Any

import torch
from pydantic import NonNegativeInt, TypeAdapter
from torch import Tensor, nn

from tocsin.learning.loop import Inputs
from tocsin.nets.scorer import Scores
from tocsin.nets.tabular import TableNet, TableShape

# In a net's description, the numbers of false and of true precedents.
PRECEDENTS = "precedents"
_COUNTS = TypeAdapter(tuple[NonNegativeInt, NonNegativeInt])
# Shares of the squared reach that a number on one side only, and another category value, use up.
_GAP, _OTHER_VALUE = 0.1, 1.0
# A false precedent must be this much nearer than any true one, so that a tie stays an alert.
_LEAD = 1e-3


class Precedents(nn.Module):
    """Judged rows that stand for their neighbourhoods: the false ones, and then the true ones.

    Rows come as `RevisedNet.locate` gives them.
    """

    # For each precedent, as for any row.
    place: Tensor
    categories: Tensor
    score: Tensor
    # The threshold under which each was judged.
    limit: Tensor
    # The score of an ordinary row, towards which false precedents pull.
    floor: Tensor
    # [true precedents, 1]: the most that each adds.
    lift: Tensor

    def __init__(self, numbers: int, categories: int, false: int, true: int) -> None:
        super().__init__()
        self.counts, count = (false, true), false + true
        self.register_buffer("place", torch.zeros(count, numbers))
        self.register_buffer("categories", torch.zeros(count, categories, dtype=torch.int64))
        self.register_buffer("score", torch.zeros(count))
        self.register_buffer("limit", torch.zeros(count))
        self.register_buffer("floor", torch.zeros(()))
        self.register_buffer("lift", torch.zeros(true, 1))
        # The logarithm of what a difference in each number counts for.
        self.strictness = nn.Parameter(torch.zeros(count, numbers))

    @property
    def rows(self) -> Inputs:
        return {"place": self.place, "categories": self.categories, "score": self.score}

    def forward(self, rows: Inputs) -> Tensor:
        """[rows], the revised scores."""
        score, (false, true) = rows["score"], self.counts
        likeness = (1 - distances(self.rows, rows, self.strictness.exp())).relu()
        to_true = likeness[false:].amax(0) if true else torch.zeros_like(score)
        lift = (likeness[false:] * self.lift).amax(0) if true else to_true
        if not false:
            return score + lift
        to_false = likeness[:false].amax(0)
        lowered = score - to_false * (score - self.floor).relu()
        return lowered.where(to_false > to_true + _LEAD, score + lift)


def distances(centres: Inputs, rows: Inputs, weights: Tensor | float = 1.0) -> Tensor:
    """[centres, rows], squared. A precedent reaches as far as 1."""
    (centre, has), (row, known) = _filled(centres["place"]), _filled(rows["place"].T)
    weights = has * weights
    by_centre = [weights, -2 * weights * centre, weights * centre**2 + _GAP * (1 - 2 * has)]
    squares = torch.cat(by_centre, 1) @ torch.cat([row * row, row, known])
    squares = squares + _GAP * has.sum(1, keepdim=True)
    for column in range(centres["categories"].shape[1]):
        is_same = centres["categories"][:, column, None] == rows["categories"][:, column]
        squares = squares + _OTHER_VALUE * (1 - is_same.float())
    return squares.relu()


def _filled(place: Tensor) -> tuple[Tensor, Tensor]:
    is_missing = place.isnan()
    return place.masked_fill(is_missing, 0), 1 - is_missing.float()


class RevisedNet(TableNet):
    # The length, in the coding's space, that counts as 1.
    reach: Tensor

    def __init__(self, shape: TableShape, false: int, true: int) -> None:
        super().__init__(shape)
        self.register_buffer("reach", torch.ones(()))
        self.precedents = Precedents(shape.coding.numbers, len(shape.coding.slots), false, true)

    def forward(self, numbers: Tensor, categories: Tensor) -> Scores:
        scores = super().forward(numbers, categories)
        if not sum(self.precedents.counts):
            return scores
        rows = {"place": self._place(numbers, categories), "categories": categories}
        return scores._replace(score=self.precedents(rows | {"score": scores.score}))

    def locate(self, numbers: Tensor, categories: Tensor) -> Inputs:
        """Rows as precedents see them: `place`, `categories`, and the `score` before verdicts."""
        score = super().forward(numbers, categories).score
        return {"place": self._place(numbers, categories), "categories": categories, "score": score}

    def _place(self, numbers: Tensor, categories: Tensor) -> Tensor:
        """[rows, numbers], NaN where missing. Unlike position, it goes on past the known range."""
        coding, shape = self.coding, self.shape.coding
        if not shape.numbers:
            return numbers
        values = _filled(numbers.T)[0].clamp(-shape.largest_number, shape.largest_number)
        above, below = (
            (beyond.relu() / coding.span + 1).log()
            for beyond in (values - coding.highest, coding.lowest - values)
        )
        position = coding(numbers, categories).position[: shape.numbers]
        place: Tensor = (position + coding.excess_length * (above - below)) / self.reach
        return place.T.masked_fill(numbers.isnan(), torch.nan)


def blank_net(shape: TableShape, description: Mapping[str, Any]) -> TableNet:
    """A net to load weights into, with room for the precedents that its description counts."""
    if PRECEDENTS not in description:
        return TableNet(shape)
    return RevisedNet(shape, *_COUNTS.validate_python(description[PRECEDENTS]))
