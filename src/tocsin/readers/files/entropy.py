"""Counts of byte values, overall and by the entropy of the window that they lie in.

The joint histogram is after Saxe and Berlin (2015), with windows that do not overlap.
"""

import numpy as np

from tocsin.compiled import Array, Bytes, Record, entry_point, inlined
from tocsin.readers.files.masks import BLOCK_BYTES, between
from tocsin.records.file_measures import ENTROPY_BANDS, PARTS, WINDOW_BYTES

# Sums are over bytes, each with the entropy of its window.
TALLY = np.dtype(
    [
        ("values", np.int64, 256),
        ("bands", np.int64, (ENTROPY_BANDS, 16)),
        ("parts", np.float64, PARTS),
        *((name, np.float64) for name in ("lowest", "highest", "squares", "packed", "padding")),
    ]
)
_PACKED_BITS, _PADDING_BITS = 7.2, 1.0
# Neighbouring bytes go to different counters, so that a repeated value does not wait on itself.
_LANES = 8
_COUNTS = np.arange(WINDOW_BYTES + 1)
# Whole numbers, so that their sums are exact in any order.
_UNIT = 1 << 32
_COUNT_LOG_COUNT = np.round(_COUNTS * np.log2(np.maximum(_COUNTS, 1)) * _UNIT).astype(np.int64)


def new_counters() -> Array:
    return np.zeros(_LANES * 256, np.uint16)


@entry_point
def count_values(
    chunk: Bytes, length: int, offset: int, size: int, counters: Array, tallies: Array, row: int
) -> None:
    """`offset`, where the chunk lies in its file, starts a window."""
    tally = tallies[row]
    for start in range(0, length, WINDOW_BYTES):
        window = chunk[start : min(start + WINDOW_BYTES, length)]
        _count(window, counters)
        order = 0
        for value in range(256):
            order += _COUNT_LOG_COUNT[counters[value]]
        bits = (_COUNT_LOG_COUNT[len(window)] - order) / (_UNIT * len(window))
        values, band = tally.values, tally.bands[min(int(bits * 2), ENTROPY_BANDS - 1)]
        for value in range(256):
            values[value] += counters[value]
        for high in range(16):
            total = 0
            for low in range(16):
                total += counters[high * 16 + low]
            band[high] += total
        _note(bits, offset + start, len(window), size, tally)


@inlined
def _count(window: Bytes, counters: Array) -> None:
    """Leaves the count of each value in the first 256 counters."""
    for n in range(_LANES * 256):
        counters[n] = 0
    whole = len(window) - len(window) % BLOCK_BYTES
    for start in range(0, whole, BLOCK_BYTES):
        if not ~between(window, start, 0, 0):
            counters[0] += BLOCK_BYTES
            continue
        block = window[start:]
        for n in range(BLOCK_BYTES):
            counters[np.uint64(n % _LANES * 256) + block[n]] += 1
    for value in window[whole:]:
        counters[value] += 1
    for value in range(256):
        total = 0
        for lane in range(_LANES):
            total += counters[lane * 256 + value]
        counters[value] = total


@inlined
def _note(bits: float, start: int, length: int, size: int, tally: Record) -> None:
    if start == 0:
        tally.lowest = bits
    elif length == WINDOW_BYTES:  # a few last bytes would always be the lowest
        tally.lowest = min(tally.lowest, bits)
    tally.highest = max(tally.highest, bits)
    tally.squares += bits * bits * length
    tally.packed += length * (bits >= _PACKED_BITS)
    tally.padding += length * (bits < _PADDING_BITS)
    # In these units each part is `size` long.
    first, last = start * PARTS, (start + length) * PARTS
    for part in range(first // size, (last - 1) // size + 1):
        tally.parts[part] += bits * (min(last, (part + 1) * size) - max(first, part * size)) / PARTS
