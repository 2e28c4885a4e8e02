"""The stretches of a file that its score rests on, found by scoring it without each."""

from functools import lru_cache
from typing import Any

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
    bands = np.tile(np.eye(BANDS, dtype=bool), (len(next(iter(arrays.values()))), 1))
    return with_bands_covered({name: own.repeat(BANDS, 0) for name, own in arrays.items()}, bands)


def with_bands_covered(arrays: Arrays, is_covered: NDArray[np.bool_]) -> Arrays:
    """Encoded files, each with those of its bands put aside that [files, `BANDS`] marks."""
    name = files.PLOT if files.PLOT in arrays else files.HEAD
    side = arrays[name].shape[1]
    rows = np.array([_covering(side, tuple(np.flatnonzero(own).tolist())) for own in is_covered])
    return with_pictures(arrays, arrays[name][np.arange(len(rows))[:, None], rows])


def with_pictures(arrays: Arrays, pictures: NDArray[np.uint8]) -> Arrays:
    """Encoded files with other pictures, and the same measures."""
    changed = {files.PLOT if files.PLOT in arrays else files.HEAD: pictures}
    if SUMMARY in arrays:
        changed[SUMMARY] = arrays[SUMMARY].copy()
        changed[SUMMARY][:, : summaries.WIDTH] = summaries.summarise(pictures)
    return changed


def telling_ranges(
    effects: NDArray[np.float32], *, size: int, width: int | None
) -> tuple[ByteRange, ...]:
    """The strongest parts of a file first, up to a third of it.

    Args:
        effects: [`BANDS`], how far its score falls without each band.
        width: Of its plot, or None if the bands are of its first bytes.
    """
    starts, ends = band_edges(size, width)
    return tuple(
        ByteRange(int(starts[first]), min(int(ends[end - 1]), size), effect)
        for effect, first, end in telling_bands(effects, size=size, width=width)
    )


def band_edges(size: int, width: int | None) -> tuple[NDArray[Any], NDArray[Any]]:
    """[`BANDS`] each, the bytes at which the bands start and end."""
    if width:
        # Rows of the file are shared out evenly, and the bytes after the last full one undrawn.
        rows = np.arange(BANDS + 1) * max(size // width, 1) / BANDS
        return np.floor(rows[:-1]) * width, np.ceil(rows[1:]) * width
    starts = np.arange(BANDS) * (files.HEAD_BYTES // BANDS)
    return starts, starts + files.HEAD_BYTES // BANDS


def telling_bands(
    effects: NDArray[np.float32], *, size: int, width: int | None
) -> list[tuple[float, int, int]]:
    """For each of `telling_ranges`: its effect, its first band, and the band after its last."""
    starts, ends = band_edges(size, width)
    is_telling = (effects >= max(_LEAST_SHARE * effects.max(), LEAST_EFFECT)) & (starts < size)
    strongest = np.flatnonzero(is_telling)[np.argsort(-effects[is_telling], kind="stable")]
    told = (np.minimum(ends, size) - starts)[strongest].cumsum()
    is_telling[strongest[1:][told[1:] > _MOST_OF_FILE * size]] = False
    runs = np.flatnonzero(np.diff(is_telling, prepend=False, append=False)).reshape(-1, 2)
    totals = [(round(float(effects[first:end].sum()), 2), first, end) for first, end in runs]
    return sorted(totals, reverse=True)[:_MOST_RANGES]


@lru_cache(maxsize=256)
def _covering(side: int, bands: tuple[int, ...]) -> NDArray[np.int64]:
    """[side], the rows of a picture that has these bands covered."""
    rows = np.arange(side)
    is_covered = np.isin(rows // (side // BANDS), bands)
    if others := rows[~is_covered].tolist():
        # One from each of as many equal shares of the rest, from just past its middle.
        count = int(is_covered.sum())
        shares = np.arange(count) + (BANDS // 2 + 0.5) / (BANDS - 1)
        rows[is_covered] = np.take(others, (shares * len(others) / max(count, 1)).astype(int))
    return rows
