"""The `events` kind: which of a log event's fields a model sees, and the words for them."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any

import polars as pl
from pydantic import TypeAdapter

from tocsin.features.encoders import Encoder
from tocsin.features.feature import Feature
from tocsin.features.language.encoder import LanguageEncoder
from tocsin.features.logs.context import CONTEXT_FEATURES, SLOW_FEATURES, EventContext
from tocsin.features.logs.habits import HabitEncoder
from tocsin.features.streams import StreamEncoder
from tocsin.features.tabular import TableEncoder
from tocsin.records import events
from tocsin.records.batch import PROVENANCE, Batch

# A stored encoder is the first of these that its description fits.
_Stored = TableEncoder | HabitEncoder | LanguageEncoder

_NEVER = {*PROVENANCE, *events.IDENTITY, *events.DETAILS}
_CONTEXT = {feature.name: feature for feature in CONTEXT_FEATURES}
# Labels are to teach what was done, and not by whom. Context stands in for these.
_NAMES = {"user", "origin", "host"}
_FEW_VALUES, _ID_SHARE = 100, 0.8


def event_fields(batch: Batch) -> list[str]:
    """The columns that say what happened."""
    never = _NEVER | batch.layout.passengers
    return [
        name
        for name, dtype in batch.table.schema.items()
        if name not in never and not (dtype.is_temporal() or dtype.is_nested())
        if dtype not in (pl.Binary, pl.Object)
    ]


def _holds_ids(column: pl.Series) -> bool:
    if column.dtype != pl.String:
        return False
    return column.n_unique() > max(_FEW_VALUES, _ID_SHARE * column.count())


class Events:
    name = events.KIND
    noun = "event"
    identity = events.IDENTITY
    actor = "entity"
    target = "host"
    scope: tuple[str, ...] = (
        "time",
        "entity",
        "user",
        "origin",
        "host",
        "program",
        "action",
        "outcome",
    )
    peer_group = "action"
    context_features = frozenset(_CONTEXT)
    slow_context = SLOW_FEATURES
    optional_blocks: tuple[frozenset[str], ...] = ()
    learns_streams = True
    stands_alone = False
    deed = ("had", "on")
    peer_group_words = ("with", "action")
    # People do their odd jobs now and then, over days.
    anomaly_gap = timedelta(days=14)

    def new_context(self) -> EventContext:
        return EventContext()

    def names_hosts(self, table: pl.DataFrame) -> bool:
        """Events need no times: without them, they are in the order of their file."""
        return True

    def candidates(self, batch: Batch, *, payload: bool = False) -> pl.DataFrame:
        if payload:
            return pl.DataFrame()
        table, names = batch.table, event_fields(batch)
        if batch.layout.is_plain:
            return table.select(names)
        # Any event may lack any field, so a log without some is scored as it is.
        absent = [pl.lit(None, t).alias(n) for n, t in events.COMMON.items() if n not in table]
        return table.select(*names, *absent).drop(_NAMES, strict=False)

    def feature(self, name: str, *, is_category: bool, is_plain: bool) -> Feature:
        return _CONTEXT.get(name) or Feature(name, name, is_category, phrase=f"{name}: {{}}")

    def succeeded(self, table: pl.DataFrame) -> pl.Expr:
        if table.schema.get("outcome") == events.OUTCOME:
            return pl.col("outcome") == "success"
        return pl.lit(None, pl.Boolean)

    def fit_encoder(self, table: pl.DataFrame, features: Sequence[Feature]) -> Encoder:
        return TableEncoder.fit(table, [f for f in features if not _holds_ids(table[f.name])])

    def load_encoder(self, stored: Mapping[str, Any]) -> Encoder | StreamEncoder:
        return TypeAdapter[_Stored](_Stored).validate_python(stored)
