"""The figure that reasons explain."""

import numpy as np
from numpy.typing import NDArray

from tocsin.features.streams import Arrays
from tocsin.model.model import Model

Floats = NDArray[np.float32]
Indices = NDArray[np.int64]


def standing(model: Model, arrays: Arrays, threats: Indices) -> Floats:
    """The scores of encoded rows, or where all classes are threats the log-odds of each row's.

    There a score says how sure the model is of any class, so it may rise as a record is undone.
    """
    if not model.manifest.only_names:
        return model.fetch(arrays, ["score"])[0]
    mean = model.fetch(arrays, ["logits"])[0].mean(1)
    is_own = np.arange(mean.shape[1]) == threats[:, None]
    return np.asarray(mean[is_own] - np.logaddexp.reduce(np.where(is_own, -np.inf, mean), axis=1))


def threats_of(model: Model, arrays: Arrays) -> Indices:
    """[rows], each one's likeliest class that is not benign."""
    return model.likeliest_threats(model.fetch(arrays, ["logits"])[0].mean(1))


def standing_of_copies(model: Model, arrays: Arrays, whole: int) -> Floats:
    """For changed copies of one record, which is itself in the row `whole`."""
    rows = len(next(iter(arrays.values())))
    threat = np.zeros(1, np.int64)
    if model.manifest.only_names:
        threat = threats_of(model, {name: array[[whole]] for name, array in arrays.items()})
    return standing(model, arrays, threat.repeat(rows))
