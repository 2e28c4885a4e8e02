"""Sorts alerts by what sets them apart, whoever raised them.

The highest-scoring alert leads a pattern: the features that raise its score, each with a weight.
Alerts that depart from the usual in the same way join it, and the highest left leads the next.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tocsin.model.model import Model

NO_PATTERN = -1
_MOST_PATTERNS = 48
_MOST_TRAITS = 8
# A feature is a trait only if it matters at least this much, next to the one that matters most.
_LEAST_EFFECT = 0.2
_LEAST_MATCH = 0.6


class Trait(NamedTuple):
    """A test of one feature, and its share of a pattern's weight."""

    name: str
    holds: pl.Expr
    weight: float


Pattern = Sequence[Trait]


def comparable(model: Model, inputs: pl.DataFrame) -> pl.DataFrame:
    """Each feature that has a usual value, as text or as a number; null where it is masked."""
    columns = []
    for name, feature in model.features.items():
        if name in model.manifest.usual and inputs.schema.get(name) != pl.Binary:
            value = pl.col(name) if name in inputs else pl.repeat(None, len(inputs))
            number = value.cast(pl.Float64, strict=False).fill_nan(None)
            columns.append((value.cast(pl.String) if feature.is_category else number).alias(name))
    return inputs.select(columns)


def find_patterns(model: Model, sample: pl.DataFrame) -> list[Pattern]:
    """The patterns among `comparable` alerts, which come highest score first."""
    patterns: list[Pattern] = []
    for _ in range(_MOST_PATTERNS):
        if sample.is_empty():
            break
        leader, sample = sample[0], sample[1:]
        if pattern := _pattern(model, leader):
            patterns.append(pattern)
            sample = sample.filter(~_matches(pattern))
    return patterns


def match_patterns(patterns: Iterable[Pattern], alerts: pl.DataFrame) -> pl.Series:
    """For each `comparable` alert, the first pattern that it fits."""
    fits = [pl.when(_matches(each)).then(place) for place, each in enumerate(patterns)]
    return alerts.with_columns(pl.coalesce(*fits, pl.lit(NO_PATTERN)).alias("source"))["source"]


def _matches(pattern: Pattern) -> pl.Expr:
    weights = (trait.holds.fill_null(False) * trait.weight for trait in pattern)
    return pl.sum_horizontal(weights) >= _LEAST_MATCH


def _pattern(model: Model, leader: pl.DataFrame) -> Pattern:
    seen, usual = leader.row(0, named=True), model.manifest.usual
    effects = _effects(model, leader)
    strongest = np.argsort(-effects, kind="stable")[:_MOST_TRAITS]
    kept = [place for place in strongest if effects[place] > max(0, _LEAST_EFFECT * effects.max())]
    return [
        Trait(name, _like(name, seen[name], usual[name]), effects[place] / effects[kept].sum())
        for place in kept
        for name in [leader.columns[place]]
    ]


def _effects(model: Model, leader: pl.DataFrame) -> NDArray[np.float64]:
    """[features], how far the score falls when each alone is put back to its usual value."""
    trial = pl.int_range(leader.width + 1)
    trials = leader[[0] * (leader.width + 1)].select(
        pl.when(trial == place)
        .then(pl.lit(model.manifest.usual[name], dtype))
        .otherwise(name)
        .alias(name)
        for place, (name, dtype) in enumerate(leader.schema.items())
    )
    scores = model.run(trials).score.astype(np.float64)
    return np.asarray(scores[-1] - scores[:-1]).round(3)


def _like(name: str, seen: Any, usual: Any) -> pl.Expr:
    """Whether a value is nearer to the leader's than to the usual one, on a log scale."""
    value = pl.col(name)
    if seen is None or isinstance(seen, str):
        return value.eq_missing(seen)
    if usual is None:
        return value.is_not_null()
    halfway = float(np.sinh((np.arcsinh(seen) + np.arcsinh(usual)) / 2))
    return value >= halfway if seen > usual else value <= halfway
