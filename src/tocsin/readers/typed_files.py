"""The lines of a small table that someone typed, or saved from a spreadsheet."""

import os
import re

from tocsin.readers.sources import Source
from tocsin.readers.tables.content import Content
from tocsin.readers.tables.dialect import SEPARATORS
from tocsin.readers.tables.opening import is_text, refuse_utf16
from tocsin.readers.tables.table import Pass
from tocsin.records.errors import InputError

MOST_LINES, MOST_BYTES = 50_000, 4 << 20


def typed_lines(
    path: str | os.PathLike[str], most_lines: int = MOST_LINES, most_bytes: int = MOST_BYTES
) -> list[str]:
    """Comments and code fences become empty lines, so that the others keep their numbers."""
    source = Source(os.fspath(path))
    head = source.head()
    refuse_utf16(head)
    if not is_text(head):
        raise InputError("it is not text in UTF-8; save it as CSV in UTF-8")
    text, this = b"", Pass(is_last=True)
    for block in Content(source).blocks(this):
        if len(text := text + block) > most_bytes or text.count(b"\n") > most_lines:
            raise InputError(f"it is over {most_bytes >> 20} MiB, or has too many lines")
    if source.report.damage or this.skipped:
        raise InputError(source.report.damage or f"it has {next(iter(this.skipped))}")
    # The csv module allows padding before a quoted cell, but not after it.
    lines = re.sub(rf'(?<!")" +(?=[{SEPARATORS}\n]|$)', '"', text.decode()).split("\n")
    return ["" if re.match(r'\s*"?(#(?![,;\t|])|//|```)', line) else line for line in lines]
