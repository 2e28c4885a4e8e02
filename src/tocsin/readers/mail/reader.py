"""Sources of mail as batches, with the account of each."""

import io
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple
from zoneinfo import ZoneInfo

import polars as pl

from tocsin.readers.mail import limits, verdicts
from tocsin.readers.mail.columns import attachment_tables, message_table
from tocsin.readers.mail.mailbox import messages_of
from tocsin.readers.mail.message import Message, parse_message
from tocsin.readers.sources import Source
from tocsin.records import files, mail
from tocsin.records.batch import PROVENANCE, Batch
from tocsin.records.errors import InputError
from tocsin.records.reading import ReadOptions, SourceReport

_BATCH_MESSAGES = 4096
_BATCH_BYTES = 16 << 20
# What a part takes up in memory, however small it is.
_PART_BYTES = 256


class Found(NamedTuple):
    """A message, and where it lay."""

    report: SourceReport
    record: int
    message: Message


def read_mail(sources: Iterable[Source], options: ReadOptions) -> Iterator[Batch]:
    zone = ZoneInfo(options.timezone)
    waiting: list[Found] = []
    size = 0
    for source in sources:
        for record, raw in enumerate(_messages_in(source)):
            original = verdicts.quarantined(raw) if options.for_training else None
            if original:
                source.report.remarks["messages taken out of SpamAssassin's reports"] += 1
            message = parse_message(original or raw, zone)
            waiting.append(Found(source.report, record, message))
            size += len(raw) + _PART_BYTES * len(message.parts)
            if len(waiting) >= _BATCH_MESSAGES or size >= _BATCH_BYTES:
                yield from batches_of(waiting, options)
                waiting, size = [], 0
    if waiting:
        yield from batches_of(waiting, options)


def _messages_in(source: Source) -> Iterator[bytes]:
    report = source.report
    try:
        small = source.content_if_small()
        with source.open() if small is None else io.BytesIO(small) as stream:
            for raw in messages_of(stream):
                report.layout = mail.LAYOUT.name
                report.records += 1
                yield raw
    except InputError as error:
        report.error = str(error)


def batches_of(found: Sequence[Found], options: ReadOptions) -> Iterator[Batch]:
    """The messages, then their attachments if those are wanted."""
    messages = [each.message for each in found]
    places = [[each.report.name for each in found], [each.record for each in found]]
    table = pl.DataFrame(places, PROVENANCE, orient="col").hstack(message_table(messages))
    for each in found:
        if not each.message.headers:
            each.report.remarks["messages without a header"] += 1
        for overrun in each.message.overruns:
            if isinstance(overrun, limits.Unread):
                each.report.skipped[f"{overrun}, read only in part"] += 1
            else:
                each.report.remarks[str(overrun)] += 1
    yield Batch(mail.LAYOUT, verdicts.without_tags(table) if options.for_training else table)
    if options.file_fields is not None:
        for attachments in attachment_tables(messages, table, options.file_fields, found[0].report):
            yield Batch(files.ATTACHED, attachments)
