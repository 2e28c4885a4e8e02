"""One pass over each file's bytes, working out only the fields that were asked for."""

import hashlib
import os
from collections.abc import Iterator
from io import BytesIO, FileIO
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from tocsin.readers.files.executables.protocol import OnDisk
from tocsin.readers.files.formats import is_elf, is_pe
from tocsin.records import files
from tocsin.records.errors import InputError
from tocsin.records.file_measures import STRUCTURE

if TYPE_CHECKING:
    from tocsin.readers.files.executables.parser import Parser
    from tocsin.readers.files.plots import Plotter
    from tocsin.readers.files.statistics import Tallies

BATCH_FILES = 1024
# A file on disk that is larger has no `content`.
CONTENT_BYTES = 32 << 20
# A multiple of every plot's width and of the entropy window, which fits a processor's cache.
CHUNK_BYTES = 384 << 10
_LOOKAHEAD_BYTES = 128

Row = dict[str, Any]


class ShrankError(InputError):
    """A file ended before the size that it had when it was opened."""


def schema_for(fields: frozenset[str]) -> dict[str, pl.DataType]:
    companions = {files.PLOT: files.WIDTH, files.CONTENT: files.PATH}
    wanted = {*fields, *(companions[name] for name in fields & companions.keys())}
    chosen = {name: dtype for name, dtype in files.FIELDS.items() if name in wanted}
    return {"sha256": pl.String(), "size": pl.Int64(), **chosen}


class Describer:
    """Collects a batch of rows at a time, of at most `capacity` files."""

    def __init__(self, fields: frozenset[str], parser: "Parser", capacity: int) -> None:
        self._fields, self._parser, self._capacity = fields, parser, capacity
        self._hashes = ["sha256", *fields & {files.MD5, files.SHA1}]
        self._buffer = np.zeros(CHUNK_BYTES + _LOOKAHEAD_BYTES, np.uint8)
        self._view = self._buffer.data
        self._plotter: Plotter | None = None
        if files.PLOT in fields:
            from tocsin.readers.files import plots

            self._plotter = plots.Plotter()
        self._start_batch()

    def _start_batch(self) -> None:
        self._rows: list[Row] = []
        self._executables: list[int] = []
        self._tallies: Tallies | None = None
        if files.STATISTICS in self._fields:
            from tocsin.readers.files import statistics

            self._tallies = statistics.Tallies(self._capacity)

    def add_bytes(self, content: bytes) -> None:
        self._add(BytesIO(content), len(content), content)[files.CONTENT] = content

    def add_file(self, file: FileIO, place: OnDisk) -> None:
        """Adds no row if it raises."""
        if files.CONTENT in self._fields and place.size <= CONTENT_BYTES:
            content = bytearray(place.size)
            _fill(file, memoryview(content))
            row = self._add(BytesIO(held := bytes(content)), place.size, place)
            row[files.CONTENT] = held
        else:
            row = self._add(file, place.size, place)
        row[files.PATH] = os.fsencode(place.path)

    def _add(self, stream: FileIO | BytesIO, size: int, subject: bytes | OnDisk) -> Row:
        hashes = [hashlib.new(name, usedforsecurity=False) for name in self._hashes]
        row: Row = {"size": size}
        number, is_executable = len(self._rows), False
        try:
            for offset, length in self._chunks(stream, size):
                data = self._view[:length]
                if not offset:
                    row[files.HEAD] = bytes(data[: files.HEAD_BYTES])
                    is_executable = is_elf(data) or is_pe(data)
                for digest in hashes:
                    digest.update(data)
                if self._plotter:
                    self._plotter.add(self._buffer, length, offset, size)
                if self._tallies:
                    self._tallies.add(number, self._buffer, length, offset, size)
        except BaseException:
            if self._tallies:
                self._tallies.forget(number)
            raise
        row.update((digest.name, digest.hexdigest()) for digest in hashes)
        if self._plotter:
            row[files.PLOT], row[files.WIDTH] = self._plotter.finish(size)
        if is_executable and files.STRUCTURE in self._fields:
            self._executables.append(number)
            self._parser.submit(subject)
        self._rows.append(row)
        return row

    def _chunks(self, stream: FileIO | BytesIO, size: int) -> Iterator[tuple[int, int]]:
        """The offset and length of each chunk in the buffer. The next bytes or zeros follow it."""
        view, held = self._view, 0
        for offset in range(0, max(size, 1), CHUNK_BYTES):
            end = min(size - offset, len(view))
            _fill(stream, view[held:end])
            self._buffer[end : end + _LOOKAHEAD_BYTES] = 0
            yield offset, min(end, CHUNK_BYTES)
            held = max(end - CHUNK_BYTES, 0)
            view[:held] = view[CHUNK_BYTES : CHUNK_BYTES + held]

    def take(self) -> tuple[pl.DataFrame, dict[int, str]]:
        """The batch, and by row what kept an executable from having a `structure`."""
        rows = self._rows
        troubles: dict[int, str] = {}
        schema = schema_for(self._fields)
        columns: dict[str, Any] = {name: [row.get(name) for row in rows] for name in schema}
        if self._tallies and rows:
            columns[files.STATISTICS] = self._tallies.finish(columns["size"])
        if files.STRUCTURE in schema and rows:
            columns[files.STRUCTURE], troubles = self._structures()
        self._start_batch()
        return pl.DataFrame(columns, schema), troubles

    def _structures(self) -> tuple[pl.Series, dict[int, str]]:
        found: list[bytes] = []
        places: list[int | None] = [None] * len(self._rows)
        troubles = {}
        for number, answer in zip(self._executables, self._parser.collect(), strict=True):
            if isinstance(answer, str):
                troubles[number] = answer
            else:
                places[number] = len(found)
                found.append(answer)
        values = np.frombuffer(b"".join(found), np.float32).reshape(-1, len(STRUCTURE))
        # The process that worked them out has read hostile bytes.
        series = pl.Series(
            values=np.nan_to_num(values).clip(0), dtype=files.FIELDS[files.STRUCTURE]
        )
        return series.gather(pl.Series(places, dtype=pl.UInt32)), troubles


def _fill(stream: FileIO | BytesIO, view: memoryview) -> None:
    while view:
        if not (count := stream.readinto(view)):
            raise ShrankError("it kept shrinking while it was read")
        view = view[count:]
