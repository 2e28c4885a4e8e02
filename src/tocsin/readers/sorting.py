"""Sorting of more rows than fit in memory. Sorted runs wait on disk, in small pieces."""

import io
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import IO, NamedTuple

import polars as pl

KEY = "_key"

HELD_BYTES = 64 << 20
PIECE_BYTES = 1 << 20
MERGED_BYTES = 16 << 20


class _Piece(NamedTuple):
    first_key: int
    offset: int
    size: int


class Sorter(AbstractContextManager["Sorter"]):
    """Sorts tables of one schema by their Int64 column `KEY`. Ties keep the order they came in.

    Merging holds one piece of every run that spans the key it has reached.
    """

    def __init__(self) -> None:
        self.held_bytes = 0
        self._held: list[pl.DataFrame] = []
        self._pieces: list[_Piece] = []
        self._file: IO[bytes] | None = None

    def add(self, table: pl.DataFrame) -> None:
        self._held.append(table)
        self.held_bytes += int(table.estimated_size())

    def spill(self) -> None:
        if not self._held:
            return
        self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
        for piece in self._held_in_order(PIECE_BYTES):
            packed = io.BytesIO()
            # The older format has no buffers of text that a slice would share with its run.
            piece.write_ipc(packed, compression="lz4", compat_level=pl.CompatLevel.oldest())
            self._pieces.append(_Piece(piece[KEY][0], self._file.tell(), packed.tell()))
            self._file.write(packed.getbuffer())

    def __iter__(self) -> Iterator[pl.DataFrame]:
        if self._file is None:
            yield from self._held_in_order(MERGED_BYTES)
            return
        self.spill()
        pieces, loaded = sorted(self._pieces), 0
        waiting: dict[int, pl.DataFrame] = {}
        for piece, following in zip(pieces, [*pieces[1:], None], strict=True):
            self._file.seek(piece.offset)
            waiting[piece.offset] = rows = pl.read_ipc(self._file.read(piece.size))
            loaded += int(rows.estimated_size())
            if loaded >= MERGED_BYTES or following is None:
                yield _take_before(following, waiting)
                loaded = 0

    def _held_in_order(self, slice_bytes: int) -> Iterator[pl.DataFrame]:
        run = pl.concat(self._held).sort(KEY, maintain_order=True)
        rows = max(run.height * slice_bytes // max(self.held_bytes, 1), 1)
        self._held, self.held_bytes = [], 0
        return run.iter_slices(rows)

    def __exit__(self, *_: object) -> None:
        if self._file:
            self._file.close()


def _take_before(following: _Piece | None, waiting: dict[int, pl.DataFrame]) -> pl.DataFrame:
    """Of equal keys, the one that came first lies earlier in the file."""
    ready = []
    for offset, rows in sorted(waiting.items()):
        count = rows.height
        if following:
            is_earlier = offset < following.offset
            count = rows[KEY].search_sorted(following.first_key, "right" if is_earlier else "left")
        ready.append(rows[:count])
        waiting[offset] = rows[count:]
        if count == rows.height:
            del waiting[offset]
    return pl.concat(ready).sort(KEY, maintain_order=True)
