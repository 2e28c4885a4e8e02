"""Whether the windows would fit far better if all were shifted by whole hours.

A behaviour is a coarse cell in a few features, and counts once in each slice of time that has it.
An offset scores by how strongly behaviours keep to the shifted windows. A whole hour is advised
only if it beats the windows as typed by far, and nearly every arbitrary offset too.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tocsin.features.cells import BINS_PER_LEVEL, log_bins
from tocsin.features.context_inputs import joint_key
from tocsin.features.tabular import TableEncoder
from tocsin.records import wording
from tocsin.records.windows import Window, edges_us, memberships

MOST_HOURS = 14

_HOUR_S = 3600
_SLICE_WIDTHS_S = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600)  # each divides an hour
_SLICES_PER_WINDOW = 6
_MOST_SLICES = 1 << 15
_MOST_ROWS = 400_000
_SUBSETS, _SUBSET_SIZE, _BEHAVIOURS_PER_SUBSET = 16, 3, 24
_CODES = 1 << 20
_BLOCK = 8  # slices
_LONGEST_SILENCE_S = 1800

_LEAST_SCORE = 10.0
_LEAST_GAIN = 3.0
_MOST_CHANCE = 0.03


@dataclass(frozen=True)
class Shift:
    """Whole hours to add to every window.

    Attributes:
        chance: How often some whole hour would fit so well, were the windows placed at random.
    """

    hours: int
    chance: float

    @property
    def advice(self) -> str:
        return (
            f"The windows fit the data far better {hours_phrase(self.hours)}. Their clock or time "
            "zone may differ from the data's: check it, and --timezone."
        )


def hours_phrase(hours: int) -> str:
    return f"{wording.count(abs(hours), 'hour')} {'earlier' if hours < 0 else 'later'}"


def find_shift(
    windows: Sequence[Window],
    records: pl.DataFrame,
    host_columns: Sequence[str],
    inputs: Mapping[str, NDArray[Any]],
    encoder: TableEncoder,
    *,
    ignore: Collection[str] = (),
    weights: NDArray[Any] | None = None,
) -> Shift | None:
    """The shift that the records call for, if there is one.

    Args:
        records: A sample's `time` and host columns.
        inputs: The same rows, as `encoder.encode` gives them.
        ignore: Features to pass over. Host context mirrors the time, so name it here.
        weights: [rows], how many records each row stands for.
    """
    names = encoder.names
    columns = [*inputs["numbers"].T, *inputs["categories"].T]
    features = [column for name, column in zip(names, columns, strict=True) if name not in ignore]
    if not windows or not features or records["time"].null_count() == len(records):
        return None
    random = np.random.default_rng(0)
    seconds = (records["time"].dt.epoch("us") / 1e6).to_numpy()
    rows = _even_rows(windows, records, host_columns, weights, random)
    timeline = _Timeline(edges_us(windows) / 1e6, seconds[~np.isnan(seconds)])
    slices = timeline.slices(seconds[rows])
    rows, slices = rows[slices >= 0], slices[slices >= 0]
    if not len(rows):
        return None
    presence = np.concatenate(
        [_presence(codes, slices, timeline) for codes in _behaviours(features, rows, random)]
    )
    return _verdict(*_scores(presence, timeline), _HOUR_S // timeline.width_s)


class _Timeline:
    """Slices of the time within reach of the windows. What lies between reaches is cut out.

    Attributes:
        covered: [slices], whether a window as typed touches each.
        observed: [slices], whether the sensor seems to have been on.
    """

    def __init__(self, edges: NDArray[np.float64], seconds: NDArray[np.float64]) -> None:
        reach_s = (MOST_HOURS + 0.5) * _HOUR_S
        starts, ends = edges[:, np.argsort(edges[0])]
        # A window may be far longer than the data, which no shift changes.
        starts, ends = np.clip([starts, ends], seconds.min() - reach_s, seconds.max() + reach_s)
        latest = np.maximum.accumulate(ends)
        opens = np.r_[True, starts[1:] - latest[:-1] > 2 * reach_s]
        self._firsts = np.maximum(starts[opens] - reach_s, min(seconds.min(), starts[0]))
        lasts = np.minimum(latest[np.roll(opens, -1)] + reach_s, max(seconds.max(), latest[-1]))
        lengths = lasts - self._firsts
        wanted = min(np.median(ends - starts) / _SLICES_PER_WINDOW, 30)
        fine_enough = max((w for w in _SLICE_WIDTHS_S if w <= wanted), default=1)
        widths = (w for w in _SLICE_WIDTHS_S if lengths.sum() / w <= _MOST_SLICES)
        self.width_s = max(fine_enough, min(widths, default=_SLICE_WIDTHS_S[-1]))
        self._sizes = (lengths // self.width_s).astype(np.int64) + 1
        self._places = self._sizes.cumsum() - self._sizes
        self.size = min(int(self._sizes.sum()), _MOST_SLICES + len(lengths))
        self.reach = min(int(reach_s // self.width_s), self.size - 1)

        first, last = self.slices(starts), self.slices(np.maximum(ends - 1e-3, starts))
        self.covered = self._between(first[last >= 0], last[last >= 0])
        busy = np.flatnonzero(np.bincount(self.slices(seconds) + 1)[1:])
        is_brief = np.diff(busy) * self.width_s <= _LONGEST_SILENCE_S
        self.observed = self._between(busy[:-1][is_brief], busy[1:][is_brief])
        self.observed[busy] = True

    def slices(self, seconds: NDArray[np.float64]) -> NDArray[np.int64]:
        """The slice of each time, or -1."""
        part = np.searchsorted(self._firsts, seconds, "right") - 1
        within = ((seconds - self._firsts[part]) / self.width_s).astype(np.int64)
        place = self._places[part] + within
        return np.where((part >= 0) & (within < self._sizes[part]) & (place < self.size), place, -1)

    def _between(self, first: NDArray[np.int64], last: NDArray[np.int64]) -> NDArray[np.bool_]:
        steps = np.bincount(first, minlength=self.size + 1)
        steps -= np.bincount(last + 1, minlength=self.size + 1)
        return np.asarray(steps.cumsum()[:-1] > 0)


def _even_rows(
    windows: Sequence[Window],
    records: pl.DataFrame,
    host_columns: Sequence[str],
    weights: NDArray[Any] | None,
    random: np.random.Generator,
) -> NDArray[np.int64]:
    """Rows of the windows' hosts, all thinned alike, lest the thinning itself mark the windows."""
    rows = np.flatnonzero(records["time"].is_not_null().to_numpy())
    if all(window.hosts for window in windows):
        times = records["time"].drop_nulls().sort()
        hosts = tuple(dict.fromkeys(host for window in windows for host in window.hosts))
        always = Window(0, times[0], times[-1] + timedelta(seconds=1), hosts=hosts)
        rows = memberships(records, [always], host_columns)["index"].to_numpy().astype(np.int64)
    if not len(rows):
        return rows
    kept = np.ones(len(rows)) if weights is None else weights[rows] / weights[rows].max()
    return rows[random.random(len(rows)) < kept * min(1, _MOST_ROWS / kept.sum())]


def _behaviours(
    features: list[NDArray[Any]], rows: NDArray[np.int64], random: np.random.Generator
) -> Iterator[NDArray[np.int64]]:
    """For each of some subsets of the features, a code for each row."""
    varying = [f for f in features if len(np.unique(f[rows[:: len(rows) // 2000 + 1]])) > 1]
    varying = varying or features
    cells: dict[int, NDArray[np.int16]] = {}
    for _ in range(_SUBSETS):
        subset = random.permutation(len(varying))[:_SUBSET_SIZE].tolist()
        cells |= {place: _coarse(varying[place][rows]) for place in subset if place not in cells}
        yield (joint_key(*(cells[place] for place in subset)) % _CODES).astype(np.int64)


def _coarse(values: NDArray[Any]) -> NDArray[np.int16]:
    """Categories as they are, and numbers to within a factor of e."""
    if values.dtype.kind != "f":
        return values.astype(np.int16)
    cells = np.full(len(values), np.iinfo(np.int16).min, np.int16)
    cells[~np.isnan(values)] = log_bins(values) // BINS_PER_LEVEL
    return cells


def _presence(
    codes: NDArray[np.int64], slices: NDArray[np.int64], timeline: _Timeline
) -> NDArray[np.bool_]:
    """[behaviours, slices], for those that bunch most in time, wherever the windows may be."""
    pairs = pl.Series(codes * timeline.size + slices).unique().sort().to_numpy()
    code, place = np.divmod(pairs, timeline.size)
    is_new = np.diff(code, prepend=-1) != 0
    behaviour = is_new.cumsum() - 1
    present = np.bincount(behaviour)
    blocks = np.bincount(behaviour, is_new | (np.diff(place // _BLOCK, prepend=-1) != 0))
    observed = timeline.observed.sum()
    if_scattered = observed / _BLOCK * (1 - (1 - present / observed) ** _BLOCK)
    chosen = np.argsort(-present * np.log(if_scattered / blocks))[:_BEHAVIOURS_PER_SUBSET]
    rank = np.full(len(present), _BEHAVIOURS_PER_SUBSET)
    rank[chosen] = np.arange(len(chosen))
    presence = np.zeros((_BEHAVIOURS_PER_SUBSET + 1, timeline.size), np.bool_)
    presence[rank[behaviour], place] = True
    return presence[:-1]


def _scores(
    presence: NDArray[np.bool_], timeline: _Timeline
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """For each offset within reach: its score, and the observed slices that it covers."""
    length = 1 << (timeline.size + timeline.reach).bit_length()
    covered = np.fft.rfft(timeline.covered.astype(np.float32), length).conj()
    offsets = np.arange(-timeline.reach, timeline.reach + 1)

    def overlaps(marks: NDArray[np.bool_]) -> NDArray[np.int64]:
        spectrum = np.fft.rfft(marks.astype(np.float32), length)
        return np.rint(np.fft.irfft(spectrum * covered, length)[..., offsets]).astype(np.int64)

    total, inside = int(timeline.observed.sum()), overlaps(timeline.observed)
    counts = np.arange(total + 1)
    n_log_n = counts * np.log(counts.clip(1))
    scores = np.zeros(len(offsets))
    for subset in np.split(presence, _SUBSETS):
        present, kept = subset.sum(axis=1, keepdims=True), overlaps(subset)
        # The log-likelihood ratio of a two-by-two table: present or not, by inside or not.
        cells = (kept, present - kept, inside - kept, total - present - inside + kept)
        margins = (present, total - present, inside, total - inside)
        ratio = sum(n_log_n[c] for c in cells) - sum(n_log_n[m] for m in margins) + n_log_n[total]
        share = kept / present.clip(1)
        scores += (ratio * share * (kept * total > present * inside)).max(axis=0)
    return scores / _SUBSETS, inside


def _verdict(scores: NDArray[np.float64], inside: NDArray[np.int64], per_hour: int) -> Shift | None:
    offsets = np.arange(len(scores)) - len(scores) // 2
    is_possible = inside > 0
    candidates = np.flatnonzero(is_possible & (offsets % per_hour == 0) & (offsets != 0))
    if not len(candidates):
        return None
    best = candidates[scores[candidates].argmax()]
    chance = float((scores[is_possible] >= scores[best]).mean() * len(candidates))
    if scores[best] < max(_LEAST_SCORE, _LEAST_GAIN * scores[len(scores) // 2]):
        return None
    return Shift(int(offsets[best] // per_hour), chance) if chance <= _MOST_CHANCE else None
