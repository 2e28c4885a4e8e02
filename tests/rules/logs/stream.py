"""Synthetic events in the schema, and what the rules make of them."""

import json
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import polars as pl

from tocsin.records import events
from tocsin.records.batch import Batch, Layout
from tocsin.records.evidence import Finding
from tocsin.rules.logs.watch import LogRules
from tocsin.rules.signatures.loading import Signatures

START = datetime(2026, 3, 2, 9, tzinfo=UTC)
Event = dict[str, Any]


def event(second: float = 0, fields: dict[str, Any] | None = None, **columns: Any) -> Event:
    text = None if fields is None else json.dumps(fields, separators=(",", ":"), ensure_ascii=False)
    entity = columns.get("user") or columns.get("origin") or columns.get("host")
    return {"time": START + timedelta(seconds=second), "entity": entity, "fields": text, **columns}


def table(rows: Iterable[Event]) -> pl.DataFrame:
    """In time order, and without the columns that no event has."""
    frame = pl.DataFrame(sorted(rows, key=lambda row: row["time"]), events.SCHEMA)
    position = pl.int_range(pl.len(), dtype=pl.Int64)
    frame = frame.select(column for column in frame if column.null_count() < len(frame))
    return frame.with_columns(source=pl.lit("log"), record=position, line=position + 1)


def watched(
    frame: pl.DataFrame,
    layout: str = events.SYSLOG,
    rules: Sequence[Path] = (),
    batch: int = 1 << 16,
) -> LogRules:
    watch = LogRules(Signatures(rules).sigma)
    for part in frame.iter_slices(batch):
        watch.observe(Batch(Layout(layout, events.KIND, is_plain=layout == "plain table"), part))
    return watch


def findings(rows: Iterable[Event], layout: str = events.SYSLOG, **options: Any) -> list[Finding]:
    return watched(table(rows), layout, **options).finish()


def told(found: Iterable[Finding]) -> list[str]:
    return [" ".join(filter(None, (f"{f.severity}:", f.actor, f.action))) for f in found]
