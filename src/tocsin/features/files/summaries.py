"""What a byte plot says, in several views that depend on no data.

A plot's rows are stretches of the file, so most views describe rows: in their order, at the
file's ends, or wherever they lie. Changing a view changes the format of stored models.
"""

from collections.abc import Mapping
from typing import TypeAlias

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

_PLOTS_AT_ONCE = 16  # their scratch arrays stay in the processor's cache

# A row's traits, and values of each that span executables' rows in about even steps.
_TONE, _SPREAD, _ROUGHNESS, _CHANGE, _NEXT_PIXEL, _FOURTH_PIXEL, _NEXT_ROW, _SKEW = range(8)
_TRAIT_SCALES = (
    (0, 50, 90, 115, 127.5, 140, 255),
    (-1.2, 1.3, 2.1, 2.8, 4.5),
    (-1.2, 1.3, 2.0, 2.7, 4.5),
    (-1.2, 1.4, 2.2, 3.0, 5.0),
    (-0.6, 0.15, 0.3, 0.55, 1),
    (-0.6, -0.08, 0.03, 0.2, 1),
    (-0.6, -0.03, 0.17, 0.45, 1),
    (-3, -0.25, 0.05, 0.45, 5),
    (0, 0.9, 1.07, 1.3, 3.5),  # kurtosis
    (0, 20, 65, 105, 200),  # the darkest pixel
)
_TRAIT_WEIGHTS = np.array([2, 1, 1, 1, 0.7, 0.5, 0.7, 0.7, 0.5, 0.5], np.float32)

# Averaged over a pixel, zeros give 0, code and text 60 to 120, and random bytes 127.5.
_TONE_EDGES = (4, 16, 32, 48, 64, 80, 92, 104, 116, 124, 132, 144, 168, 200, 240)
_TONE_BIN = (np.digitize(np.arange(256), _TONE_EDGES) * 8).astype(np.uint8)
_OCTAVE = np.log2(np.arange(256) + 1).clip(max=7).astype(np.uint8)
_ROW_TONES = np.array([0, 20, 40, 60, 80, 95, 110, 120, 127.5, 140, 180, 250], np.float32)
_ROW_TONE_WIDTHS = np.array([6, 10, 10, 10, 10, 8, 6, 4, 2, 10, 25, 30], np.float32)
_ALIKE_TONES = 2

_ROW_RANKS = [0, 3, 8, 16, 32, 47, 55, 60, 63]
_STEP_RANKS = [0, 1, 2, 4, 8, 16, 24, 38, 46, 54, 58, 60, 61, 62]
_END_ROWS = [0, 1, 2, 3, -4, -3, -2, -1]

_ANGLES = 2 * np.pi * np.outer(np.arange(PLOT_SIDE), np.arange(1, 33)) / PLOT_SIDE
_WAVES = np.hstack([np.cos(_ANGLES), np.sin(_ANGLES)]).astype(np.float32)
_PRIMES = [n for n in range(2, 72) if all(n % factor for factor in range(2, n))]


def summarise(plots: NDArray[np.uint8]) -> Floats:
    """[plots, `WIDTH`], from [plots, 64, 64]."""
    summaries = np.empty((len(plots), WIDTH), np.float32)
    for start in range(0, len(plots), _PLOTS_AT_ONCE):
        part = plots[start : start + _PLOTS_AT_ONCE]
        views = [view.reshape(len(part), -1) for view in _views(part)]
        np.concatenate(views, axis=1, out=summaries[start : start + _PLOTS_AT_ONCE])
    return summaries


def outline(plots: NDArray[np.uint8]) -> Floats:
    """[plots, 160]: the rows' traits by band and by rank, on a scale that suits any files."""
    even = _evened(_row_traits(plots.astype(np.float32))[0])
    return np.asarray(np.hstack([even, np.sort(even)]).reshape(len(plots), -1, 8).mean(2))


def _views(plots: NDArray[np.uint8]) -> list[Floats]:
    count, pixels = len(plots), plots.astype(np.float32)
    traits, shapes = _row_traits(pixels)
    tones = traits[:, _TONE]
    power = _power(shapes)
    even = _evened(traits)
    return [
        *_histograms(plots),
        tones,
        traits[:, [_SPREAD, _ROUGHNESS]],
        traits[:, _CHANGE],
        _steps(tones),
        traits.reshape(count, -1, 8, 8).mean(3),
        np.sort(traits)[..., _ROW_RANKS],
        traits[..., _END_ROWS],
        pixels[:, 0],
        shapes[:, 0],
        pixels[:, 0] - pixels[:, 1],
        shapes[:, -1],
        np.log(power.mean(1) + 0.01),
        np.log(power.reshape(count, 4, 16, 32).mean(2).reshape(count, 32, 4).mean(2) + 0.01),
        _rows_by_tone(traits),
        _nearest_rows(even, rows=1, traits=10),
        _nearest_rows(even, rows=2, traits=10),
        _nearest_rows(even, rows=3, traits=4),
    ]


def _row_traits(pixels: Floats) -> tuple[Floats, Floats]:
    """[plots, traits, rows], and each row's pixels brought to mean 0 and variance 1."""

    def mean_product(first: Floats, second: Floats) -> Floats:
        return np.asarray(np.einsum("prc,prc->pr", first, second) / first.shape[2])

    def mean_size(values: Floats) -> Floats:
        return np.asarray(np.log(np.einsum("prc->pr", np.abs(values)) / values.shape[2] + 0.3))

    def for_last_too(between_rows: Floats) -> Floats:
        return np.hstack([between_rows, between_rows[:, -1:]])

    tones = np.einsum("prc->pr", pixels) / PLOT_SIDE
    centred = pixels - tones[..., None]
    spreads = np.sqrt(mean_product(centred, centred) + 0.1)
    shapes = centred / spreads[..., None]
    squares = shapes * shapes
    traits = [
        tones,
        np.log(spreads),
        mean_size(np.diff(pixels, axis=2)),
        for_last_too(mean_size(np.diff(pixels, axis=1))),
        mean_product(shapes[..., 1:], shapes[..., :-1]),
        mean_product(shapes[..., 4:], shapes[..., :-4]),
        for_last_too(mean_product(shapes[:, 1:], shapes[:, :-1])),
        mean_product(squares, shapes),
        np.log(mean_product(squares, squares) + 0.1),
        pixels.min(2),
    ]
    return np.stack(traits, 1), shapes


def _histograms(plots: NDArray[np.uint8]) -> list[Floats]:
    """Of tones; of tones by the step to the next pixel; and of how four neighbours compare."""
    signed = plots.astype(np.int16)
    across, down = np.diff(signed, axis=2), np.diff(signed, axis=1)
    by_roughness = _TONE_BIN.take(plots[..., 1:]) + _OCTAVE.take(np.abs(across))
    wide, tall = (
        (step > _ALIKE_TONES).view(np.uint8) + (step >= -_ALIKE_TONES) for step in (across, down)
    )
    sideways = 3 * wide[:, 1:-1, 1:] + wide[:, 1:-1, :-1]
    texture = 9 * sideways + 3 * tall[:, 1:, 1:-1] + tall[:, :-1, 1:-1]
    return [
        np.array([np.bincount(plot.ravel(), minlength=bins) for plot in codes], np.float32)
        for codes, bins in ((plots >> 2, 64), (by_roughness, 128), (texture, 81))
    ]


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
    # Multiples of the roots of primes spread evenly, and need no random numbers.
    spread = np.outer(np.sqrt(_PRIMES[: rows * traits]), np.arange(1, 97)) % 1
    probes = spread.astype(np.float32) * np.tile(_TRAIT_WEIGHTS[:traits], rows)[:, None]
    places = PLOT_SIDE - rows + 1
    runs = np.concatenate([even[:, :traits, row : row + places] for row in range(rows)], 1)
    squares = runs.transpose(0, 2, 1) @ (-2 * probes)
    squares += np.square(runs).sum(1)[..., None]
    return np.asarray(np.sqrt(np.maximum(squares.min(1) + np.square(probes).sum(0), 0)))
