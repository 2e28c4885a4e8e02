"""`train --from` with verdicts: from judged records and a model of flows to a revised model."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np
import polars as pl

from tocsin.features.kinds import KINDS
from tocsin.features.tabular import TableEncoder
from tocsin.model.model import Model, UnfitError
from tocsin.pipeline.contexts import Contexts
from tocsin.pipeline.intake import Intake
from tocsin.pipeline.progress import Progress, counted
from tocsin.pipeline.train_options import TrainOptions
from tocsin.records.batch import Batch
from tocsin.records.columns import CLASH_PREFIX, find_column
from tocsin.records.errors import InputError
from tocsin.records.labels import MOST_CLASSES, label_key, label_text, sort_classes
from tocsin.records.series import nulls

# The column by which a file of exported verdicts is known.
MARK = "tocsin_labelled_by"
WITHOUT_REVISING = (
    "To use verdicts there, suppress what is false (`tocsin suppress`), or learn to order cases "
    "(`tocsin train --rank --store FILE`)"
)
_MOST_JUDGED = 100_000
_MOST_UNJUDGED = 20_000
_IS_TRUE, _THRESHOLD, _OVER = " true", " threshold", " over"


class Tally(NamedTuple):
    """The alerts on the records of one verdict; `is_true` is None for those without any."""

    is_true: bool | None
    records: int
    before: int
    after: int


def refusing_verdicts(batches: Iterable[Batch]) -> Iterator[Batch]:
    """A new model would take the few records of some cases for all that there is."""
    for batch in batches:
        kind, table = KINDS[batch.layout.kind], batch.table
        saved = {CLASH_PREFIX + name for name in kind.context_features}
        if MARK in table or (saved and saved <= set(table.columns)):
            source = table["source"][0]
            raise InputError(
                f"{source} holds only the records of verdicts, and a model learned from those "
                "would misjudge ordinary traffic. Revise a model of flows or tables with them: "
                f"tocsin train {source} --label label --from MODEL --out DIR. "
                f"Other models cannot be revised. {WITHOUT_REVISING}"
            )
        yield batch


def revise(
    model: Model, intake: Intake, options: TrainOptions, progress: Progress
) -> tuple[Model, Counter[str], tuple[Tally, ...]]:
    """The revised model, remarks, and its alerts beside the old one's."""
    encoder, manifest = model.encoder, model.manifest
    assert isinstance(encoder, TableEncoder)
    judged, others, remarks = _read(model, intake, options, progress)
    is_true = judged[_IS_TRUE].to_numpy()
    profiles = [manifest.usual, *manifest.usual_by_group.values()]

    from tocsin.learning.revising import Judged, revise_scorer  # PyTorch takes seconds to import

    fitted = revise_scorer(
        encoder,
        manifest.net,
        model.weights,
        Judged(encoder.encode(judged), is_true, judged[_THRESHOLD].to_numpy()),
        usual=encoder.encode(pl.DataFrame(profiles, infer_schema_length=None)),
        others=encoder.encode(others),
        unknown_threshold=manifest.calibrations[0].unknown_threshold,
        seed=options.seed,
        progress=lambda done, total: progress("Learning", done, total),
    )
    revised = Model(manifest.model_copy(update={"net": fitted.net}), fitted.weights, fitted.onnx)
    groups = {False: judged.filter(~is_true), True: judged.filter(is_true), None: others}
    tallies = tuple(
        Tally(verdict, len(rows), _alerts(model, rows), _alerts(revised, rows))
        for verdict, rows in groups.items()
        if len(rows)
    )
    return revised, remarks, tallies


def _read(
    model: Model, intake: Intake, options: TrainOptions, progress: Progress
) -> tuple[pl.DataFrame, pl.DataFrame, Counter[str]]:
    """The features of the judged records, and of the others that score highest."""
    contexts, judged, others, unjudged = Contexts(), pl.DataFrame(), pl.DataFrame(), 0
    benign = [*compress(model.manifest.classes, model.manifest.benign), *options.benign]
    unseen = {label_key(name.strip()): name for name in options.benign}
    for batch in counted(intake.records(), "Reading", progress):
        column = find_column(batch.table.columns[2:], options.label or "")
        labels = label_text(batch.table[column] if column else nulls(len(batch.table)))
        if labels.n_unique() > MOST_CLASSES:
            raise InputError(f"the column {column} holds too many values to be a label")
        for name in labels.unique():
            unseen.pop(label_key(name), None)
        rows = _features(_in_context(batch, model, contexts), model)
        rows = rows.with_columns(_verdicts(labels, benign).alias(_IS_TRUE))
        blank = rows.filter(pl.col(_IS_TRUE).is_null())
        judged = pl.concat([judged, rows.drop_nulls(_IS_TRUE)], how="diagonal_relaxed")
        others, unjudged = pl.concat([others, blank], how="diagonal_relaxed"), unjudged + len(blank)
        others = others.sort(_OVER, maintain_order=True).tail(_MOST_UNJUDGED)
        if len(judged) > _MOST_JUDGED:
            raise InputError(
                f"--from takes at most {_MOST_JUDGED:,} labelled records; "
                "with so many, train a new model on labelled traffic"
            )
    intake.refuse_unread()
    if unseen:
        raise InputError(f"no record is labelled {next(iter(unseen.values()))!r}")
    if judged.is_empty():
        raise InputError(
            f"no record has a label in a column {options.label!r}; "
            "`tocsin export labels` writes a file for --label label"
        )
    left_out = {"unjudged records left out, as they scored lowest": unjudged - len(others)}
    return judged, others, contexts.remarks() + Counter(left_out)


def _in_context(batch: Batch, model: Model, contexts: Contexts) -> Batch:
    """Exported records keep the context that the scan saw, and are no part of the others'."""
    table = batch.table
    if MARK not in table and not model.kind.context_features <= set(table.columns):
        return contexts.annotate(batch)
    for name in sorted(model.kind.context_features.intersection(table.columns)):
        cells = label_text(table[name])
        if len(bad := cells.filter((cells != "") & cells.cast(pl.Float64, strict=False).is_null())):
            raise InputError(
                f"{table['source'][0]}: {name} holds {bad[0][:40]!r}, which is no number as Tocsin "
                "exports them. Export the labels again, or save them with decimal points"
            )
    # Among a few rows, a reader may take a feature for an id.
    passengers = batch.layout.passengers - set(model.features)
    return Batch(replace(batch.layout, passengers=passengers), table)


def _features(batch: Batch, model: Model) -> pl.DataFrame:
    try:
        scored = model.score(batch)
    except UnfitError as error:
        raise InputError(f"{batch.table['source'][0]}: {error}") from error
    limit = next(c.threshold for c in model.manifest.calibrations if c.without == scored.masked)
    return scored.inputs.with_columns(
        pl.col(pl.Enum).cast(pl.String),
        pl.lit(limit, pl.Float32).alias(_THRESHOLD),
        (scored.verdicts["score"] - limit).alias(_OVER),
    )


def _verdicts(labels: pl.Series, benign: Sequence[str]) -> pl.Series:
    """Whether each label is a threat's; null for those that say that nobody looked."""
    # Unlike a training set, verdicts may all be of one sort.
    classes = sort_classes(Counter([*labels.unique(), *benign, "benign", "threat"]), benign)
    is_true = {name: not classes.benign[index] for name, index in classes.index.items()}
    return labels.replace_strict(is_true, default=None, return_dtype=pl.Boolean)


def _alerts(model: Model, rows: pl.DataFrame) -> int:
    return int(np.sum(model.run(rows).score > rows[_THRESHOLD].to_numpy()))
