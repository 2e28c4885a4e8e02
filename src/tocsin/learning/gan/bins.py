"""Table rows as a few bins for each column, and back.

Traffic has spikes at zero and at usual sizes, and tails that span many powers of ten. A net that
gives numbers smears the spikes. One that chooses among bins does not, and a bin is then filled with
a value that the column really had, so counts stay whole, ranges hold and categories exist.
"""

import numpy as np
from numpy.typing import NDArray

BINS = 12
MISSING = -1
_MOST_MODES = BINS // 2
# A class with this many values in a bin takes half of its draws there from any class.
_BORROWED = 4


def binned(
    values: NDArray[np.float32], weights: NDArray[np.float64], *, is_category: bool
) -> NDArray[np.int8]:
    """The bin of each of a column's values, or `MISSING` for one that is not finite.

    The commonest values have a bin each. Other numbers share bins of equal weight, in order.
    Other categories share one.
    """
    is_known = np.isfinite(values)
    distinct, places = np.unique(values[is_known], return_inverse=True)
    bin_of_value = np.arange(len(distinct))
    if len(distinct) > BINS:
        mass = np.bincount(places, weights[is_known])
        modes = np.argsort(-mass, kind="stable")[: BINS - 1 if is_category else _MOST_MODES]
        if not is_category:
            modes = modes[mass[modes] >= mass.sum() / BINS]
        mass[modes] = 0
        ranks = (mass.cumsum() - mass / 2) / mass.sum()
        shared = BINS - len(modes)
        bin_of_value = np.minimum(ranks * shared, shared - 1).astype(np.int64)
        bin_of_value[modes] = shared + np.arange(len(modes))
    bins = np.full(len(values), MISSING, np.int8)
    bins[is_known] = bin_of_value[places]
    return bins


def donors(
    bins: NDArray[np.int8],
    classes: NDArray[np.int64],
    wanted_bins: NDArray[np.int64],
    wanted_classes: NDArray[np.int64],
    random: np.random.Generator,
) -> NDArray[np.int64]:
    """For each wanted bin of one column, a real row in that bin: mostly one of the wanted class."""
    stride = classes.max() + 1
    keys = bins.astype(np.int64) * stride + classes
    order = np.argsort(keys, kind="stable")
    first_key = wanted_bins * stride
    own_start, own_end, start, end = np.searchsorted(
        keys[order],
        [first_key + wanted_classes, first_key + wanted_classes + 1, first_key, first_key + stride],
    )
    own = own_end - own_start
    is_own = random.random(len(own)) * (own + _BORROWED) < own
    first, last = np.where(is_own, [own_start, own_end], [start, end])
    return np.asarray(order[random.integers(first, last)])
