"""How regular a channel's connections are, measured on many channels' samples at once."""

import numpy as np

from tocsin.records.flows import TCP
from tocsin.rules.observed import Array

# `evidence` is in powers of ten, for a timer against chance. `jitter` and `size_spread` are median
# deviations as shares of `period` and `size`.
RHYTHM = np.dtype(
    [(name, "f8") for name in ("period", "jitter", "beats", "evidence", "size", "size_spread")]
)

_SAME_BEAT_SECONDS = 1.0
# How far from the period a beat may fall, as a share of it. The best fit is taken.
_TOLERANCES = np.array([0.03, 0.15, 0.35, 0.6])
_ON_BEAT = 0.9  # the share of a timer's intervals that fall within the tolerance
_MOST_MISSED = 0.4


def median(values: Array) -> Array:
    """The lower median of each row, ignoring NaN."""
    middle = np.maximum((~np.isnan(values)).sum(1) - 1, 0) // 2
    return np.asarray(np.sort(values)[np.arange(len(values)), middle])


def rhythm(samples: Array, is_used: Array) -> Array:
    """A `RHYTHM` for each row of samples, from those that `is_used`."""
    gaps = np.diff(_beats(samples, is_used))
    period = median(gaps)
    # The median of a few jittered intervals is rough; the mean of those near it is better.
    ratio = gaps / period[:, None]
    is_near = (ratio > 0.5) & (ratio < 1.6)
    period = _mean(gaps, is_near)
    ratio = gaps / period[:, None]
    result = np.zeros(len(samples), RHYTHM)
    result["period"] = period
    result["jitter"] = median(np.where(is_near, abs(ratio - median(ratio)[:, None]), np.nan))
    result["beats"] = (intervals := (~np.isnan(gaps)).sum(1)) + 1
    for tolerance in _TOLERANCES:
        is_on = abs(ratio - 1) <= tolerance
        skips = np.rint(ratio)
        is_missed = ~is_on & (skips >= 2) & (skips <= 4) & (abs(ratio - skips) <= tolerance * skips)
        on = is_on.sum(1)
        off = intervals - on - np.minimum(is_missed.sum(1), _MOST_MISSED * intervals)
        # Of exponential intervals with this median, this share would fall as close.
        chance = np.sinh(tolerance * np.log(2))
        # One interval is spent on finding the period.
        evidence = (on - 1) * np.log10(_ON_BEAT / chance) + off * np.log10(
            (1 - _ON_BEAT) / (1 - chance)
        )
        result["evidence"] = np.maximum(result["evidence"], evidence * (on >= 0.55 * intervals))
    sizes = np.where(is_used, samples["sent"], np.nan)
    result["size"] = size = median(sizes)
    result["size_spread"] = median(abs(sizes - size[:, None])) / np.maximum(size, 1)
    return result


def _beats(samples: Array, is_used: Array) -> Array:
    """When each new connection, or burst of them, began: sorted, with NaN after."""
    times = np.where(is_used, samples["time"], np.nan)
    # Sensors log a resent SYN, or an idle connection's keep-alive, as another flow from its port.
    is_piece = (samples["protocol"] == TCP) & ~samples["ended"] & (samples["src_port"] > 0)
    port = np.where(is_piece & is_used, samples["src_port"], np.nan)
    order = np.lexsort((times, port))
    times, port = (np.take_along_axis(values, order, 1) for values in (times, port))
    times[:, 1:][port[:, 1:] == port[:, :-1]] = np.nan
    times.sort()
    times[:, 1:][np.diff(times) < _SAME_BEAT_SECONDS] = np.nan
    return np.sort(times)


def _mean(values: Array, where: Array) -> Array:
    return np.asarray(np.where(where, values, 0).sum(1) / where.sum(1))
