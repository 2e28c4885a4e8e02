"""What a manifest says of a model's hardening."""

import math
from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import Literal, Self

from pydantic import Field

from tocsin.model.stored import Stored
from tocsin.records.constraints import Change, Formula, Rule, Sort

# The threats of a trial. Stand-ins are drawn from a summary, where an update brings too few.
Basis = Literal["held out", "learned", "stand-ins"]
_DIGITS = 2
_TOLERATED = 0.01


class KeptRule(Stored):
    """A `Rule`. Its range is widened to two digits, as an extreme is one record's own value."""

    name: str
    change: Change
    sort: Sort
    low: float | None = None
    high: float | None = None
    unit: float | None = None
    formula: Formula | None = None
    group: str | None = None
    drives: bool = False

    @classmethod
    def of(cls, rule: Rule) -> Self:
        ends = {"low": _rounded(rule.low, ROUND_FLOOR), "high": _rounded(rule.high, ROUND_CEILING)}
        unit = _rounded(rule.unit or math.inf, ROUND_CEILING)
        return cls.model_validate(vars(rule) | ends | {"unit": unit})

    @property
    def rule(self) -> Rule:
        low = -math.inf if self.low is None else self.low
        high = math.inf if self.high is None else self.high
        return replace(Rule(**dict(self)), low=low, high=high)


class Regimen(Stored):
    """The settings that were used, as `learning.hardening.settings.Harden` explains them."""

    budget: float = Field(gt=0, le=1)
    dropout: float = Field(ge=0, lt=1)
    stability: float = Field(ge=0)


class Outcome(Stored):
    """Alerts in a trial, each model at its own threshold."""

    false_alarms: int
    caught: int
    caught_under_attack: int


class Hardening(Regimen):
    """How a model was hardened, and what came of it.

    Attributes:
        allowed: What the budget lets an intruder do, in words.
        rules: Of a table's columns. An update has too few rows to infer them again.
        benign: The held-out benign records of the trial.
        strength: The share of the change in weights that was kept. Under 1, all of it lost threats.
        before: The same model without this hardening.
    """

    allowed: str
    levers: tuple[str, ...]
    rules: tuple[KeptRule, ...]
    basis: Basis
    threats: int
    benign: int
    strength: float = Field(1, ge=0, le=1)
    before: Outcome
    after: Outcome


def tolerated(threats: int) -> float:
    """How many of a trial's threats a hardening may lose."""
    return max(_TOLERATED * threats, 1)


def _rounded(value: float, way: str) -> float | None:
    if math.isinf(value):
        return None
    # From the digits that single precision holds, or 0.1 would be rounded up to 0.11.
    return float(Context(prec=_DIGITS, rounding=way).create_decimal(f"{value:.7g}"))
