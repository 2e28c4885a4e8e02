"""The stretches of a file that its score rests on, found by scoring it without each."""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from tocsin.features.files import summaries
from tocsin.features.files.encoder import SUMMARY
from tocsin.features.streams import Arrays
from tocsin.records import files
from tocsin.records.evidence import ByteRange

# How far each of some changed copies of an encoded file falls short of its score.
Effects = Callable[[Arrays], NDArray[np.float32]]

BANDS = 16
_MOST_RANGES = 3
# A band tells if it has this share of the greatest effect, and at least so much.
_LEAST_SHARE, LEAST_EFFECT = 0.3, 0.02


def telling_ranges(
    arrays: Arrays, effects_of: Effects, *, size: int, width: int | None = None
) -> tuple[ByteRange, ...]:
    """Ranges of one encoded file, with how far its score falls without each, the furthest first.

    A band of the picture is put aside by covering it with rows from all over the rest. The
    file's measures stay as they are.
    """
    name = files.PLOT if files.PLOT in arrays else files.HEAD
    picture = arrays[name][0]
    covered = {name: picture[_coverings(len(picture))]}
    if SUMMARY in arrays:
        covered[SUMMARY] = arrays[SUMMARY].repeat(BANDS, 0)
        covered[SUMMARY][:, : summaries.WIDTH] = summaries.summarise(covered[name])
    effects = effects_of(covered)
    if name == files.PLOT and width:
        # Rows of the file are shared out evenly, and the bytes after the last full one undrawn.
        rows = np.arange(BANDS + 1) * max(size // width, 1) / BANDS
        starts, ends = np.floor(rows[:-1]) * width, np.ceil(rows[1:]) * width
    else:
        starts = np.arange(BANDS) * (files.HEAD_BYTES // BANDS)
        ends = starts + files.HEAD_BYTES // BANDS
    is_telling = (effects >= max(_LEAST_SHARE * effects.max(), LEAST_EFFECT)) & (starts < size)
    runs = np.flatnonzero(np.diff(is_telling, prepend=False, append=False)).reshape(-1, 2)
    totals = [(round(float(effects[first:end].sum()), 2), first, end) for first, end in runs]
    return tuple(
        ByteRange(int(starts[first]), min(int(ends[end - 1]), size), effect)
        for effect, first, end in sorted(totals, reverse=True)[:_MOST_RANGES]
    )


@cache
def _coverings(side: int) -> NDArray[np.int64]:
    """[BANDS, side]: for each band, the rows of a picture that has it covered."""
    coverings = np.tile(np.arange(side), (BANDS, 1))
    height = side // BANDS
    for band, rows in enumerate(coverings):
        others = rows[rows // height != band]
        rows[band * height : (band + 1) * height] = others.reshape(height, -1)[:, BANDS // 2]
    return coverings
