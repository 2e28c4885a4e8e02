"""Tables, told from logs whose lines merely have separators in them."""

import re
from dataclasses import replace
from itertools import islice

from tocsin.readers.tables.dialect import Dialect, NotATableError, Row, split_rows
from tocsin.readers.tables.table import unnamed

_ROWS_JUDGED = 200
_CLOCK = re.compile(r"\d:\d\d:\d\d|\d{4}[-/]\d\d[-/]\d\d")
_MILLISECONDS = re.compile(r":\d\d,\d{3}\s")
_WORDS_OF_A_SENTENCE = 4


def as_table(text: str, dialect: Dialect) -> Dialect:
    """The dialect by which the text is a table. It is none if it reads as sentences."""
    lines = text.split("\n")
    rows = [row for row in islice(split_rows(lines, dialect.separator), _ROWS_JUDGED) if row.filled]
    rows = [row for row in rows if row.first_line >= dialect.title_lines]
    full = [row for row in rows if len(row.cells) == len(dialect.names)]
    if dialect.separator == " " or not full:
        return dialect
    first = lines[rows[0].first_line]
    if dialect.separator == "," and sum(bool(_MILLISECONDS.search(n)) for n in lines) * 2 > len(
        rows
    ):
        raise NotATableError
    if sum(len(row.numbers) for row in full) * 2 > sum(row.filled for row in full):
        return dialect
    is_regular = len(full) >= 0.9 * len(rows)
    is_spaced = f"{dialect.separator} " in first and dialect.separator in ",;"
    if dialect.header_lines and not _CLOCK.search(first):
        if is_spaced and (_is_wordy(rows[0]) or not is_regular):
            raise NotATableError
        return dialect
    if not is_regular or is_spaced or len(dialect.names) < 3:
        raise NotATableError
    if sum(_has_stamped_sentence(row) for row in full) * 2 > len(full):
        raise NotATableError
    # A first row without numbers was taken for a header, but it has a time.
    names = list(map(unnamed, range(len(dialect.names))))
    return replace(dialect, names=names, header_lines=0, lines_above_rows=dialect.title_lines)


def _is_wordy(row: Row) -> bool:
    return sum(" " in cell for cell in row.cells) * 2 >= len(row.cells) and len(row.cells) < 5


def _has_stamped_sentence(row: Row) -> bool:
    """In a table, the time has a cell to itself."""
    return len(row.cells[0].split()) >= _WORDS_OF_A_SENTENCE and bool(
        re.search(r"[A-Za-z]{4}", row.cells[0])
    )
