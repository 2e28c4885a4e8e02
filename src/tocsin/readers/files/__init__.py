"""Any file as one record, and pictures as files that are already drawn.

Importing this package is cheap: numba, Pillow and LIEF are loaded only for the fields that need
them.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from tocsin.readers.files.formats import is_executable, is_picture

if TYPE_CHECKING:  # the worker that parses executables starts faster without polars
    import polars as pl

    from tocsin.readers.sources import Source
    from tocsin.records.batch import Batch
    from tocsin.records.reading import ReadOptions, SourceReport

__all__ = ["describe_attachments", "is_executable", "is_picture", "read_files", "read_plots"]


def read_files(sources: Sequence[Source], options: ReadOptions) -> Iterator[Batch]:
    """A record for each source, in order. A bad file raises nothing: its report says why."""
    from tocsin.readers.files import reader

    return reader.read_files(sources, options.file_fields)


def read_plots(sources: Sequence[Source], options: ReadOptions) -> Iterator[Batch]:
    """A record for each picture, in order. Other files in a folder are passed over."""
    from tocsin.readers.files import reader

    return reader.read_plots(sources, options.file_fields)


def describe_attachments(
    contents: Sequence[bytes], fields: frozenset[str], report: SourceReport | None = None
) -> pl.DataFrame:
    """`sha256`, `size` and the `fields`, with a row for each content, even an empty one.

    Executables that could not be parsed are counted in `report`.
    """
    from tocsin.readers.files import reader

    return reader.describe_attachments(contents, fields, report)
