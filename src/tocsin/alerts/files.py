"""Why a model flagged a file: its nearest known files, telling measures and byte ranges."""

from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl
import safetensors.numpy
from numpy.typing import NDArray

from tocsin.alerts.file_ranges import telling_ranges
from tocsin.alerts.file_reasons import Contrasts
from tocsin.features.files.encoder import FileEncoder
from tocsin.features.streams import Arrays
from tocsin.model.model import Model
from tocsin.model.scorer import NEAREST_OUTPUTS
from tocsin.records.evidence import ByteRange, Neighbour

# The label of known files where a model has no classes.
USUAL = "usual"
_ROWS_AT_ONCE = 1024


class FileEvidence(NamedTuple):
    """`ranges` has the most telling first, and `nearest` the most alike."""

    reasons: tuple[str, ...]
    ranges: tuple[ByteRange, ...]
    nearest: tuple[Neighbour, ...]


def explain_files(model: Model, rows: pl.DataFrame, *, with_ranges: bool) -> list[FileEvidence]:
    """Evidence for each row, which has the encoder's columns, `size` and a plot's `width`.

    Args:
        with_ranges: Also score each file again and again, with parts of it put aside.
    """
    encoder, manifest = model.encoder, model.manifest
    assert isinstance(encoder, FileEncoder)
    stored = safetensors.numpy.load(model.weights)
    digests, classes = stored["exemplars.sha256"], stored["exemplars.classes"]
    contrasts = Contrasts(manifest, encoder, stored["usual"])
    labels = manifest.classes or (USUAL,)
    evidence = []
    for part in rows.iter_slices(_ROWS_AT_ONCE):
        arrays = encoder.encode(part)
        scores, logits, *neighbours = model.fetch(arrays, ("score", "logits", *NEAREST_OUTPUTS))
        threats = model.likeliest_threats(logits.mean(1))
        for row, about in enumerate(part.select("size", "^width$").iter_rows(named=True)):
            own = {name: array[row : row + 1] for name, array in arrays.items()}
            nearest = tuple(
                Neighbour(digests[n].tobytes().hex(), labels[classes[n]], round(float(likeness), 3))
                for likeness, n in zip(*(output[row] for output in neighbours), strict=True)
            )
            (whole,) = _standing(model, scores[row, None], logits[row, None], threats[row])
            effects = partial(_effects, model, whole, threats[row])
            reasons = contrasts.reasons(own, threats[row], effects if with_ranges else None)
            ranges = telling_ranges(own, effects, **about) if with_ranges else ()
            evidence.append(FileEvidence(reasons, ranges, nearest))
    return evidence


def _effects(model: Model, whole: float, threat: int, changed: Arrays) -> NDArray[np.float32]:
    """How far each change to a file lowers its standing from the `whole` file's."""
    scores, logits = model.fetch(changed, ("score", "logits"))
    return whole - _standing(model, scores, logits, threat)


def _standing(
    model: Model, scores: NDArray[np.float32], logits: NDArray[np.float32], threat: int
) -> NDArray[np.float32]:
    """The scores, or where all classes are threats the log-odds of this one."""
    if any(model.manifest.benign) or not model.manifest.classes:
        return scores
    mean = logits.mean(1)
    return np.asarray(mean[:, threat] - np.logaddexp.reduce(np.delete(mean, threat, 1), axis=1))
