"""Mail: mbox files, Maildir folders and single messages. Nothing is fetched or written."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from tocsin.readers.mail.recognition import is_mail

if TYPE_CHECKING:
    from tocsin.readers.sources import Source
    from tocsin.records.batch import Batch
    from tocsin.records.reading import ReadOptions

__all__ = ["is_mail", "read_mail"]


def read_mail(sources: Iterable[Source], options: ReadOptions) -> Iterator[Batch]:
    """A record for every message, however broken, in order. A batch may span many sources.

    If `options.file_fields` is set, a batch whose messages have attachments is followed by those.
    """
    from tocsin.readers.mail import reader

    return reader.read_mail(sources, options)
