"""Counts of a file's printable strings and of telling words, taken 64 bytes at a time."""

import numpy as np

from tocsin.compiled import Array, Bytes, Record, entry_point, inlined
from tocsin.readers.files.masks import BLOCK_BYTES, Mask, between, ones, zeros_above, zeros_below
from tocsin.records.file_measures import LONG_STRING, MARKERS, SHORTEST_STRING

TALLY = np.dtype(
    [
        *((name, np.int64) for name in ("strings", "long_strings", "longest", "bytes", "wide")),
        ("markers", np.int64, len(MARKERS)),
        # How the last block ended.
        ("run", np.int64),
        ("printable", np.uint64),
        ("letters", np.uint64),
    ]
)
_WORDS = [(kind, word) for kind, (_, words) in enumerate(MARKERS.values()) for word in words]
# A row for each word: its kind of marker, its length and its bytes.
_MARKERS = np.array([[k, len(w), *w.ljust(BLOCK_BYTES, b"\0")] for k, w in _WORDS], np.uint8)
_OPENINGS = np.unique(_MARKERS[:, 2:4], axis=0)


@entry_point
def count_strings(chunk: Bytes, length: int, tallies: Array, row: int) -> None:
    """`chunk` goes on for two blocks after `length`, with the file's next bytes or with zeros."""
    tally = tallies[row]
    for start in range(0, length, BLOCK_BYTES):
        inside = ~np.uint64(0) >> np.uint64(max(start + BLOCK_BYTES - length, 0))
        printable = between(chunk, start, 0x20, 0x7E) & inside
        # A letter of UTF-16 is marked at its second byte.
        letters = between(chunk, start, 0, 0) & inside & _delayed(printable, tally.printable, 1)
        strings, characters = _runs(printable, tally.printable, 1)
        tally.strings += strings
        tally.bytes += characters
        tally.wide += 2 * _runs(letters, tally.letters, 2)[1]
        tally.printable, tally.letters = printable, letters
        _follow_run(printable, tally)
        _count_markers(chunk, start, inside, tally)


@inlined
def _delayed(mask: Mask, before: Mask, places: int) -> Mask:
    """For each byte, the bit of the byte that many places earlier."""
    return mask << np.uint64(places) | before >> np.uint64(BLOCK_BYTES - places)


@inlined
def _runs(mask: Mask, before: Mask, step: int) -> tuple[int, int]:
    """The runs that become long enough in this block, and the characters that it adds to runs."""
    enough = mask
    for back in range(1, SHORTEST_STRING):
        enough &= _delayed(mask, before, back * step)
    new = ones(enough & ~_delayed(mask, before, SHORTEST_STRING * step))
    return new, ones(enough) + new * (SHORTEST_STRING - 1)


@inlined
def _follow_run(printable: Mask, tally: Record) -> None:
    """A long string cannot lie within a block, so it is found at the blocks' edges."""
    opening = zeros_below(~printable)
    run = tally.run + opening
    tally.long_strings += (tally.run < LONG_STRING) & (run >= LONG_STRING)
    tally.longest = max(tally.longest, run)
    tally.run = run if opening == BLOCK_BYTES else zeros_above(~printable)
    if tally.longest < BLOCK_BYTES:
        inner = 0
        while printable:
            printable &= printable << np.uint64(1)
            inner += 1
        tally.longest = max(tally.longest, inner)


@inlined
def _count_markers(chunk: Bytes, start: int, inside: Mask, tally: Record) -> None:
    likely = np.uint64(0)
    for n in range(len(_OPENINGS)):
        first, second = _OPENINGS[n, 0], _OPENINGS[n, 1]
        likely |= between(chunk, start, first, first) & between(chunk, start + 1, second, second)
    likely &= inside
    while likely:
        at = start + zeros_below(likely)
        likely &= likely - np.uint64(1)
        for n in range(len(_MARKERS)):
            same = 0
            while same < _MARKERS[n, 1] and chunk[at + same] == _MARKERS[n, 2 + same]:
                same += 1
            if same == _MARKERS[n, 1]:
                tally.markers[_MARKERS[n, 0]] += 1
