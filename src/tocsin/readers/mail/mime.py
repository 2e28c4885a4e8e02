"""The parts of a message (RFC 2046), found in one pass however deeply they nest."""

import re
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from tocsin.readers.mail import limits
from tocsin.readers.mail.decoding import decode_transfer
from tocsin.readers.mail.headers import Header, parameters, read_header, shown_value

PLAIN, HTML, _MESSAGE = "text/plain", "text/html", "message/rfc822"
_MESSAGES = (_MESSAGE, "message/global")
_ENCODED = ("base64", "quoted-printable")
_TYPE = re.compile(r'(?:[\s"]|\([^)]*+\))*+([\w.+-]{1,100}+)\s*+/\s*+([\w.+-]{1,100}+)')
_TOKEN = re.compile(r"[\w.:-]{1,100}+")
_DASHED_LINE = re.compile(rb"\n--([^\n]*+)")


class Part(NamedTuple):
    """A part that holds no others. The first four are as declared, and `body` is still encoded."""

    type: str
    charset: str | None
    encoding: str | None
    name: str | None
    body: bytes

    @property
    def is_text(self) -> bool:
        """A multipart that is left whole has no boundary in it, and is shown as text."""
        return self.type.startswith(("text/", "multipart/"))

    @property
    def is_attachment(self) -> bool:
        return self.name is not None or not self.is_text

    def content(self) -> bytes:
        return decode_transfer(self.body, self.encoding)


class _Boundaries:
    """Those of the multiparts that are open. An outer one also ends those within it."""

    def __init__(self) -> None:
        self._open: list[tuple[bytes, str]] = []
        self._depths: dict[bytes, list[int]] = {}

    def __len__(self) -> int:
        return len(self._open)

    def open(self, boundary: bytes, default_type: str) -> None:
        self._depths.setdefault(boundary, []).append(len(self._open))
        self._open.append((boundary, default_type))

    def next_line(self, raw: bytes, start: int) -> tuple[int, int, str | None]:
        """Where the body at `start` ends, where the next starts, and its type unless it says.

        The type is None after a closing boundary.
        """
        for line in _DASHED_LINE.finditer(raw, max(start - 1, 0)) if self._open else ():
            word = line[1].rstrip()
            opening = self._depths.get(word)
            if depths := opening or (word.endswith(b"--") and self._depths.get(word[:-2])):
                depth = depths[-1]
                while len(self._open) > depth + bool(opening):
                    self._depths[self._open.pop()[0]].pop()
                end = line.start() - raw.endswith(b"\r", 0, line.start())
                return end, line.end() + 1, self._open[depth][1] if opening else None
        return len(raw), len(raw), None


def parts_of(raw: bytes, header: Header, overruns: limits.Overruns) -> list[Part]:
    return list(_walk(raw, header, overruns, count(1), 0))


def _walk(
    raw: bytes, header: Header, overruns: limits.Overruns, numbers: Iterator[int], depth: int
) -> Iterator[Part]:
    boundaries = _Boundaries()
    default_type = PLAIN
    while True:
        if next(numbers) > limits.PARTS:
            overruns.add(limits.Unread.PARTS)
            return
        if header.strays:
            yield Part(PLAIN, None, None, None, header.strays)
        kind, charset, encoding, name, boundary = _declared(header.fields, default_type)
        start = header.body_start
        if kind in _MESSAGES and encoding not in _ENCODED:
            header, default_type = read_header(raw, start, overruns), PLAIN
            continue
        outer = len(boundaries)
        if boundary:
            boundaries.open(boundary, _MESSAGE if kind == "multipart/digest" else PLAIN)
        end, following, next_type = boundaries.next_line(raw, start)
        if not (next_type and len(boundaries) > outer):  # or else this is only a preamble
            part = Part(kind, charset, encoding, name, raw[start : max(start, end)])
            if kind not in _MESSAGES:
                yield part
            elif depth < limits.ENCODED_DEPTH:
                inner = part.content()
                yield from _walk(
                    inner, read_header(inner, 0, overruns), overruns, numbers, depth + 1
                )
            else:
                overruns.add(limits.Unread.DEPTH)
                yield part
        while not next_type and following < len(raw):
            _, following, next_type = boundaries.next_line(raw, following)
        if not next_type or following >= len(raw):
            return
        header, default_type = read_header(raw, following, overruns), next_type


def _declared(
    fields: dict[str, str], default_type: str
) -> tuple[str, str | None, str | None, str | None, bytes | None]:
    """The type, character set, transfer encoding, file name and boundary."""
    content_type = fields.get("content-type", "")
    kind = (
        f"{found[1]}/{found[2]}".lower() if (found := _TYPE.match(content_type)) else default_type
    )
    given = parameters(content_type) if "=" in content_type else {}
    name = given.get("name")
    if "=" in (disposition := fields.get("content-disposition", "")):
        name = parameters(disposition).get("filename") or name
    boundary = given.get("boundary", "") if kind.startswith("multipart/") else ""
    encoding = _token(fields.get("content-transfer-encoding"))
    return (
        kind,
        _token(given.get("charset")),
        encoding,
        shown_value(name),
        boundary.encode().strip(),
    )


def _token(value: str | None) -> str | None:
    return found[0].lower() if value and (found := _TOKEN.search(value)) else None
