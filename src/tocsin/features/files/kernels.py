"""The compiled passes over a plot's pixels. Their sums are of whole numbers, and so exact."""

import math

import numpy as np

from tocsin.compiled import Array, entry_point, inlined, signed
from tocsin.records.files import PLOT_SIDE

# Averaged over a pixel, zeros give 0, code and text 60 to 120, and random bytes 127.5.
_TONE_EDGES = (4, 16, 32, 48, 64, 80, 92, 104, 116, 124, 132, 144, 168, 200, 240)
_TONE_BIN = (np.digitize(np.arange(256), _TONE_EDGES) * 8).astype(np.uint8)
_OCTAVE = np.log2(np.arange(256) + 1).clip(max=7).astype(np.uint8)
_ALIKE_TONES = 2
_LAST = PLOT_SIDE - 1


@entry_point
def describe_rows(plots: Array, traits: Array, shapes: Array, centred: Array) -> None:
    """Fills [plots, 10, rows] with each row's traits, in the order that `summaries` gives.

    Args:
        shapes: Gets each row's pixels, brought to mean 0 and variance 1.
        centred: int32 [rows, columns] to work in.
    """
    for n in range(len(plots)):
        plot, own = plots[n], traits[n]
        for y in range(PLOT_SIDE):
            row, offsets = plot[y], centred[y]
            total, darkest = 0, 255
            for x in range(PLOT_SIDE):
                total += signed(row[x])
                darkest = min(darkest, signed(row[x]))
            squares = cubes = fourths = 0
            for x in range(PLOT_SIDE):
                offsets[x] = offset = PLOT_SIDE * signed(row[x]) - total
                squares += offset * offset
                cubes += offset * offset * offset
                fourths += offset * offset * offset * offset
            spread = math.sqrt(squares / PLOT_SIDE**3 + 0.1)
            unit = 1 / (PLOT_SIDE * spread)
            for x in range(PLOT_SIDE):
                shapes[n, y, x] = np.float32(offsets[x]) * np.float32(unit)
            own[0, y], own[1, y], own[9, y] = total / PLOT_SIDE, spread, darkest
            own[2, y] = _mean_difference(row[1:], row)
            own[4, y] = _mean_product(offsets[1:], offsets) * unit**2
            own[5, y] = _mean_product(offsets[4:], offsets) * unit**2
            own[7, y], own[8, y] = cubes / PLOT_SIDE * unit**3, fourths / PLOT_SIDE * unit**4
        for y in range(PLOT_SIDE):
            upper = min(y, _LAST - 1)
            units = PLOT_SIDE**2 * own[1, upper] * own[1, upper + 1]
            own[3, y] = _mean_difference(plot[upper], plot[upper + 1])
            own[6, y] = _mean_product(centred[upper], centred[upper + 1]) / units


@inlined
def _mean_difference(first: Array, second: Array) -> float:
    total = 0
    for x in range(len(first)):
        total += abs(signed(first[x]) - signed(second[x]))
    return total / len(first)


@inlined
def _mean_product(first: Array, second: Array) -> float:
    total = 0
    for x in range(len(first)):
        total += signed(first[x]) * signed(second[x])
    return total / len(first)


@entry_point
def count_pixels(plots: Array, tones: Array, by_roughness: Array, texture: Array) -> None:
    """Adds to histograms of tones, of tones by the next step, and of how neighbours compare."""
    for n in range(len(plots)):
        plot, counts = plots[n], texture[n]
        for y in range(PLOT_SIDE):
            row = plot[y]
            tones[n, row[0] >> 2] += 1
            for x in range(1, PLOT_SIDE):
                step = abs(signed(row[x]) - signed(row[x - 1]))
                tones[n, row[x] >> 2] += 1
                by_roughness[n, _TONE_BIN[row[x]] + _OCTAVE[np.uint8(step)]] += 1
        for y in range(1, _LAST):
            above, row, below = plot[y - 1], plot[y], plot[y + 1]
            for x in range(1, _LAST):
                sideways = 3 * _turn(row[x], row[x + 1]) + _turn(row[x - 1], row[x])
                downwards = 3 * _turn(row[x], below[x]) + _turn(above[x], row[x])
                counts[np.uint8(9 * sideways + downwards)] += 1


@inlined
def _turn(before: int, after: int) -> int:
    """0 if it gets darker, 2 if brighter, and 1 if it stays about the same."""
    step = signed(after) - signed(before)
    return signed(step > _ALIKE_TONES) + signed(step >= -_ALIKE_TONES)
