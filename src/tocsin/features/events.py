"""The `events` kind: which of a log event's fields a model sees, and the words for them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from tocsin.features.encoders import Encoder
from tocsin.features.feature import Feature
from tocsin.features.tabular import TableEncoder
from tocsin.records import events
from tocsin.records.batch import PROVENANCE, Batch

_NEVER = {*PROVENANCE, *events.IDENTITY, *events.DETAILS}


class _NoContext:
    def annotate(self, table: pl.DataFrame) -> pl.DataFrame:
        return table

    def remarks(self) -> Counter[str]:
        return Counter()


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
    context_features: frozenset[str] = frozenset()
    slow_context: frozenset[str] = frozenset()
    optional_blocks: tuple[frozenset[str], ...] = ()

    def new_context(self) -> _NoContext:
        return _NoContext()

    def names_hosts(self, table: pl.DataFrame) -> bool:
        """Events need no times: without them, they are in the order of their file."""
        return True

    def candidates(self, batch: Batch, *, payload: bool = False) -> pl.DataFrame:
        if payload:
            return pl.DataFrame()
        never = _NEVER | batch.layout.passengers
        return batch.table.select(
            name
            for name, dtype in batch.table.schema.items()
            if name not in never and not (dtype.is_temporal() or dtype.is_nested())
        )

    def feature(self, name: str, *, is_category: bool, is_plain: bool) -> Feature:
        return Feature(name, name, is_category, is_optional=not is_plain, phrase=f"{name}: {{}}")

    def succeeded(self, table: pl.DataFrame) -> pl.Expr:
        if table.schema.get("outcome") == events.OUTCOME:
            return pl.col("outcome") == "success"
        return pl.lit(None, pl.Boolean)

    def fit_encoder(self, table: pl.DataFrame, features: Sequence[Feature]) -> Encoder:
        return TableEncoder.fit(table, features)

    def load_encoder(self, stored: Mapping[str, Any]) -> Encoder:
        return TableEncoder.model_validate(stored)
