"""Files, pictures and attachments as tables."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl
from PIL import Image

from tocsin.readers.sources import Source
from tocsin.records import files
from tocsin.records.batch import PROVENANCE, Batch, Layout

_WIDTHS = {10: 32, 30: 64, 60: 128, 100: 256, 200: 384, 500: 512, 1000: 768}


def _row(data: bytes, picture: Image.Image | None = None) -> dict[str, Any]:
    size = len(data) if picture is None else picture.width * picture.height
    if picture is None:
        width = next((w for kib, w in _WIDTHS.items() if size < kib * 1024), 1024)
        picture = Image.frombytes("L", (width, max(size // width, 1)), data.ljust(width, b"\0"))
    return {
        "sha256": hashlib.sha256(data).hexdigest(),
        "size": size,
        files.PLOT: picture.resize((64, 64), Image.Resampling.BILINEAR).tobytes(),
        files.WIDTH: picture.width,
        files.HEAD: picture.tobytes()[: files.HEAD_BYTES],
        files.CONTENT: data,
        files.MD5: hashlib.md5(data).hexdigest(),
        files.SHA1: hashlib.sha1(data).hexdigest(),
    }


def _schema(fields: frozenset[str]) -> dict[str, pl.DataType]:
    wanted = {*fields, files.PLOT in fields and files.WIDTH, files.CONTENT in fields and files.PATH}
    known = {name: dtype for name, dtype in files.FIELDS.items() if name in wanted}
    return {"sha256": pl.String(), "size": pl.Int64(), **known}


def _read(sources: Sequence[Source], fields: frozenset[str], layout: Layout) -> Iterator[Batch]:
    rows = []
    for source in sources:
        if not (source.report.passed_over or source.report.error):
            picture = Image.open(source.path).convert("L") if layout is files.DRAWN else None
            row = _row(Path(source.path).read_bytes(), picture)
            rows.append({"source": source.name, "record": 0, files.PATH: source.path, **row})
            source.report.layout, source.report.records = layout.name, 1
    if rows:
        yield Batch(layout, pl.DataFrame(rows, {**PROVENANCE, **_schema(fields)}))


def read_files(sources: Sequence[Source], fields: frozenset[str]) -> Iterator[Batch]:
    return _read(sources, fields, files.ON_DISK)


def read_plots(sources: Sequence[Source], fields: frozenset[str]) -> Iterator[Batch]:
    return _read(sources, fields - {files.STATISTICS, files.STRUCTURE}, files.DRAWN)


def describe_attachments(contents: Sequence[bytes], fields: frozenset[str]) -> pl.DataFrame:
    return pl.DataFrame([_row(content) for content in contents], _schema(fields))
