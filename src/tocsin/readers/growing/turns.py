"""The events of several growing logs, which wait until no other log can bring earlier ones."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from tocsin.readers.growing.steps import Turn
from tocsin.readers.logs.structured import Format
from tocsin.readers.timeline import in_time_order, keys_of
from tocsin.records.batch import Batch

_SMALL_RECORDS = 4096


class _Waiting(NamedTuple):
    keys: pl.Series
    batch: Batch


class Turns:
    def __init__(self) -> None:
        self.formats: dict[str, Format] = {}
        self._waiting: dict[int, list[_Waiting]] = {}

    @property
    def records(self) -> int:
        return sum(len(part.keys) for parts in self._waiting.values() for part in parts)

    @property
    def files(self) -> int:
        return len(self._waiting)

    def add(self, file: int, batch: Batch, reached: int) -> int:
        """`reached` is the time that the file had come to. Returns the time that it has now."""
        keys = keys_of(batch.table["time"], reached, keeps_order=True)
        parts = self._waiting.setdefault(file, [])
        if parts and _may_join(last := parts[-1].batch, batch):
            keys = pl.concat([parts.pop().keys, keys], rechunk=True)
            batch = replace(batch, table=pl.concat([last.table, batch.table], rechunk=True))
        parts.append(_Waiting(keys, batch))
        return int(keys[-1])

    def release(self, until: Turn) -> Iterator[Batch]:
        due: dict[int, list[Batch]] = {}
        for file, parts in sorted(self._waiting.items()):
            left = []
            for keys, batch in parts:
                count = keys.search_sorted(until.time, "right" if file <= until.file else "left")
                if count:
                    due.setdefault(file, []).append(replace(batch, table=batch.table[:count]))
                if count < len(keys):
                    left.append(_Waiting(keys[count:], replace(batch, table=batch.table[count:])))
            self._waiting[file] = left
            if not left:
                del self._waiting[file]
        batches = (batch for own in due.values() for batch in own)
        yield from in_time_order(batches, is_one_input=len(due) == 1, formats=self.formats)


def _may_join(one: Batch, other: Batch) -> bool:
    is_alike = (one.layout, one.table.schema) == (other.layout, other.table.schema)
    return is_alike and len(one.table) < _SMALL_RECORDS
