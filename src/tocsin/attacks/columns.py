"""Moves on columns of which nothing is known but their rules."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from tocsin.attacks.changes import DOUBLINGS, Rows, differs, growth, growth_at, whole
from tocsin.attacks.validity import TOLERANCE
from tocsin.records.constraints import Rule

# From this budget up, any flag can flip, any count take a step, and any category switch.
STEP_BUDGET = 0.2
_MOST_CHOICES = 16
_FREE = ("up", "down", "any")


class FreeColumns:
    """A lever for each number that moves by itself. A value outside its range stays there."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self.places = [
            place
            for place, rule in enumerate(rules)
            if rule.change in _FREE and not (rule.drives or rule.group)
        ]
        own = [rules[place] for place in self.places]
        self.levers = tuple(f"change {rule.name}" for rule in own)
        self._low = torch.tensor([rule.low for rule in own])
        self._high = torch.tensor([rule.high for rule in own])
        self._is_whole = torch.tensor([rule.is_whole for rule in own], dtype=torch.bool)
        self._rises = torch.tensor([rule.change != "down" for rule in own], dtype=torch.bool)
        self._falls = torch.tensor([rule.change != "up" for rule in own], dtype=torch.bool)
        self._unit = torch.tensor([rule.unit or 0.0 for rule in own])
        self._grows = self._unit > 0
        span = (self._high - self._low).where(~self._grows, 1)
        self._span = span.maximum(self._is_whole / STEP_BUDGET)

    def bounds(self, numbers: Tensor) -> tuple[Tensor, Tensor]:
        old = numbers[:, self.places]
        is_inside = (old >= self._low) & (old <= self._high) & old.isfinite()
        low = self._move_to(old, self._low).where(is_inside & self._falls, 0)
        high = self._move_to(old, self._high).where(is_inside & self._rises, 0)
        return low.nan_to_num().clamp(-1, 0), high.nan_to_num().clamp(0, 1)

    def apply(self, numbers: Tensor, moves: Tensor) -> Tensor:
        given = numbers[:, self.places]
        old = given.nan_to_num(0, 0, 0)
        grown = old.abs().maximum(self._unit) * (growth(moves) - 1)
        step = grown.where(self._grows, moves * self._span)
        new = (old + whole(step).where(self._is_whole, step)).clamp(self._low, self._high)
        return new.where(given.isfinite() & (given >= self._low) & (given <= self._high), given)

    def faults(self, before: Tensor, after: Tensor, budget: float) -> dict[str, Tensor]:
        old, new = before[:, self.places].double(), after[:, self.places].double()
        base, factor = old.abs().maximum(self._unit), growth_at(budget)
        grown = base * torch.where(new > old, factor - 1, 1 - 1 / factor)
        allowed = grown.where(self._grows, budget * self._span) * (1 + TOLERANCE)
        is_backwards = ((new > old) & ~self._rises) | ((new < old) & ~self._falls)
        return {
            "a value moved the wrong way": is_backwards.any(1),
            "over budget": ((new - old).abs() > allowed + 1e-6 * old.abs()).any(1),
        }

    def _move_to(self, old: Tensor, edge: Tensor) -> Tensor:
        factor = (1 + (edge - old) / old.abs().maximum(self._unit)).relu()
        return (factor.log2() / DOUBLINGS).where(self._grows, (edge - old) / self._span)


class Switches:
    """A lever for each free category or one-hot group, whose upper half picks a common value.

    It has no gradient: the search attack and random starts work these.
    """

    def __init__(
        self, rules: Sequence[Rule], groups: Mapping[str, list[int]], sample: Rows
    ) -> None:
        self._groups: dict[str, tuple[list[int], Tensor]] = {
            name: (places, _commonest(sample["numbers"][:, places].nan_to_num().argmax(1)))
            for name, places in groups.items()
            if all(rules[place].change in _FREE for place in places)
        }
        categories = [rule for rule in rules if rule.sort == "category"]
        self._categories: dict[str, tuple[int, Tensor]] = {
            rule.name: (place, _commonest(buckets[buckets != 0]))
            for place, rule in enumerate(categories)
            if rule.change in _FREE and (buckets := sample["categories"][:, place]).any()
        }
        self.names = (*self._groups, *self._categories)
        self.levers = tuple(f"switch {name}" for name in self.names)

    def highest(self, rows: Rows) -> Tensor:
        numbers = rows["numbers"]
        is_known = [
            numbers.new_zeros(len(numbers), 0, dtype=torch.bool),
            *(numbers[:, places].sum(1, keepdim=True) == 1 for places, _ in self._groups.values()),
            *(rows["categories"][:, [place]] != 0 for place, _ in self._categories.values()),
        ]
        return STEP_BUDGET * torch.cat(is_known, 1)

    def apply(self, numbers: Tensor, categories: Tensor, moves: Tensor) -> tuple[Tensor, Tensor]:
        if not self.names:
            return numbers, categories
        numbers, categories = numbers.clone(), categories.clone()
        shares = iter((2 * moves / STEP_BUDGET - 1).T)
        for (places, choices), share in zip(self._groups.values(), shares, strict=False):
            flags = torch.eye(len(places))[_pick(choices, share)]
            numbers[:, places] = flags.where(share[:, None] > 0, numbers[:, places])
        for (place, choices), share in zip(self._categories.values(), shares, strict=True):
            categories[:, place] = _pick(choices, share).where(share > 0, categories[:, place])
        return numbers, categories

    def faults(self, before: Rows, after: Rows, budget: float) -> dict[str, Tensor]:
        flags = [place for places, _ in self._groups.values() for place in places]
        is_switched = differs(before["numbers"][:, flags], after["numbers"][:, flags]).any(1)
        is_strange = torch.zeros_like(is_switched)
        for place, choices in self._categories.values():
            new = after["categories"][:, place]
            is_new = new != before["categories"][:, place]
            is_switched = is_switched | is_new
            is_strange |= is_new & ~torch.isin(new, choices)
        return {
            "over budget": is_switched & (budget < STEP_BUDGET / 2),
            "a category took a value that it never has": is_strange,
        }


def _commonest(values: Tensor) -> Tensor:
    """The commonest last, where a lever at its bound finds it."""
    distinct, counts = torch.unique(values, return_counts=True)
    commonest: Tensor = distinct[counts.argsort(stable=True)[-_MOST_CHOICES:]]
    return commonest


def _pick(choices: Tensor, share: Tensor) -> Tensor:
    return choices[(share * len(choices)).long().clamp(0, len(choices) - 1)]
