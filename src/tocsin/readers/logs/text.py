"""Logs that are lines of text: syslog, journald's JSON, web access logs and any other."""

from collections.abc import Iterator

import polars as pl

from tocsin.readers.sources import Source
from tocsin.readers.tables.content import Content, split_lines
from tocsin.readers.tables.table import Pass, positions
from tocsin.records import events
from tocsin.records.batch import TIME, Batch, Layout
from tocsin.records.reading import ReadOptions

_KNOWN = (
    r"^(?:<\d+>(?:1 )?)?(?:[A-Z][a-z]{2} +\d+ |\d{4}-\d\d-\d\dT)\d\d:\d\d:\d\d\S* \S+ \S+: "
    r'|"__REALTIME_TIMESTAMP"|^\S+ \S+ \S+ \[\d\d/\w{3}/\d{4}:[^\]]+\] "'
)


def recognise(lines: pl.Series) -> bool:
    """Whether the first lines of a file are syslog, journald's JSON or a web access log."""
    return lines.str.contains(_KNOWN).sum() * 2 > len(lines)


def read_text(content: Content, source: Source, options: ReadOptions) -> Iterator[Batch]:
    """The events of any text, with every column but `entity`."""
    count = 0
    for block in content.blocks(Pass(source.report.skipped, is_last=True)):
        lines = split_lines(block)
        table = pl.DataFrame({"record": positions(count, len(lines)), "message": lines})
        count += len(lines)
        yield Batch(
            Layout(events.TEXT_LOG, events.KIND),
            table.with_columns(
                source=pl.lit(source.name), action="message", line=pl.col("record") + 1
            ),
        )


def first_times(content: Content, source: Source, options: ReadOptions) -> pl.Series:
    """The times of the first records, by which rotated files are put in order."""
    return pl.Series(dtype=TIME)
