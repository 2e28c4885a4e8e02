"""A record as the store keeps it: its fields as read, and never a body or a file's content."""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

import polars as pl
import polars.selectors as cs

from tocsin.features.kinds import KINDS
from tocsin.records import events, files, mail
from tocsin.records.batch import PROVENANCE, TIME, Batch, Layout
from tocsin.records.reading import PAYLOAD
from tocsin.store.documents import as_json, moment, ticks
from tocsin.store.merging import digest

# A batch may bring each record's line of text in a column of this name.
AS_WRITTEN = "as_written"
LONGEST_TEXT, EXCERPT = 8192, 200

_OF_ITEMS = (*mail.IDENTITY, *files.IDENTITY, "sender_name", "reply_to", "unread", "excerpt")
_PLACES = ("first_packet",)


@dataclass(frozen=True)
class RawRecord:
    """One flow, event, file or message.

    Attributes:
        layout: How it was written. `layout.kind` says what it is.
        fields: Its columns as read, but for its time and place. Null is a missing value.
        context: What Tocsin worked out from the records before it.
        text: Its line as written, if it is from a text log.
    """

    layout: Layout
    source: str
    record: int
    line: int | None
    time: datetime | None
    fields: Mapping[str, Any]
    context: Mapping[str, Any]
    text: str | None = None

    @property
    def order(self) -> tuple[int, str, int]:
        return ticks(self.time) or 0, self.source, self.record

    @cached_property
    def content(self) -> str:
        """The same wherever the record lies, and whatever was read of it beyond the usual."""
        known = {k: v for k, v in self.fields.items() if v is not None and k not in _PLACES}
        known.pop(PAYLOAD, None)
        return digest(ticks(self.time), sorted(known.items()))


def keepable(batch: Batch) -> Batch:
    """The batch without what may not be kept, and without features that only a model can read."""
    table = batch.table
    if batch.layout.kind == mail.KIND and "text" in table:
        start = pl.col("text").str.slice(0, 4 * EXCERPT).str.replace_all(r"\s+", " ")
        table = table.with_columns(excerpt=start.str.strip_chars().str.slice(0, EXCERPT))
    if batch.layout.kind in (files.KIND, mail.KIND):
        table = table.select(c for c in dict.fromkeys([*PROVENANCE, *_OF_ITEMS]) if c in table)
    return Batch(batch.layout, table.drop(cs.nested() | cs.binary()))


def raw_records(batch: Batch) -> Iterator[RawRecord]:
    layout, table = batch.layout, keepable(batch).table
    apart = ["source", "record", AS_WRITTEN]
    apart += ["time"] * (table.schema.get("time") == TIME)
    apart += ["line"] * (layout.kind == events.KIND)
    derived = KINDS[layout.kind].context_features if KINDS[layout.kind].names_hosts(table) else ()
    # By way of text, so that 0.1 does not become 0.10000000149.
    narrow = cs.by_dtype(pl.Float32)
    table = table.with_columns(narrow.cast(pl.String).cast(pl.Float64))
    for row in table.iter_rows(named=True):
        place = {name: row.pop(name, None) for name in apart}
        values = {name: _value(value) for name, value in row.items()}
        yield RawRecord(
            layout,
            place["source"],
            place["record"],
            place.get("line"),
            place.get("time"),
            fields={name: value for name, value in values.items() if name not in derived},
            context={name: value for name, value in values.items() if name in derived},
            text=_value(place[AS_WRITTEN]),
        )


def _value(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, int):
        return value
    return str(value)[:LONGEST_TEXT]


def write_record(record: RawRecord) -> str:
    layout = asdict(record.layout) | {"passengers": sorted(record.layout.passengers)}
    named = {name: getattr(record, name) for name in RawRecord.__dataclass_fields__}
    return as_json(named | {"layout": layout, "time": ticks(record.time)})


def read_record(text: str) -> RawRecord:
    document = json.loads(text)
    layout = document["layout"] | {"passengers": frozenset(document["layout"]["passengers"])}
    return RawRecord(**document | {"layout": Layout(**layout), "time": moment(document["time"])})
