"""Sums up encoded rows by group, and draws stand-ins for them from that summary.

A group keeps a few marks for each field by itself, so what stood together in a row is lost.
No mark tells of a value, or of an extreme, that fewer than `_WITNESSES` of its rows share.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tocsin.features import cells
from tocsin.features.mail import fields
from tocsin.features.mail.encoder import TOKENS, TRICKS, UNKNOWN
from tocsin.learning.replay.partition import partition
from tocsin.model.heritage import Summary
from tocsin.records.reading import PAYLOAD

Array = NDArray[Any]
Arrays = Mapping[str, Array]
Random = np.random.Generator

# For each group: its class, and the records that it stands for.
CLASS, RECORDS = "class", "records"
LEAST_ROWS = 10
_WITNESSES = 3
_MARKS = 12
_NO_NUMBER = np.iinfo(np.int16).min
# In log bins. Between nearer marks lies a continuum; further ones are cases such as 0 and 1.
_CONTINUUM = 20
# A byte is kept only as its range: a control, a digit or sign, a capital, a small letter and so on.
_BYTE_RANGE = 32
_STRAYING, _HUGE = (1.5, 7), cells.LARGEST_NUMBER
_TOKEN_WITNESSES = 5
_COMMON_SHARE = 0.15


class _Form(NamedTuple):
    """How one input of a net is summed up for a group, and drawn for [groups, ...] of those."""

    keep: Callable[[Array], Array]
    draw: Callable[[Array, NDArray[np.int64], Random], Array]


def summarise(
    inputs: Arrays, points: NDArray[np.float32], label: int, records: float, most_groups: int
) -> Summary:
    """The summary of one class's rows, which stand for so many records. Too few give none."""
    if len(points) < LEAST_ROWS:
        return {}
    least_rows = 2 * LEAST_ROWS if TOKENS in inputs else LEAST_ROWS
    groups = partition(points, least_rows=least_rows, most_groups=most_groups)
    coded = {name: _log_bins(a) if name == "numbers" else a for name, a in inputs.items()}
    summary: Summary = {
        CLASS: np.full(len(groups), label, np.int16),
        RECORDS: np.array([len(rows) * records / len(points) for rows in groups], np.float32),
        **{n: np.stack([_FORMS[n].keep(a[rows]) for rows in groups]) for n, a in coded.items()},
    }
    if TOKENS in inputs:
        _fill_from_class(summary[TOKENS][:, 0], inputs[TOKENS])
    return summary


def joined(*parts: Arrays) -> dict[str, Array]:
    """Summaries, or rows, one after another."""
    filled = [part for part in parts if part]
    return {n: np.concatenate([part[n] for part in filled]) for n in (filled[0] if filled else ())}


def chosen(arrays: Arrays, which: Array) -> dict[str, Array]:
    return {name: array[which] for name, array in arrays.items()}


def stand_ins(summary: Summary, rows: int, random: Random) -> dict[str, Array]:
    """Encoded rows like those that were summed up, each group in proportion to its records."""
    shares = summary[RECORDS].astype(np.float64).cumsum()
    groups = np.searchsorted(shares, (np.arange(rows) + random.random()) / rows * shares[-1])
    groups = random.permutation(groups)
    return {n: form.draw(summary[n], groups, random) for n, form in _FORMS.items() if n in summary}


def blends(
    rows: Arrays, others: Arrays, count: int, random: Random, least_share: float = 0
) -> dict[str, Array]:
    """Each is one of the rows, with up to half more than that share of another's fields."""
    own, other = (random.integers(len(next(iter(a.values()))), size=count) for a in (rows, others))
    share = least_share + random.random((count, 1), np.float32) / 2
    return {
        name: np.where(
            random.random((count, array.shape[1]), np.float32) < share,
            others[name][other],
            array[own],
        )
        for name, array in rows.items()
    }


def strays(rows: Arrays, count: int, random: Random) -> dict[str, Array]:
    """Table rows of which one category, or a third of the numbers, are something quite else."""
    drawn = chosen(rows, random.integers(len(rows["numbers"]), size=count))
    numbers, categories = drawn["numbers"], drawn["categories"]
    is_renamed = random.random(count) < (0.5 if numbers.size else 1) * bool(categories.size)
    field = random.integers(max(categories.shape[1], 1), size=count)[is_renamed]
    categories[is_renamed, field] = random.integers(1, cells.BUCKETS, len(field))
    lots = random.random(numbers.shape)
    is_moved = (lots <= lots.min(1, keepdims=True, initial=1).clip(1 / 3)) & ~is_renamed[:, None]
    e_folds = random.uniform(*_STRAYING, numbers.shape) * random.choice([-1, 1], numbers.shape)
    moved = np.where(numbers == 0, 1, numbers.clip(-_HUGE, _HUGE)) * np.exp(e_folds)
    numbers[is_moved] = moved[is_moved]
    return drawn


def _log_bins(numbers: Array) -> Array:
    bins = np.full(numbers.shape, _NO_NUMBER, np.int16)
    bins[~np.isnan(numbers)] = cells.log_bins(numbers)
    return bins


def _places(rows: int) -> NDArray[np.int64]:
    return ((np.arange(_MARKS) + 0.5) * rows / _MARKS).astype(np.int64)


def _quantiles(values: Array) -> Array:
    """[marks, fields]."""
    places = _places(len(values)).clip(_WITNESSES - 1, len(values) - _WITNESSES)
    return np.sort(values, 0).take(places, 0)


def _common_values(buckets: Array) -> Array:
    marks = np.full((_MARKS, buckets.shape[1]), cells.MISSING_BUCKET, np.int16)
    for field, column in enumerate(np.sort(buckets, 0).T):
        counts = np.searchsorted(column, column, "right") - np.searchsorted(column, column)
        if len(common := column[counts >= _WITNESSES]):
            marks[:, field] = common[_places(len(common))]
    return marks


def _common_tokens(tokens: Array) -> Array:
    """[2, columns]: each channel's commonest buckets, and in how many rows of 1,000 each stands.

    The tokens that are too rare to be kept stand as unknown ones.
    """
    channels = []
    for channel in _channels(tokens):
        buckets, counts = np.unique(channel[channel > 0], return_counts=True)
        order = np.argsort(-counts, kind="stable")[: channel.shape[1] * 3 // 4]
        order = order[counts[order] >= _TOKEN_WITNESSES]
        kept = np.full((2, channel.shape[1]), UNKNOWN, np.int32)
        kept[1] = (
            1000 * (counts.sum() - counts[order].sum()) / len(tokens) / len(kept.T[len(order) :])
        )
        kept[:, : len(order)] = buckets[order], 1000 * counts[order] // len(tokens)
        channels.append(kept)
    return np.hstack(channels)


def _fill_from_class(kept: Array, tokens: Array) -> None:
    """Puts the whole class's rarer tokens, in no relation to any group, in place of unknown ones.

    Without them, a new class would claim every word that it shares with a few old messages.
    """
    random = np.random.default_rng(0)
    for own, channel in zip(_channels(kept), _channels(tokens), strict=True):
        buckets, counts = np.unique(channel[channel > 0], return_counts=True)
        is_rare = counts < _COMMON_SHARE * len(tokens)
        pool = np.repeat(np.where(counts < _WITNESSES, UNKNOWN, buckets), counts * is_rare)
        if len(pool):
            own[own == UNKNOWN] = random.choice(pool, int((own == UNKNOWN).sum()))


def _channels(tokens: Array) -> list[Array]:
    return np.split(tokens, np.cumsum(fields.WIDTHS)[:-1], axis=1)


def _draw_marks(marks: Array, groups: Array, random: Random) -> Array:
    places = random.integers(_MARKS, size=(len(groups), marks.shape[2]), dtype=np.uint8)
    drawn: Array = marks[groups[:, None], places, np.arange(marks.shape[2])]
    return drawn


def _draw_numbers(marks: Array, groups: Array, random: Random) -> Array:
    first, second = (_draw_marks(marks, groups, random).astype(np.int32) for _ in range(2))
    step = np.where(abs(second - first) < _CONTINUUM, second - first, 0)
    bins = np.rint(first + step * random.random(step.shape, np.float32) / 2).astype(np.int32)
    distinct, places = np.unique(bins, return_inverse=True)
    return np.array([_roundest(b) for b in distinct], np.float32)[places].reshape(bins.shape)


def _roundest(log_bin: int) -> float:
    """The value in a bin that real rows are likeliest to have, such as 1 and not 1.007."""
    if log_bin == _NO_NUMBER:
        return np.nan
    low, middle, high = (cells.value_at(log_bin + offset) for offset in (-0.5, 0, 0.5))
    return next((v for digits in range(3) if low <= (v := round(middle, digits)) <= high), middle)


def _draw_bytes(marks: Array, groups: Array, random: Random) -> Array:
    ranges = _draw_marks(marks, groups, random)
    within = random.integers(_BYTE_RANGE, size=ranges.shape, dtype=np.uint8)
    return np.where(ranges, (ranges - 1) * _BYTE_RANGE + within, 0).astype(np.uint8)


def _draw_tokens(kept: Array, groups: Array, random: Random) -> Array:
    buckets, shares = kept[groups, 0], kept[groups, 1]
    tokens = buckets * (random.integers(1000, size=buckets.shape, dtype=np.int16) < shares)
    # As in a message: in no order, and then zeros.
    lots = ((c, random.random(c.shape, np.float32) + (c == 0)) for c in _channels(tokens))
    return np.hstack([np.take_along_axis(channel, lot.argsort(1), 1) for channel, lot in lots])


# In the order of the nets' arguments.
_FORMS: Mapping[str, _Form] = {
    "numbers": _Form(_quantiles, _draw_numbers),
    "categories": _Form(_common_values, lambda *given: _draw_marks(*given).astype(np.int64)),
    PAYLOAD: _Form(lambda rows: _quantiles(rows // _BYTE_RANGE + (rows > 0)), _draw_bytes),
    TOKENS: _Form(_common_tokens, _draw_tokens),
    TRICKS: _Form(_quantiles, _draw_marks),
}
