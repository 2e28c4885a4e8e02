"""Which stretches of the training data some input may fairly be compared with."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tocsin.model.model import Model
from tocsin.model.reference import Reference
from tocsin.records.batch import TIME

HOUR_S, DAY_S = 3600, 86400
# So much of a day passes for a whole one.
WHOLE_DAY = 0.85

_LEAST_RECORDS, _LEAST_ITEMS = 250, 100
_BUSY_SHARE = 0.5
_EPOCH_WEEKDAY, _SATURDAY = 3, 5
_STRAY_SHARE = 0.02


def least_records(model: Model) -> int:
    return _LEAST_ITEMS if model.kind.stands_alone else _LEAST_RECORDS


def seconds_of(scopes: pl.DataFrame) -> NDArray[np.int64]:
    """The times that the records have."""
    if scopes.schema.get("time") != TIME:
        return np.empty(0, np.int64)
    return scopes["time"].drop_nulls().dt.epoch("s").to_numpy()


def span_s(seconds: NDArray[np.int64]) -> float:
    """A few stray times do not lengthen it."""
    if not len(seconds):
        return 0
    first, last = np.quantile(seconds, [_STRAY_SHARE, 1 - _STRAY_SHARE])
    return float(last - first) / (1 - 2 * _STRAY_SHARE)


def is_enough(reference: Reference, seconds: NDArray[np.int64], records: float) -> bool:
    if records >= reference.stretch_records:
        return True
    return bool(reference.stretch_s and span_s(seconds) >= reference.stretch_s)


def is_long(reference: Reference, seconds: NDArray[np.int64], records: float) -> bool:
    """A weekend or a holiday may be like a night, however long it lasts."""
    if not (reference.is_daily and len(seconds)):
        return records >= reference.long_records
    days, weekdays = span_s(seconds) / DAY_S, (seconds // DAY_S + _EPOCH_WEEKDAY) % 7
    covered = min(days, len(np.unique(seconds // HOUR_S)) * HOUR_S / DAY_S)  # without gaps
    is_busy = records >= _BUSY_SHARE * max(covered, 1) * reference.long_records
    return bool(days >= WHOLE_DAY and is_busy and (weekdays >= _SATURDAY).mean() < 0.5)
