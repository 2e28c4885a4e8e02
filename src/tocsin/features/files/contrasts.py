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
    for label in range(len(table)):
        others = measures[is_usual if is_usual.any() else classes != label]
        table[label] = _contrast(measures[classes == label], others)
    return table


def merged_contrasts(
    earlier: Floats,
    sizes: NDArray[np.int64],
    measures: Floats,
    classes: NDArray[np.int64],
    benign: Sequence[bool],
) -> Floats:
    """The same after an update. The `earlier` quantiles stand in for the old files.

    Args:
        sizes: [old classes], how many files each had.
    """
    earlier, is_usual = np.where(earlier == UNKNOWN, np.nan, earlier), np.array(benign or [True])
    labels, table = np.arange(len(is_usual)), []
    counts = np.pad(sizes, (0, len(labels) - len(sizes)))
    for label in labels:
        # To a new class, the others are most nearly those of the smallest old one.
        old = earlier[label if label < len(sizes) else sizes.argmin()]
        are_others = is_usual if is_usual.any() else labels != label
        stand_ins = old[LOW:].repeat(-(-counts[are_others].sum() // len(_QUANTILES)), 0)
        own = np.vstack([old[:LOW].repeat(counts[label], 0), measures[classes == label]])
        table.append(_contrast(own, np.vstack([stand_ins, measures[are_others[classes]]])))
    return np.stack(table)


def _contrast(own: Floats, others: Floats) -> Floats:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "All-NaN slice")
        median = np.nanquantile(own, 0.5, axis=0, method="nearest")
        rows = np.vstack([median, np.nanquantile(others, _QUANTILES, axis=0, method="nearest")])
    return np.nan_to_num(rows.astype(np.float32), nan=UNKNOWN)
