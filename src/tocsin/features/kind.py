"""What each kind of record supplies, so that nothing else has to ask which kind it has."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any, Protocol

import polars as pl

from tocsin.features.encoders import Encoder
from tocsin.features.feature import Feature
from tocsin.features.streams import StreamEncoder
from tocsin.records.batch import Batch


class Context(Protocol):
    """What a stream remembers of earlier records."""

    def annotate(self, table: pl.DataFrame) -> pl.DataFrame: ...

    def remarks(self) -> Counter[str]: ...


class Kind(Protocol):
    """One kind of record.

    Attributes:
        noun: What one record is called.
        identity: The columns that identify a record, where a layout has them.
        actor: The column that says who acted; `target` says on whom.
        scope: The columns by which a finding can pick out its records, `time` among them.
        peer_group: The feature whose value says which records are comparable.
        context_features: The columns that its context adds.
        slow_context: Those of them that remember for so long that they can tell the time.
        optional_blocks: Sets of features that a layout has or lacks together.
        learns_streams: Without labels, its models learn from records in order, and keep their
            own memory of a stream in place of the kind's context.
        stands_alone: One record is enough for a finding, and its class is that of its folder.
        deed: The verb and the preposition of "made 5 unusual flows to".
        peer_group_words: The preposition and the noun of "on 5 services".
        anomaly_gap: An actor's unusual records are one case until this long passes without any.
    """

    name: str
    noun: str
    identity: pl.Schema
    actor: str
    target: str
    scope: tuple[str, ...]
    peer_group: str
    context_features: frozenset[str]
    slow_context: frozenset[str]
    optional_blocks: tuple[frozenset[str], ...]
    learns_streams: bool
    stands_alone: bool
    deed: tuple[str, str]
    peer_group_words: tuple[str, str]
    anomaly_gap: timedelta

    def new_context(self) -> Context: ...

    def names_hosts(self, table: pl.DataFrame) -> bool:
        """Whether records say who did what when, as context and rules need."""

    def candidates(self, batch: Batch, *, payload: bool = False) -> pl.DataFrame:
        """The columns that a model may learn from: with `payload`, that alone, if it is there."""

    def feature(self, name: str, *, is_category: bool, is_plain: bool) -> Feature:
        """The grouping and wording of one of those columns."""

    def succeeded(self, table: pl.DataFrame) -> pl.Expr:
        """Whether each record's attempt got through; null where it cannot be told."""

    def fit_encoder(self, table: pl.DataFrame, features: Sequence[Feature]) -> Encoder: ...

    def load_encoder(self, stored: Mapping[str, Any]) -> Encoder | StreamEncoder: ...
