"""Why a model flagged a file: its nearest known files, telling measures and byte ranges."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl
import safetensors.numpy
from numpy.typing import NDArray

from tocsin.alerts.file_ranges import BANDS, telling_bands, telling_ranges, without_bands
from tocsin.alerts.file_reasons import Contrasts, Effects
from tocsin.features.files.encoder import SUMMARY, FileEncoder
from tocsin.features.files.summaries import Floats
from tocsin.features.streams import Arrays
from tocsin.model.model import Model
from tocsin.model.scorer import NEAREST_OUTPUTS
from tocsin.records.evidence import ByteRange, Neighbour
from tocsin.records.files import PLOT, WIDTH

Indices = NDArray[np.int64]
Told = TypeVar("Told")

# The label of known files where a model has no classes.
USUAL = "usual"
_ROWS_AT_ONCE = 1024
_OUTPUTS = ("score", "logits", "anomaly", *NEAREST_OUTPUTS)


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
    labels, calibration = manifest.classes or (USUAL,), manifest.calibrations[0]
    evidence: list[FileEvidence] = []
    for part in rows.iter_slices(_ROWS_AT_ONCE // BANDS if with_ranges else _ROWS_AT_ONCE):
        arrays, count = encoder.encode(part), len(part)
        scores, logits, anomalies, *neighbours = model.fetch(arrays, _OUTPUTS)
        threats = model.likeliest_threats(logits.mean(1))
        effects = partial(_effects, model, standing(model, scores, logits, threats), threats)
        reasons: list[tuple[str, ...]] = [()] * count
        if encoder.measured and with_ranges:
            reasons = contrasts.weighed_reasons(arrays, threats, effects)
        elif encoder.measured:
            reasons = list(map(contrasts.reasons, arrays[SUMMARY], threats))
        if calibration.threshold is None:  # they argue for a family, which an unknown file lacks
            for row in np.flatnonzero(anomalies > calibration.unknown_threshold):
                reasons[row] = ()
        ranges: list[tuple[ByteRange, ...]] = [()] * count
        if with_ranges:
            ranges = _weigh_bands(telling_ranges, part, arrays, effects)
        nearest = (
            tuple(
                Neighbour(digests[n].tobytes().hex(), labels[classes[n]], round(float(likeness), 3))
                for likeness, n in zip(*own, strict=True)
            )
            for own in zip(*neighbours, strict=True)
        )
        evidence += map(FileEvidence, reasons, ranges, nearest)
    return evidence


def name_parts(model: Model, rows: pl.DataFrame) -> list[tuple[list[int], list[str]]]:
    """For each row, the bands and the groups of measures that `explain_files` speaks of."""
    encoder = model.encoder
    assert isinstance(encoder, FileEncoder)
    arrays = encoder.encode(rows)
    scores, logits = model.fetch(arrays, ("score", "logits"))
    threats = model.likeliest_threats(logits.mean(1))
    effects = partial(_effects, model, standing(model, scores, logits, threats), threats)
    groups: list[dict[str, str]] = [{}] * len(rows)
    if encoder.measured:
        contrasts = Contrasts(
            model.manifest, encoder, safetensors.numpy.load(model.weights)["usual"]
        )
        groups = contrasts.weighed_groups(arrays, threats, effects)
    bands = (
        [band for _, first, end in runs for band in range(first, end)]
        for runs in _weigh_bands(telling_bands, rows, arrays, effects)
    )
    return list(zip(bands, map(list, groups), strict=True))


def _weigh_bands(
    tell: Callable[..., Told], rows: pl.DataFrame, arrays: Arrays, effects: Effects
) -> list[Told]:
    falls = effects(without_bands(arrays), np.arange(len(rows)).repeat(BANDS)).reshape(-1, BANDS)
    widths = rows[WIDTH] if PLOT in arrays else [None] * len(rows)
    return [
        tell(own, size=size, width=width)
        for own, size, width in zip(falls, rows["size"], widths, strict=True)
    ]


def _effects(
    model: Model, wholes: Floats, threats: Indices, changed: Arrays, rows: Indices
) -> Floats:
    """How far each change lowers the standing of the file in that row from the whole file's."""
    scores, logits = model.fetch(changed, ("score", "logits"))
    return wholes[rows] - standing(model, scores, logits, threats[rows])


def standing(model: Model, scores: Floats, logits: Floats, threats: Indices) -> Floats:
    """The scores, or where all classes are threats the log-odds of each row's."""
    if any(model.manifest.benign) or not model.manifest.classes:
        return scores
    mean = logits.mean(1)
    is_own = np.arange(mean.shape[1]) == threats[:, None]
    return np.asarray(mean[is_own] - np.logaddexp.reduce(np.where(is_own, -np.inf, mean), axis=1))
