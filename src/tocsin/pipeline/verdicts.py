"""Files of exported verdicts, as training meets them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import polars as pl

from tocsin.features.kinds import KINDS
from tocsin.model.model import Model
from tocsin.records.batch import Batch
from tocsin.records.columns import CLASH_PREFIX
from tocsin.records.errors import InputError
from tocsin.records.labels import label_text

# The column by which a file of exported verdicts is known. It says what each verdict was on:
# the record itself, or a whole case, whose id follows.
MARK, OF_A_RECORD, OF_A_CASE = "tocsin_labelled_by", "record", "case "
WITHOUT_REVISING = (
    "To use verdicts there, suppress what is false (`tocsin suppress`), or learn to order cases "
    "(`tocsin train --rank --store FILE`)"
)


def refusing_verdicts(batches: Iterable[Batch]) -> Iterator[Batch]:
    """A new model would take the few records of some cases for all that there is."""
    for batch in batches:
        kind, table = KINDS[batch.layout.kind], batch.table
        saved = {CLASH_PREFIX + name for name in kind.context_features}
        if MARK in table or (saved and saved <= set(table.columns)):
            source = table["source"][0]
            raise InputError(
                f"{source} holds only the records of verdicts, and a model learned from those "
                "would misjudge ordinary traffic. Update a model with them: "
                f"tocsin train {source} --label label --from MODEL --out DIR. "
                f"A model of logs without labels takes none. {WITHOUT_REVISING}"
            )
        yield batch


def is_exported(batch: Batch, model: Model) -> bool:
    context = model.kind.context_features
    return MARK in batch.table or bool(context and context <= set(batch.table.columns))


def as_exported(batch: Batch, model: Model) -> Batch:
    """Exported records keep the context that the scan saw, and are no part of the others'."""
    table = batch.table
    for name in sorted(model.kind.context_features.intersection(table.columns, model.features)):
        if model.features[name].is_category:
            continue
        cells = label_text(table[name])
        numbers = cells.cast(pl.Float64, strict=False)
        if len(bad := cells.filter((cells != "") & numbers.is_null())):
            raise InputError(
                f"{table['source'][0]}: {name} holds {bad[0][:40]!r}, which is no number as Tocsin "
                "exports them. Export the labels again, or save them with decimal points"
            )
    # Among a few rows, a reader may take a feature for an id.
    passengers = batch.layout.passengers - set(model.features)
    marks = label_text(table[MARK]) if MARK in table else pl.lit(OF_A_RECORD)
    marked = table.with_columns(marks.alias(MARK))
    return Batch(replace(batch.layout, passengers=passengers | {MARK}), marked)
