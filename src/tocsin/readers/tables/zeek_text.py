"""Zeek's tab-separated logs: https://docs.zeek.org/en/master/log-formats.html"""

import re
from collections.abc import Generator, Iterator

from tocsin.readers.tables.content import Content
from tocsin.readers.tables.delimited import RowParser
from tocsin.readers.tables.dialect import Dialect
from tocsin.readers.tables.table import Chunk, Form, Pass, Table, check_width, distinct_names

FIELDS_LINE = re.compile(rb"(?m)^#fields([\t ,;|])(.*)")

# IoT-23 sets its label columns off with three spaces in place of a tab.
_SPACES_FOR_TAB = b"   "


class ZeekText(Table):
    """Logs may be joined end to end, each under its own header."""

    form = Form.ZEEK

    def __init__(self, content: Content, start: bytes) -> None:
        self._content = content
        path = re.search(rb"(?m)^#path\W([\w.-]{1,64})", start)
        self.zeek_path = path[1].decode() if path else None

    def chunks(self, this: Pass) -> Generator[Chunk]:
        parser = RowParser(Dialect("\t", []), this, has_quotes=False)
        has_spaces = False
        for block in self._content.blocks(this):
            for fields, rows in _sections(block):
                if fields:
                    separator, has_spaces = fields[1], _SPACES_FOR_TAB in fields[2]
                    names = fields[2].replace(_SPACES_FOR_TAB, separator).split(separator)
                    check_width(len(names))
                    spellings = (name.decode(errors="replace") for name in names)
                    parser.dialect = Dialect(separator.decode(), distinct_names(spellings))
                    yield parser.nothing()
                if has_spaces:
                    rows = rows.replace(_SPACES_FOR_TAB, parser.dialect.separator.encode())
                yield from parser.parse(rows)


def _sections(block: bytes) -> Iterator[tuple[re.Match[bytes] | None, bytes]]:
    """Runs of rows without their comments, each with the `#fields` line that opens it."""
    if b"#" not in block:
        yield None, block
        return
    fields, start = None, 0
    for following in (*FIELDS_LINE.finditer(block), None):
        if fields and following and following[0] == fields[0]:
            continue
        end = following.start() if following else len(block)
        yield fields, re.sub(rb"\n#.*", b"", b"\n" + block[start:end])[1:]
        fields, start = following, end
