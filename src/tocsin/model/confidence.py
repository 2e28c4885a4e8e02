"""How scores become probabilities, and which records are too unsure to clear."""

from itertools import pairwise
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, model_validator

from tocsin.model.entropies import Entropies
from tocsin.model.stored import Stored

# docs/uncertainty.md defines them. A figure that a sort of model lacks is null.
COLUMNS = {
    "probability": pl.Float32,
    "aleatoric": pl.Float32,
    "epistemic": pl.Float32,
    "doubt": pl.Float32,
    "review": pl.Boolean,
    "p_value": pl.Float32,
}
# What every output gives of a record's verdict.
TOLD = {"score": pl.Float32, "label": pl.String, "alert": pl.Boolean, "unknown": pl.Boolean}
TOLD |= COLUMNS
# Of usual records, the share that is marked for review and is no alert.
REVIEW_SHARE = 0.005

_LEAST_LOG = -80

Figures = dict[str, NDArray[np.floating]]


class Curve(Stored):
    """A broken line over the score, which goes straight on beyond both its ends."""

    scores: tuple[float, ...] = Field(min_length=2)
    values: tuple[float, ...]

    @model_validator(mode="after")
    def _is_a_function(self) -> Self:
        if len(self.scores) != len(self.values) or any(a >= b for a, b in pairwise(self.scores)):
            raise ValueError("a curve needs rising scores, and a value for each")
        return self

    def at(self, scores: ArrayLike) -> NDArray[np.float64]:
        x, y = self.scores, self.values
        slopes = np.diff(y) / np.diff(x)
        piece = np.searchsorted(x[1:-1], scores)
        return np.asarray((y[:-1] - slopes * x[:-1])[piece] + slopes[piece] * scores)


class Scale(Stored):
    """What the scores mean for records that lack the features in `without`.

    Attributes:
        log_odds: Of a threat or, if no class is benign, of a right label. It never falls.
        log_p_value: Of the share of usual records that score at least as high.
        review_over: A record with more doubt is marked for review.
    """

    without: tuple[str, ...]
    log_odds: Curve | None
    log_p_value: Curve | None
    review_over: float

    def figures(
        self,
        scores: NDArray[np.float32],
        threshold: float | None,
        dissent: NDArray[np.float32] | None,
    ) -> Figures:
        """Those of `probability`, `p_value` and `doubt` that there are.

        The doubt is the mean of that of the alert and, with classes, that of the label.
        """
        figures: Figures = {}
        doubts: list[NDArray[np.floating]] = [] if dissent is None else [dissent]
        if self.log_p_value:
            log_p_values = self.log_p_value.at(scores)
            figures["p_value"] = _exp(np.minimum(log_p_values, 0))
        if self.log_odds:
            against = _exp(-self.log_odds.at(scores))
            figures["probability"] = chance = 1 / (1 + against)
            is_alert = True if threshold is None else scores > threshold
            doubts.append(np.where(is_alert, against * chance, chance))
        elif self.log_p_value and threshold is not None:
            doubts.append(_exp(-np.abs(log_p_values - self.log_p_value.at(threshold))) / 2)
        if doubts:
            figures["doubt"] = (doubts[0] + doubts[-1]) / 2
        return figures


class Confidence(Stored):
    """A scale for each of the manifest's calibrations.

    Attributes:
        base_rate: The share of threats among the records given for training, which the
            probability takes for granted. None unless there are benign classes and threats.
        is_held_out: Threats were held out. Otherwise the probability rests on learned ones.
    """

    scales: tuple[Scale, ...]
    base_rate: float | None = Field(None, gt=0, lt=1)
    is_held_out: bool = True

    def scale(self, without: tuple[str, ...]) -> Scale | None:
        return next((scale for scale in self.scales if scale.without == without), None)


def sureness(
    scale: Scale | None,
    scores: NDArray[np.float32],
    threshold: float | None,
    parts: Entropies | None,
    *,
    is_ensemble: bool,
) -> list[pl.Series]:
    """The `COLUMNS`. A lone net has no members to disagree, so no epistemic part."""
    figures = scale.figures(scores, threshold, parts.dissent if parts else None) if scale else {}
    if parts:
        figures["aleatoric"] = parts.aleatoric
    if parts and is_ensemble:
        figures["epistemic"] = parts.epistemic
    review = np.zeros(len(scores), bool)
    if scale and "doubt" in figures:
        review = figures["doubt"] > scale.review_over
    found = figures | {"review": review}
    return [
        pl.Series(name, found[name]) if name in found else _NOTHING[name].clear(len(scores))
        for name in COLUMNS
    ]


_NOTHING = pl.DataFrame(schema=COLUMNS).to_dict()


def _exp(logs: NDArray[np.float64]) -> NDArray[np.float32]:
    return np.exp(logs.clip(_LEAST_LOG, -_LEAST_LOG).astype(np.float32))
