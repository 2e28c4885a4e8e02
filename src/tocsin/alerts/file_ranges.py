"""The stretches of a file that its score rests on, found by scoring it without each."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from tocsin.features.files import summaries
from tocsin.features.files.encoder import SUMMARY
from tocsin.features.streams import Arrays
from tocsin.records import files
from tocsin.records.evidence import ByteRange

BANDS = 16
_MOST_RANGES, _MOST_OF_FILE = 3, 1 / 3
# A band tells if it has this share of the greatest effect, and at least so much.
_LEAST_SHARE, LEAST_EFFECT = 0.3, 0.02


def without_bands(arrays: Arrays) -> Arrays:
    """`BANDS` copies of each encoded file, each with another band of its picture put aside.

    The band is covered with rows from all over the rest. The file's measures stay as they are.
    """
    name = files.PLOT if files.PLOT in arrays else files.HEAD
    side = arrays[name].shape[1]
    covered = {name: arrays[name][:, _coverings(side)].reshape(-1, side, side)}
    if SUMMARY in arrays:
        covered[SUMMARY] = arrays[SUMMARY].repeat(BANDS, 0)
        covered[SUMMARY][:, : summaries.WIDTH] = summaries.summarise(covered[name])
    return covered


def telling_ranges(
    effects: NDArray[np.float32], *, size: int, width: int | None
) -> tuple[ByteRange, ...]:
    """The strongest parts of a file first, up to a third of it.

    Args:
        effects: [`BANDS`], how far its score falls without each band.
        width: Of its plot, or None if the bands are of its first bytes.
    """
    if width:
        # Rows of the file are shared out evenly, and the bytes after the last full one undrawn.
        rows = np.arange(BANDS + 1) * max(size // width, 1) / BANDS
        starts, ends = np.floor(rows[:-1]) * width, np.ceil(rows[1:]) * width
    else:
        starts = np.arange(BANDS) * (files.HEAD_BYTES // BANDS)
        ends = starts + files.HEAD_BYTES // BANDS
    is_telling = (effects >= max(_LEAST_SHARE * effects.max(), LEAST_EFFECT)) & (starts < size)
    strongest = np.flatnonzero(is_telling)[np.argsort(-effects[is_telling], kind="stable")]
    told = (np.minimum(ends, size) - starts)[strongest].cumsum()
    is_telling[strongest[1:][told[1:] > _MOST_OF_FILE * size]] = False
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
