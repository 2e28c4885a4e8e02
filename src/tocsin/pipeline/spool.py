"""Batches set aside on disk, for jobs that must see them all before they can use any."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path

import polars as pl

from tocsin.records.batch import Batch, Layout


class Spool(AbstractContextManager["Spool"]):
    """Lives in a temporary folder that only its owner can read."""

    def __init__(self) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="tocsin-")
        self._parts: list[tuple[Layout, Path]] = []

    def add(self, batch: Batch) -> None:
        path = Path(self._folder.name, f"{len(self._parts)}.arrow")
        batch.table.write_ipc(path)
        self._parts.append((batch.layout, path))

    def keeping(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        """The batches, each added as it passes."""
        for batch in batches:
            self.add(batch)
            yield batch

    def __iter__(self) -> Iterator[Batch]:
        for layout, path in self._parts:
            yield Batch(layout, pl.read_ipc(path.read_bytes()))

    def __exit__(self, *_: object) -> None:
        self._folder.cleanup()
