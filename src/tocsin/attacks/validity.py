"""Checks rows of numbers against their rules, and makes them valid."""

from collections.abc import Sequence
from graphlib import TopologicalSorter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tocsin.records.constraints import Formula, Rule

Numbers = NDArray[np.floating[Any]]
Marks = NDArray[np.bool_]

# Exporters round what they derive, and rows are kept in single precision.
TOLERANCE = 1e-3


def agree(first: Numbers, second: Numbers) -> Marks:
    with np.errstate(invalid="ignore"):
        return np.abs(first - second) <= TOLERANCE * np.minimum(np.abs(first), np.abs(second))


class Validity:
    """The rules of the columns of [rows, columns], in real units and NaN where missing.

    Attributes:
        groups: The places of each one-hot group's flags.
        formulas: The derived columns' places and formulas, each after those that it reads.
    """

    def __init__(self, rules: Sequence[Rule]) -> None:
        self.rules = tuple(rules)
        self.places = {rule.name: place for place, rule in enumerate(rules)}
        self.low = np.array([rule.low for rule in rules], np.float32)
        self.high = np.array([rule.high for rule in rules], np.float32)
        self.is_whole = np.array([rule.is_whole for rule in rules], bool)
        self.groups: dict[str, list[int]] = {}
        for place, rule in enumerate(rules):
            if rule.group:
                self.groups.setdefault(rule.group, []).append(place)
        derived = {rule.name: rule.formula for rule in rules if rule.formula}
        order = TopologicalSorter({name: each.sources for name, each in derived.items()})
        self.formulas = [(self.places[n], derived[n]) for n in order.static_order() if n in derived]

    def repaired(self, numbers: Numbers) -> NDArray[np.float32]:
        """The nearest valid rows. Missing values stay missing."""
        rows = numbers.astype(np.float64).clip(self.low, self.high)
        for places in self.groups.values():
            flags = np.nan_to_num(numbers[:, places], nan=-np.inf)
            rows[:, places] = np.eye(len(places))[flags.argmax(axis=1)]
        rows[:, self.is_whole] = rows[:, self.is_whole].round()
        rows[np.isnan(numbers)] = np.nan
        for place, formula in self.formulas:
            value = self.computed(place, formula, rows)
            is_known = np.isfinite(value) & ~np.isnan(rows[:, place])
            rows[is_known, place] = value[is_known]
        return rows.astype(np.float32)

    def faults(self, numbers: Numbers) -> dict[str, Marks]:
        """For each way to be invalid, [rows] that are. A derived column may leave its range."""
        is_outside = np.isfinite(numbers) & ((numbers < self.low) | (numbers > self.high))
        is_outside[:, [place for place, _ in self.formulas]] = False
        counts = numbers[:, self.is_whole]
        faults = {
            "out of range": is_outside.any(axis=1),
            "not whole": (np.isfinite(counts) & (counts != counts.round())).any(axis=1),
        }
        for name, places in self.groups.items():
            flags = numbers[:, places]
            faults[f"{name} is not one-hot"] = (flags.sum(1) != 1) & ~np.isnan(flags).any(axis=1)
        for place, formula in self.formulas:
            value, given = self.computed(place, formula, numbers), numbers[:, place]
            is_wrong = np.isfinite(value) & np.isfinite(given) & ~agree(value, given)
            faults[f"{self.rules[place].name} is not {formula}"] = is_wrong
        return faults

    def is_valid(self, numbers: Numbers) -> Marks:
        return np.asarray(~np.any(list(self.faults(numbers).values()), axis=0))

    def computed(self, place: int, formula: Formula, numbers: Numbers) -> Numbers:
        """[rows], what a derived column should hold; not finite where that is undefined."""
        with np.errstate(all="ignore"):
            above, below = formula.fraction(lambda n: numbers[:, self.places[n]].astype(float))
            value: Numbers = above / below
        return value.round() if self.is_whole[place] else value
