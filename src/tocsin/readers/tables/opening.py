"""Which kind of table some text holds, known by its content."""

import codecs
import re

from tocsin.readers.tables.content import Content
from tocsin.readers.tables.delimited import Delimited
from tocsin.readers.tables.dialect import find_dialect
from tocsin.readers.tables.json_lines import JsonLines
from tocsin.readers.tables.prose import as_table
from tocsin.readers.tables.table import Pass, Table
from tocsin.readers.tables.zeek_text import FIELDS_LINE, ZeekText
from tocsin.records import limits
from tocsin.records.errors import InputError

LINES_JUDGED = 200
_OBJECT = re.compile(rb'\{\s*["}]')
_PADDING = re.compile(rb"\0{512,}")
_NOT_TEXT = re.compile("[\0-\x08\x0e-\x1a\ufffd]")


def open_text(content: Content, start: bytes, *, may_be_prose: bool) -> Table:
    """`start` is what `first_lines` gave."""
    lines = [line.strip() for line in start.split(b"\n", LINES_JUDGED)[:-1] if line.strip()]
    if FIELDS_LINE.search(start):
        return ZeekText(content, start)
    objects = sum(bool(_OBJECT.match(line)) and not line.endswith((b"{", b",")) for line in lines)
    if objects * 2 >= len(lines):
        return JsonLines(content)
    if document := re.match(rb'\s*(\[\s*)?\{\s*"', start):
        command = "jq -c '.[]'" if document[1] else "jq -c ."
        raise InputError(f"its JSON is not one object to a line; `{command}` rewrites it so")
    dialect = find_dialect(start.decode())
    return Delimited(content, as_table(start.decode(), dialect) if may_be_prose else dialect)


def refuse_utf16(head: bytes) -> None:
    """Excel's "Unicode Text" and the `>` of Windows PowerShell write it."""
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError(
            "it is text in UTF-16; save it as UTF-8, or convert it with `iconv -f UTF-16 -t UTF-8`"
        )


def is_text(head: bytes) -> bool:
    # A crash, or truncation by logrotate, leaves long runs of zeros in a log.
    text = _PADDING.sub(b"", head.rstrip(b"\0")).decode(errors="replace")
    return len(_NOT_TEXT.findall(text)) * 10 <= len(text) and bool(text or not head)


def first_lines(content: Content) -> bytes:
    start, this = b"", Pass()
    for block in content.blocks(this):
        start += block
        if start.count(b"\n") >= LINES_JUDGED or len(start) > 2 * limits.LINE_BYTES:
            break
    if not start.strip():
        raise InputError(
            f"it has only {next(iter(this.skipped))}" if this.skipped else "it is empty"
        )
    return start if start.endswith(b"\n") else start + b"\n"
