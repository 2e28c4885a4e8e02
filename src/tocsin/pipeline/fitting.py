"""From a sample of records to a calibrated model."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from tocsin.alerts.coverage import covering
from tocsin.features.encoders import Encoder
from tocsin.features.feature import Feature
from tocsin.features.kind import Kind
from tocsin.features.kinds import KINDS
from tocsin.features.tabular import TableEncoder
from tocsin.model.manifest import Input, Manifest, Training
from tocsin.model.model import Model
from tocsin.pipeline import calibration
from tocsin.pipeline.progress import Progress
from tocsin.pipeline.sample import LABEL, Sample
from tocsin.records import wording
from tocsin.records.errors import InputError, TooLittleDataError
from tocsin.records.evidence import Finding
from tocsin.records.labels import Classes, sort_classes

LEAST_UNLABELLED = 200
LEAST_BENIGN = 10


@dataclass(frozen=True)
class TrainOptions:
    """How to learn.

    Attributes:
        label: The column of labels, "folder" for each file's folder, or None for no labels.
        benign: Labels that are benign, beside the usual names for that.
        ignore: Columns not to learn from.
        false_alarm_rate: The share of benign records that may raise an alert.
    """

    label: str | None = None
    benign: Sequence[str] = ()
    ignore: Sequence[str] = ()
    false_alarm_rate: float = 0.001
    method: str = "default"
    seed: int = 0

    def __post_init__(self) -> None:
        if not 0 < self.false_alarm_rate < 0.5:
            raise InputError("the false-alarm rate is a share under 0.5, such as 0.001 for 0.1%")
        if not 0 <= self.seed < 1 << 32:
            raise InputError("the seed must be from 0 to 4294967295")
        if self.benign and self.label is None:
            raise InputError("--benign names a label, so it needs --label")


def fit_model(
    sample: Sample,
    suspects: Sequence[Finding],
    options: TrainOptions,
    progress: Progress,
    *,
    portable: bool,
) -> tuple[Model, Counter[str]]:
    """A model, and counts of the records that it did not learn from.

    Args:
        suspects: Without labels, the records of these findings are not taken for usual.
        portable: Also calibrate for layouts that lack some of the fields.
    """
    table, scopes = sample.tables()
    if table.is_empty():
        what = "flows with payload" if sample.payload else "records"
        raise TooLittleDataError(f"there are no {what} to learn from")
    layout = next(iter(sample.layouts.values()))
    kind = KINDS[layout.kind]
    left_out = Counter({"records not drawn into the sample": sample.spellings.total() - len(table)})
    left_out["flows left out, as they carried no payload"] = sample.without_payload
    classes = sort_classes(sample.spellings, options.benign) if options.label else None
    sampled = len(table)
    if classes:
        table = table.filter(pl.col(LABEL).is_in(list(classes.index)))
        left_out["records without a label"] = sampled - len(table)
    else:
        table, scopes = _without_suspects(table, scopes, suspects, kind)
        left_out["records of named behaviours kept out of the baseline"] = sampled - len(table)
        unnamed = len(table)
        table = _without_floods(table, scopes, kind, layout.is_plain, options.seed)
        left_out["repeats of one dominant behaviour counted once"] = unnamed - len(table)

    indices, benign = _class_indices(table, classes)
    held = calibration.hold_out(benign)
    learned = table.filter(~held)
    encoder = _encoder(learned, kind, layout.is_plain)

    from tocsin.learning.fit import fit_scorer  # PyTorch takes seconds to import

    fitted = fit_scorer(
        encoder,
        encoder.encode(learned),
        classes=None if indices is None else indices[~held],
        benign=classes.benign if classes else (),
        method=options.method,
        seed=options.seed,
        progress=lambda done, total: progress("Learning", done, total),
    )
    inputs = tuple(
        Input(name=f.name, is_category=f.is_category, convention=sample.conventions.get(f.name))
        for f in _features(learned, kind, layout.is_plain)
        if f.name in encoder.names
    )
    usual = table.filter(benign)
    manifest = Manifest(
        kind=kind.name,
        training=Training(
            objective="labels" if classes else "none",
            method=options.method,
            seed=options.seed,
            layouts=tuple(sample.layouts),
            records=len(learned),
            held_out=int(held.sum()),
        ),
        classes=classes.names if classes else (),
        benign=classes.benign if classes else (),
        false_alarm_rate=options.false_alarm_rate,
        is_plain=layout.is_plain,
        inputs=inputs,
        calibrations=(),
        usual=calibration.usual_values(usual, inputs),
        usual_by_group=calibration.usual_by_group(usual, inputs, kind.peer_group),
        encoder=encoder.model_dump(mode="json"),
        net=fitted.net,
    )
    draft = Model(manifest, fitted.weights, fitted.onnx)
    calibrations = calibration.calibrate(draft, table.filter(held), portable=portable)
    manifest = manifest.model_copy(update={"calibrations": calibrations})
    return Model(manifest, fitted.weights, fitted.onnx), +left_out


def _without_suspects(
    table: pl.DataFrame, scopes: pl.DataFrame, suspects: Sequence[Finding], kind: Kind
) -> tuple[pl.DataFrame, pl.DataFrame]:
    sampled = len(table)
    if not scopes.is_empty():
        is_clear = covering(scopes, suspects).is_null()
        table, scopes = table.filter(is_clear), scopes.filter(is_clear)
    if len(table) < LEAST_UNLABELLED:
        beside = " beside the named behaviours" if len(table) < sampled else ""
        raise TooLittleDataError(
            f"too little to learn what is usual from: {wording.count(len(table), kind.noun)}"
            f"{beside}, and it takes {LEAST_UNLABELLED}"
        )
    return table, scopes


def _without_floods(
    table: pl.DataFrame, scopes: pl.DataFrame, kind: Kind, is_plain: bool, seed: int
) -> pl.DataFrame:
    """Or a flood that no rule names would be what is usual, and set the threshold."""
    from tocsin.learning.fit import rows_without_floods

    encoder = _encoder(table, kind, is_plain)
    if not isinstance(encoder, TableEncoder):
        return table
    actors = None
    if kind.actor in scopes.columns:
        actors = scopes[kind.actor].fill_null("").rank("dense").cast(pl.Int64).to_numpy()
    kept = rows_without_floods(encoder, encoder.encode(table), seed=seed, actors=actors)
    # With too little beside it, the behaviour is all that there is to learn.
    return table[kept] if len(kept) >= LEAST_UNLABELLED else table


def _class_indices(
    table: pl.DataFrame, classes: Classes | None
) -> tuple[np.ndarray | None, np.ndarray]:
    """Each row's class, and whether it stands for what is usual: all do if no class is benign."""
    everything = np.ones(len(table), bool)
    if classes is None:
        return None, everything
    indices = table[LABEL].replace_strict(dict(classes.index), return_dtype=pl.Int64).to_numpy()
    usual = np.array(classes.benign)[indices] if any(classes.benign) else everything
    if usual.sum() < LEAST_BENIGN:
        raise TooLittleDataError(
            f"{usual.sum()} records are too few to set a threshold on: it takes {LEAST_BENIGN}"
            f"{' benign ones' if any(classes.benign) else ''}"
        )
    return indices, usual


def _encoder(table: pl.DataFrame, kind: Kind, is_plain: bool) -> Encoder:
    encoder = kind.fit_encoder(table, _features(table, kind, is_plain))
    if not encoder.names:
        raise InputError("the records have no column to learn from")
    return encoder


def _features(table: pl.DataFrame, kind: Kind, is_plain: bool) -> list[Feature]:
    return [
        kind.feature(name, is_category=not dtype.is_numeric(), is_plain=is_plain)
        for name, dtype in table.drop(LABEL).schema.items()
    ]
