"""What an intruder may do to a record, in the one form that every attack works on."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from tocsin.records import wording

# A net's inputs by name. Every tensor has a row for each record.
Rows = Mapping[str, Tensor]

# A move of 1 crosses a whole range, or doubles an amount this many times.
DOUBLINGS = 10
BUDGETS = (0.03, 0.1, 0.2, 0.4, 1.0)
# Rounding in single precision must not cost a move its last whole step.
_NEARLY = 1e-4


class Changes(Protocol):
    """The moves open to an intruder. They are [rows, levers], and a budget limits their norm.

    Attributes:
        levers: What each move does, such as "pad with bytes".
        features: What `moved` reports on.
        budgets: Rising budgets that are worth an audit's time.
    """

    @property
    def levers(self) -> tuple[str, ...]: ...

    @property
    def features(self) -> tuple[str, ...]: ...

    @property
    def budgets(self) -> tuple[float, ...]: ...

    def bounds(self, rows: Rows) -> tuple[Tensor, Tensor]:
        """The least and the greatest moves at any budget, each [rows, levers], around zero."""

    def apply(self, rows: Rows, moves: Tensor) -> Rows:
        """Valid rows, for any moves within bounds. Moves of zero change nothing.

        Gradients pass straight through whatever rounding makes them valid: see `through`.
        """

    def faults(self, before: Rows, after: Rows, budget: float) -> dict[str, Tensor]:
        """For each thing that no intruder could do, [rows] in which it was done.

        It reads finished rows, and must not rely on `apply`.
        """

    def moved(self, before: Rows, after: Rows) -> Tensor:
        """[rows, features], which differ."""

    def describe(self, budget: float) -> str:
        """What a budget allows, in an analyst's words."""


def headline(changes: Changes) -> float:
    """The largest budget that is realistic. The last one only shows where a curve ends."""
    return changes.budgets[-2:][0]


def take(rows: Rows, places: Tensor) -> dict[str, Tensor]:
    return {name: tensor.index_select(0, places) for name, tensor in rows.items()}


def count(rows: Rows) -> int:
    return len(next(iter(rows.values())))


def through(exact: Tensor, smooth: Tensor) -> Tensor:
    """The values of `exact`, with the gradient of `smooth`."""
    return exact.detach() + (smooth - smooth.detach())


def whole(amount: Tensor) -> Tensor:
    """Rounded towards zero, and so within the budget."""
    return through((amount + _NEARLY * amount.sign()).trunc(), amount)


def growth(moves: Tensor) -> Tensor:
    """The factor by which moves multiply an amount."""
    return torch.exp2(DOUBLINGS * moves)


def growth_at(budget: float) -> float:
    return float(2 ** (DOUBLINGS * min(budget, 1)))


def differs(before: Tensor, after: Tensor) -> Tensor:
    """Cell by cell. A missing value equals a missing value."""
    return (before != after) & ~(before.isnan() & after.isnan())


@dataclass(frozen=True)
class Box:
    """No constraint but a range: each value of the input `name` moves freely, in its own units.

    Attributes:
        size: The values in one row, of whatever shape.
    """

    size: int
    low: float = 0.0
    high: float = 1.0
    name: str = "input"
    budgets: tuple[float, ...] = (1 / 255, 2 / 255, 4 / 255, 8 / 255, 16 / 255)

    @property
    def levers(self) -> tuple[str, ...]:
        return tuple(f"{self.name}[{place}]" for place in range(self.size))

    @property
    def features(self) -> tuple[str, ...]:
        return self.levers

    def bounds(self, rows: Rows) -> tuple[Tensor, Tensor]:
        values = rows[self.name].flatten(1)
        return (self.low - values).clamp_(max=0), (self.high - values).clamp_(min=0)

    def apply(self, rows: Rows, moves: Tensor) -> Rows:
        values = rows[self.name]
        return {**rows, self.name: values + moves.view_as(values)}

    def faults(self, before: Rows, after: Rows, budget: float) -> dict[str, Tensor]:
        old, new = before[self.name].flatten(1), after[self.name].flatten(1)
        slack = 1e-6 * (1 + old.abs() + new.abs())
        is_inside = (new >= old.clamp(max=self.low) - slack) & (
            new <= old.clamp(min=self.high) + slack
        )
        return {
            "out of range": ~is_inside.all(1),
            "over budget": ((new - old).abs() > budget + slack).any(1),
        }

    def moved(self, before: Rows, after: Rows) -> Tensor:
        return differs(before[self.name], after[self.name]).flatten(1)

    def describe(self, budget: float) -> str:
        return f"any value moved by up to {wording.number(budget)}"
