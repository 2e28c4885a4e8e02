"""A log's events in order, on disk, for the models that learn from whole streams."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tocsin.alerts.coverage import covering
from tocsin.features.events import Events, event_fields
from tocsin.features.logs.lines import times_of
from tocsin.pipeline.sample import column_as_read
from tocsin.pipeline.spool import Spool
from tocsin.records import events
from tocsin.records.batch import Batch, Layout
from tocsin.records.columns import column_key
from tocsin.records.errors import InputError
from tocsin.records.evidence import Finding

PARTS = 4

_TIMES_KEPT = 1 << 16
_LEAST_SHARE = 0.02
_BLOCK_EVENTS, _MOST_BLOCKS = 1000, 200


@dataclass(frozen=True)
class Parts:
    """A cut of events into `PARTS`: by time where that can be done, or else in blocks by turns.

    A file without times may list one entity after another, and blocks give each part some of each.
    """

    edges_s: tuple[float, ...]
    block: int

    @classmethod
    def of(cls, times: NDArray[np.float64], count: int) -> Self:
        """The cut of `count` events, from an even sample of their times."""
        block = min(math.ceil(count / PARTS), max(_BLOCK_EVENTS, count // _MOST_BLOCKS))
        known = times[~np.isnan(times)]
        # Busy minutes count once, so that a flood does not fill every part.
        for moments in (np.unique(known // 60) * 60, known) if 2 * len(known) > len(times) else ():
            edges = np.quantile(moments, np.arange(1, PARTS) / PARTS, method="higher")
            sizes = np.bincount(np.searchsorted(edges, known, "right"), minlength=PARTS)
            if sizes.min() >= _LEAST_SHARE * len(known):
                return cls(tuple(edges), block)
        return cls((), max(block, 1))

    def place(self, table: pl.DataFrame, before: int) -> NDArray[np.intp]:
        """Each event's part. `before` is the number of events before the table."""
        by_turns = (before + np.arange(len(table))) // self.block % PARTS
        if not self.edges_s:
            return by_turns
        times = times_of(table)
        return np.where(np.isnan(times), by_turns, np.searchsorted(self.edges_s, times, "right"))


class History(AbstractContextManager["History"]):
    """Keeps only what is learned from, and what says which events a finding covers.

    Attributes:
        columns: The input's own that have a value, but for those ignored.
        suspects: How many events have been set aside.
    """

    def __init__(self, ignore: Sequence[str] = ()) -> None:
        self.layouts: dict[str, Layout] = {}
        self.counts: Counter[str] = Counter()
        self.unseen_ignores = set(ignore)
        self.columns: dict[str, None] = {}
        self.suspects = 0
        self._ignore = ignore
        self._names: dict[str, str] = {}
        self._events_with: Counter[str] = Counter()
        self._times, self._stride = np.empty(0), 1
        self._is_clear: list[NDArray[np.uint8]] = []
        self._spool = Spool()

    def add(self, batch: Batch) -> None:
        other = next(iter(self.layouts.values()), batch.layout)
        if other.kind != batch.layout.kind or other.is_plain != batch.layout.is_plain:
            raise InputError(
                f"one model cannot learn from both {other.name} and {batch.layout.name}"
            )
        self.layouts.setdefault(batch.layout.name, batch.layout)
        table = batch.table
        hidden = {name: column_as_read(table.columns, name) for name in self._ignore}
        self.unseen_ignores -= {name for name, column in hidden.items() if column}
        fields = {
            self._names.setdefault(column_key(name), name): table[name]
            for name in event_fields(batch)
            if name not in hidden.values()
        }
        # The schema's names among a table's passengers are the entity, or copies of its columns.
        own = batch.layout.passengers - {*events.SCHEMA, *hidden.values()}
        self.columns |= dict.fromkeys([*sorted(own), *(n for n in fields if fields[n].count())])
        self._events_with.update(dict.fromkeys(fields, len(table)))
        scope = {name: table[name] for name in Events.scope if name in table}
        self._spool.add(
            Batch(batch.layout, pl.DataFrame({"record": table["record"]} | scope | fields))
        )
        first = -self.counts.total() % self._stride
        self._times = np.r_[self._times, times_of(table)[first :: self._stride]]
        while len(self._times) > _TIMES_KEPT:
            self._times, self._stride = self._times[::2], 2 * self._stride
        self.counts[batch.layout.name] += len(table)

    @property
    def is_plain(self) -> bool:
        return next(iter(self.layouts.values())).is_plain

    @property
    def partial(self) -> list[str]:
        """The columns of plain tables that some lack. Logs may lack any field."""
        total = self.counts.total()
        return [name for name, n in self._events_with.items() if n < total and self.is_plain]

    @property
    def fields(self) -> list[str]:
        return [name for name in self._events_with if name not in self.partial]

    def parts(self) -> Parts:
        return Parts.of(self._times, self.counts.total())

    def set_aside(self, suspects: Sequence[Finding]) -> None:
        """The events of these findings are not to be taken for usual."""
        for batch in self._spool if suspects else ():
            is_clear = covering(batch.table, suspects).is_null().to_numpy()
            self._is_clear.append(np.packbits(is_clear))
            self.suspects += int((~is_clear).sum())

    def batches(self, without_part: int | None = None) -> Iterator[Batch]:
        """The events that are not set aside, each with `time`, `entity` and all the `fields`."""
        parts, before, fields = self.parts(), 0, self.fields
        wanted = {**dict.fromkeys(fields, pl.Null()), **events.IDENTITY}
        for number, batch in enumerate(self._spool):
            table = batch.table
            is_kept = parts.place(table, before) != without_part
            if self._is_clear:
                is_kept &= np.unpackbits(self._is_clear[number], count=len(table)).view(bool)
            before += len(table)
            absent = (
                pl.lit(None, t).alias(name) for name, t in wanted.items() if name not in table
            )
            if is_kept.any():
                yield Batch(batch.layout, table.with_columns(absent)[list(wanted)].filter(is_kept))

    def __exit__(self, *details: object) -> None:
        self._spool.__exit__(*details)
