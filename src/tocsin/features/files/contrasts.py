"""How the measures of each class of files differ from those of the others."""

import warnings
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tocsin.features.files.summaries import Floats

# The rows of a class's contrast: its own median, and three quantiles of the other files.
OWN, LOW, MEDIAN, HIGH = range(4)
UNKNOWN = -1.0  # no measure is negative, and a model stores no NaN
_QUANTILES = (0.1, 0.5, 0.9)


def contrasts(measures: Floats, classes: NDArray[np.int64], benign: Sequence[bool]) -> Floats:
    """[classes, 4, measures]. The others are the benign files if there are any, or else the rest.

    Without labels there is one class, and all the files are the others.
    """
    table = np.full((max(len(benign), 1), 4, measures.shape[1]), np.nan, np.float32)
    if not measures.size:
        return table
    is_usual = np.array(benign or [True])[classes]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "All-NaN slice")
        for label, rows in enumerate(table):
            others = measures[is_usual if is_usual.any() else classes != label]
            rows[LOW:] = np.nanquantile(others, _QUANTILES, axis=0, method="nearest")
            rows[OWN] = np.nanquantile(measures[classes == label], 0.5, axis=0, method="nearest")
    return np.nan_to_num(table, nan=UNKNOWN)
