"""An updated model's thresholds, though the benign records that set the old ones are gone."""

import math

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tocsin.features import cells
from tocsin.features.tabular import TableEncoder
from tocsin.learning.replay.summary import Arrays
from tocsin.model.manifest import Calibration
from tocsin.model.model import Model
from tocsin.pipeline import calibration

Scores = NDArray[np.float32]

_LEAST_PASSING = 8
_ROWS_FOR_POORER_LAYOUTS = 8_000


def carried_over(
    old: Model, new: Model, usual: Arrays, *, may_fall: bool
) -> tuple[Calibration, ...]:
    """Thresholds that as many stand-ins for the old usual records pass as passed the old ones.

    Stand-ins stray further than real records, or less far, but they do so under both nets.
    """
    rates, calibrations = (old.manifest.false_alarm_rate, new.manifest.false_alarm_rate), []
    for given in old.manifest.calibrations:
        rows = _without(old, usual, given.without)
        scores, anomalies = zip(
            *(m.fetch(rows, ("score", "anomaly")) for m in (old, new)), strict=True
        )
        moved = {"unknown_threshold": _equated(given.unknown_threshold, *anomalies, *rates)}
        if given.threshold is not None:
            limit = _equated(given.threshold, *scores, *rates)
            # Or for each false alarm that a verdict ends, another would begin.
            moved["threshold"] = limit if may_fall else max(limit, given.threshold)
        calibrations.append(given.model_copy(update=moved))
    return tuple(calibrations)


def raised_for(model: Model, held: pl.DataFrame) -> tuple[Calibration, ...]:
    """Raised where new held-out usual records pass them more often than chance explains.

    Raising them for less would, over many updates, leave them at the highest of many guesses.
    """
    everything, rate = np.ones(len(held), bool), model.manifest.false_alarm_rate
    filled = held.with_columns(pl.lit(None).alias(n) for n in model.features if n not in held)
    own = calibration.calibrate(
        model, filled, calibration.Roles(everything, everything), portable=True
    )
    needed, calibrations = {c.without: c for c in own}, []
    for given in model.manifest.calibrations:
        some = (
            filled.gather_every(len(held) // _ROWS_FOR_POORER_LAYOUTS + 1)
            if given.without
            else filled
        )
        outputs, expected = model.run(some.drop(given.without)), rate * len(some)
        raised = {
            name: max(limit, getattr(needed.get(given.without, given), name))
            for name, values in (
                ("threshold", outputs.score),
                ("unknown_threshold", outputs.anomaly),
            )
            if (limit := getattr(given, name)) is not None
            if (values > limit).sum() > expected + math.sqrt(expected) + 1
        }
        calibrations.append(given.model_copy(update=raised))
    return tuple(calibrations)


def _equated(limit: float, before: Scores, after: Scores, old_rate: float, rate: float) -> float:
    passing = max(int((before > limit).sum()), old_rate * len(before), _LEAST_PASSING)

    def around(scores: Scores, count: float) -> float:
        """The mean of the scores near that rank, which is steadier than any one of them."""
        first = min(int(count * 0.75), len(scores) - 1)
        return float(np.sort(scores)[::-1][first : int(count * 1.25) + 1].mean())

    return limit + around(after, passing * rate / old_rate) - around(before, passing)


def _without(model: Model, rows: Arrays, names: tuple[str, ...]) -> Arrays:
    if not names or not isinstance(encoder := model.encoder, TableEncoder):
        return rows
    missing = {"numbers": np.float32("nan"), "categories": cells.MISSING_BUCKET}
    return {
        part: np.where(
            [column.name in names for column in getattr(encoder, part)],
            missing[part],
            array[:_ROWS_FOR_POORER_LAYOUTS],
        )
        for part, array in rows.items()
    }
