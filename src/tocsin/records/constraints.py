"""What the columns of a table may hold, and how an intruder could change them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

# A column that `follows` is computed: by its formula, or else as a part of a flow.
Change = Literal["fixed", "up", "down", "any", "follows"]
Sort = Literal["number", "whole", "flag", "category"]


@dataclass(frozen=True)
class Term:
    """A sum of columns, which multiplies the rest of a formula or divides it."""

    added: tuple[str, ...]
    subtracted: tuple[str, ...] = ()
    divides: bool = False

    def __str__(self) -> str:
        return " - ".join([" + ".join(self.added), *self.subtracted])


@dataclass(frozen=True)
class Formula:
    """Such as `a + b`, `8 * a / b` or `(a + b) / c`."""

    terms: tuple[Term, ...]
    factor: float = 1.0

    @property
    def sources(self) -> tuple[str, ...]:
        return tuple(name for term in self.terms for name in (*term.added, *term.subtracted))

    def fraction(self, column: Callable[[str], Any]) -> tuple[Any, Any]:
        """Its numerator and denominator, over arrays or tensors."""
        above, below = self.factor, column(self.sources[0]) * 0 + 1
        for term in self.terms:
            total = sum(map(column, term.added)) - sum(map(column, term.subtracted))
            above, below = (above, below * total) if term.divides else (above * total, below)
        return above, below

    def __str__(self) -> str:
        if self.factor == 1 and len(self.terms) == 1 and not self.terms[0].divides:
            return str(self.terms[0])
        text = f"{self.factor:.7g}"
        for term in self.terms:
            is_sum = len(term.added) + len(term.subtracted) > 1
            text += (" / " if term.divides else " * ") + (f"({term})" if is_sum else str(term))
        return text.removeprefix("1 * ")


@dataclass(frozen=True)
class Rule:
    """One column.

    Attributes:
        unit: If given, a budget multiplies the value, counted from at least this much.
            Otherwise it is a share of the range.
        group: Exactly one of the flags that share this name is set.
        drives: It is an amount of a flow, which others follow. It can only rise, or stay.
    """

    name: str
    change: Change = "any"
    sort: Sort = "number"
    low: float = -math.inf
    high: float = math.inf
    unit: float | None = None
    formula: Formula | None = None
    group: str | None = None
    drives: bool = False

    @property
    def is_whole(self) -> bool:
        return self.sort in ("whole", "flag")
