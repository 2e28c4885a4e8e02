"""What a byte plot says, in several views that depend on no data.

A plot's rows are stretches of the file, so most views describe rows: in their order, at the
file's ends, or wherever they lie. Changing a view changes the format of stored models.
"""

from collections.abc import Mapping
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tocsin.records.files import PLOT_SIDE

Floats: TypeAlias = NDArray[np.float32]

# Each view's width, in the order of the summary.
VIEWS: Mapping[str, int] = {
    "tones": 64,
    "tones by roughness": 128,
    "texture": 81,
    "row tones": 64,
    "row roughness": 128,
    "row changes": 64,
    "steps": 26,
    "bands": 80,
    "row quantiles": 90,
    "ends": 80,
    "first row": 64,
    "first row's shape": 64,
    "first row against second": 64,
    "last row's shape": 64,
    "periods": 32,
    "periods by band": 32,
    "rows by tone": 72,
    "kinds of row": 96,
    "kinds of pair": 96,
    "kinds of triple": 96,
}
WIDTH = sum(VIEWS.values())

_PLOTS_AT_ONCE = 32  # their scratch arrays stay in the processor's cache

# A row's traits. Roughness is the mean step to the next pixel, and change that to the next row;
# the three after those are correlations.
_TONE, _SPREAD, _ROUGHNESS, _CHANGE, _NEXT_PIXEL, _FOURTH_PIXEL, _NEXT_ROW = range(7)
_SKEW, _KURTOSIS, _DARKEST = range(7, 10)
# These are logarithms, after so much is added.
_LOGARITHMIC = {_SPREAD: 0, _ROUGHNESS: 0.3, _CHANGE: 0.3, _KURTOSIS: 0.1}
# Values of each that span executables' rows in about even steps.
_TRAIT_SCALES = (
    (0, 50, 90, 115, 127.5, 140, 255),
    (-1.2, 1.3, 2.1, 2.8, 4.5),
    (-1.2, 1.3, 2.0, 2.7, 4.5),
    (-1.2, 1.4, 2.2, 3.0, 5.0),
    (-0.6, 0.15, 0.3, 0.55, 1),
    (-0.6, -0.08, 0.03, 0.2, 1),
    (-0.6, -0.03, 0.17, 0.45, 1),
    (-3, -0.25, 0.05, 0.45, 5),
    (0, 0.9, 1.07, 1.3, 3.5),
    (0, 20, 65, 105, 200),
)
_TRAIT_WEIGHTS = np.array([2, 1, 1, 1, 0.7, 0.5, 0.7, 0.7, 0.5, 0.5], np.float32)

_ROW_TONES = np.array([0, 20, 40, 60, 80, 95, 110, 120, 127.5, 140, 180, 250], np.float32)
_ROW_TONE_WIDTHS = np.array([6, 10, 10, 10, 10, 8, 6, 4, 2, 10, 25, 30], np.float32)

_ROW_RANKS = [0, 3, 8, 16, 32, 47, 55, 60, 63]
_STEP_RANKS = [0, 1, 2, 4, 8, 16, 24, 38, 46, 54, 58, 60, 61, 62]
_END_ROWS = [0, 1, 2, 3, -4, -3, -2, -1]

_BANDS = np.eye(8, dtype=np.float32).repeat(PLOT_SIDE // 8, 0) / (PLOT_SIDE // 8)
_ANGLES = 2 * np.pi * np.outer(np.arange(PLOT_SIDE), np.arange(1, 33)) / PLOT_SIDE
_WAVES = np.hstack([np.cos(_ANGLES), np.sin(_ANGLES)]).astype(np.float32)
_PROBES = 96
_PRIMES = [n for n in range(2, 72) if all(n % factor for factor in range(2, n))]


def summarise(plots: NDArray[np.uint8]) -> Floats:
    """[plots, `WIDTH`], from [plots, 64, 64]."""
    summaries = np.empty((len(plots), WIDTH), np.float32)
    for start in range(0, len(plots), _PLOTS_AT_ONCE):
        part = np.ascontiguousarray(plots[start : start + _PLOTS_AT_ONCE])
        views = [view.reshape(len(part), -1) for view in _views(part)]
        np.concatenate(views, axis=1, out=summaries[start : start + _PLOTS_AT_ONCE])
    return summaries


def outline(plots: NDArray[np.uint8]) -> Floats:
    """[plots, 160]: the rows' traits by band and by rank, on a scale that suits any files."""
    even = _evened(_row_traits(np.ascontiguousarray(plots))[0])
    return np.asarray(np.hstack([even, np.sort(even)]) @ _BANDS).reshape(len(plots), -1)


def _views(plots: NDArray[np.uint8]) -> list[NDArray[Any]]:
    count, pixels = len(plots), plots[:, :2].astype(np.float32)
    traits, shapes = _row_traits(plots)
    tones = traits[:, _TONE]
    power = _power(shapes).reshape(count, 4, 16, 32).mean(2)
    even = _evened(traits)
    return [
        *_histograms(plots),
        tones,
        traits[:, [_SPREAD, _ROUGHNESS]],
        traits[:, _CHANGE],
        _steps(tones),
        traits @ _BANDS,
        np.sort(traits)[..., _ROW_RANKS],
        traits[..., _END_ROWS],
        pixels[:, 0],
        shapes[:, 0],
        pixels[:, 0] - pixels[:, 1],
        shapes[:, -1],
        np.log(power.mean(1) + 0.01),
        np.log(power.reshape(count, 32, 4).mean(2) + 0.01),
        _rows_by_tone(traits),
        _nearest_rows(even, rows=1, traits=10),
        _nearest_rows(even, rows=2, traits=10),
        _nearest_rows(even, rows=3, traits=4),
    ]


def _row_traits(plots: NDArray[np.uint8]) -> tuple[Floats, Floats]:
    """[plots, traits, rows], and each row's pixels brought to mean 0 and variance 1."""
    from tocsin.features.files.kernels import describe_rows  # numba is slow to import

    traits = np.empty((len(plots), len(_TRAIT_SCALES), PLOT_SIDE), np.float32)
    shapes = np.empty(plots.shape, np.float32)
    describe_rows(plots, traits, shapes, np.empty(plots.shape[1:], np.int32))
    for trait, least in _LOGARITHMIC.items():
        traits[:, trait] = np.log(traits[:, trait] + least)
    return traits, shapes


def _histograms(plots: NDArray[np.uint8]) -> list[NDArray[np.int32]]:
    from tocsin.features.files.kernels import count_pixels

    counts = [np.zeros((len(plots), bins), np.int32) for bins in list(VIEWS.values())[:3]]
    count_pixels(plots, *counts)
    return counts


def _power(series: Floats) -> Floats:
    """[..., 32], the spectrum along the last axis."""
    squares = np.square(series @ _WAVES)
    return np.asarray(squares[..., :32] + squares[..., 32:])


def _steps(tones: Floats) -> Floats:
    """How the tone changes down the file, and where it does so most."""
    steps = np.diff(tones)
    spectrum = np.sqrt(_power((tones - tones.mean(1, keepdims=True))[:, None]))
    places = [steps.argmax(1), steps.argmin(1), tones.argmin(1), tones.argmax(1)]
    parts = [np.sort(steps)[:, _STEP_RANKS], np.log(spectrum.reshape(-1, 8, 4).mean(2) + 0.01)]
    return np.column_stack([*parts, *places]).astype(np.float32)


def _rows_by_tone(traits: Floats) -> Floats:
    """How many rows have each tone, and their traits."""
    away = (traits[:, _TONE, :, None] - _ROW_TONES) / _ROW_TONE_WIDTHS
    belonging = np.exp(-np.minimum(away * away / 2, 30))
    rows = belonging.sum(1, keepdims=True)
    sums = traits[:, [_SPREAD, _CHANGE, _NEXT_PIXEL, _NEXT_ROW, _SKEW]] @ belonging
    return np.concatenate([rows, sums / (rows + 0.3)], 1)


def _evened(traits: Floats) -> Floats:
    """The traits on comparable scales, each from 0 to its weight."""
    even = np.empty_like(traits)
    for index, scale in enumerate(_TRAIT_SCALES):
        heights = np.linspace(0, _TRAIT_WEIGHTS[index], len(scale))
        even[:, index] = np.interp(traits[:, index], scale, heights)
    return even


def _nearest_rows(even: Floats, *, rows: int, traits: int) -> Floats:
    """How near any run of rows comes to each of some fixed probes, wherever the run lies."""
    places = PLOT_SIDE - rows + 1
    runs = np.concatenate([even[:, :traits, row : row + places] for row in range(rows)], 1)
    terms = np.concatenate(
        [runs, np.square(runs).sum(1, keepdims=True), np.ones_like(runs[:, :1])], 1
    )
    # With the places first, the least is taken over long runs of memory.
    squares = np.empty((places, len(even), _PROBES), np.float32)
    np.matmul(terms.transpose(0, 2, 1), _probes(rows, traits), out=squares.transpose(1, 0, 2))
    return np.asarray(np.sqrt(np.maximum(squares.min(0), 0)))


@cache
def _probes(rows: int, traits: int) -> Floats:
    """Terms whose product with those of a run of rows is their squared distance."""
    # Multiples of the roots of primes spread evenly, and need no random numbers.
    spread = np.outer(np.sqrt(_PRIMES[: rows * traits]), np.arange(1, _PROBES + 1)) % 1
    probes = spread * np.tile(_TRAIT_WEIGHTS[:traits], rows)[:, None]
    return np.vstack([-2 * probes, np.ones(_PROBES), np.square(probes).sum(0)]).astype(np.float32)
