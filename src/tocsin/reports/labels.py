"""Verdicts as labelled records, in the form that `convert` writes and `train --from` reads."""

import io
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

import polars as pl

from tocsin.alerts.suppression import findings_of
from tocsin.features.kinds import KINDS
from tocsin.pipeline.convert import padded, with_layout
from tocsin.pipeline.progress import silent
from tocsin.pipeline.verdicts import MARK, OF_A_CASE, OF_A_RECORD
from tocsin.records import events, files, flows, mail
from tocsin.records.batch import PROVENANCE, TIME, Batch
from tocsin.records.columns import CLASH_PREFIX, column_key
from tocsin.records.errors import InputError
from tocsin.reports.files import csv_writer
from tocsin.store import RawRecord, Store, StoredCase
from tocsin.store.merging import step

LABEL, BENIGN, THREAT = "label", "benign", "threat"
_SCHEMAS = {
    "flows": flows.SCHEMA,
    events.KIND: events.SCHEMA,
    files.KIND: files.IDENTITY,
    mail.KIND: mail.SCHEMA,
}
# Each record with its label, and what the verdict was on.
_Labelled = list[tuple[RawRecord, str, str]]


def labels_table(store: Store, kind: str | None = None) -> pl.DataFrame:
    """The records of one kind that have a verdict, earliest first, with the column `label`.

    A true one has the class that a model took it for, or else is a "threat".
    """
    by_kind = labelled(store)
    if kind is not None and kind not in KINDS:
        raise InputError(f"there is no kind {kind!r}; there is {', '.join(KINDS)}")
    if kind is None and len(by_kind) > 1:
        raise InputError(f"there are verdicts on {' and '.join(by_kind)}; choose with --kind")
    rows = by_kind.get(kind or next(iter(by_kind), ""))
    if not rows:
        raise InputError(f"the store has no {kind or 'records'} with a verdict; mark some cases")
    return pl.concat(padded(map(with_layout, _batches(rows)), silent))


def labels_csv(store: Store, kind: str | None = None) -> bytes:
    return as_bytes(labels_table(store, kind))


def as_bytes(table: pl.DataFrame, *, is_parquet: bool = False) -> bytes:
    written = io.BytesIO()
    if is_parquet:
        table.write_parquet(written)
    else:
        csv_writer(written)(table)
    return written.getvalue()


def labelled(store: Store) -> dict[str, _Labelled]:
    """By kind. A verdict on a record itself comes before one on its case."""
    found: dict[tuple[str, int, str], tuple[RawRecord, str, str]] = {}
    for stored, records in store.judged():
        labels = _labels_of_steps(stored)
        for its_step, record in records:
            if its_step in labels:
                row = record, labels[its_step], OF_A_CASE + stored.id
                found.setdefault(_identity(record), row)
    for doubt in store.doubts.judged():
        label = (doubt.threat or THREAT) if doubt.is_threat else BENIGN
        found[_identity(doubt.record)] = doubt.record, label, OF_A_RECORD
    by_kind = defaultdict(list)
    for row in sorted(found.values(), key=lambda row: row[0].order):
        by_kind[row[0].layout.kind].append(row)
    return dict(by_kind)


def _identity(record: RawRecord) -> tuple[str, int, str]:
    return record.source, record.record, record.content


def _labels_of_steps(stored: StoredCase) -> dict[str, str]:
    """A step has a label only if all its findings have the same."""
    true = stored.confirmed.timeline if stored.confirmed else ()
    false = stored.dismissed.timeline if stored.dismissed else ()
    labels: dict[str, set[str | None]] = defaultdict(set)
    for kind, finding in findings_of(stored.whole):
        label = (finding.threat or THREAT) if finding in true else None
        labels[step(kind, finding)].add(BENIGN if finding in false else label)
    return {key: label for key, (label, *others) in labels.items() if label and not others}


def _batches(rows: _Labelled) -> Iterator[Batch]:
    """A batch for each run of records with the same layout and columns."""
    for _, run in groupby(rows, key=lambda row: (row[0].layout, tuple(row[0].fields))):
        records, labels, marks = zip(*run, strict=True)
        layout = records[0].layout
        schema = _SCHEMAS[layout.kind]
        # The input's own labels would be taken for the verdict, or give it away.
        names = [
            name
            for name in records[0].fields
            if name in schema or name not in layout.passengers
            if column_key(name.removeprefix(CLASH_PREFIX)) != LABEL
        ]
        columns = [pl.Series(name, [getattr(r, name) for r in records]) for name in PROVENANCE]
        if any(record.time for record in records):
            columns.append(pl.Series("time", [record.time for record in records], TIME))
        for name in names:
            values = [record.fields[name] for record in records]
            dtype = None if layout.is_plain else schema.get(name)
            columns.append(pl.Series(name, values, dtype, strict=False))
        # What the hosts did around a record cannot be worked out again from so few.
        for name in records[0].context:
            columns.append(pl.Series(name, [r.context.get(name) for r in records], strict=False))
        table = pl.DataFrame([*columns, pl.Series(LABEL, labels), pl.Series(MARK, marks)])
        table = table.with_columns(pl.col(pl.Null).cast(pl.Float64))
        yield Batch(replace(layout, passengers=frozenset({LABEL, MARK})), table)
