"""The header of a message or of a part (RFC 5322), and the values of its fields."""

import re
from datetime import UTC, datetime, tzinfo
from email.utils import parsedate_to_datetime
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

from tocsin.readers.mail import limits
from tocsin.readers.mail.decoding import decode_text, decode_words

# A line that starts with "--" may be a boundary, and is never a field.
_END = re.compile(rb"\n(?:\r?\n|(?=--))")
_FOLD = re.compile(rb"\n(?=[ \t])")
_LINE = re.compile(r"(?:([!-9;-~]++)[ \t]*+:[ \t]*+)?+(.*+)\n")
# These are found however much comes before them.
_NEEDED = tuple(
    re.compile(rb"\n%b[ \t]*+:[^\n]*+(?:\n[ \t][^\n]*+)*+" % name, re.IGNORECASE)
    for name in (
        *(b"from", b"to", b"reply-to", b"subject", b"date", b"message-id"),
        *(b"content-type", b"content-transfer-encoding", b"content-disposition"),
    )
)
_SPACES = re.compile(rb"\s{8,}+")
# Programs that keep mailboxes add these, so they are framing.
_BOOKKEEPING = frozenset(
    {"status", "x-status", "x-keywords", "x-uid", "x-imap", "x-imapbase", "content-length", "lines"}
    | {"x-mozilla-status", "x-mozilla-status2", "x-mozilla-keys", "x-gmail-labels", "x-gm-thrid"}
)

_QUOTED = r'"(?:[^"\\]++|\\.)*+"'
_COMMENT = r"\((?:[^()\\]++|\\.|\([^()]*+\))*+\)"
_PARAMETER = re.compile(
    rf'[;\s]([^\s;="*]++)(?:\*([0-9]{{1,4}}))?(\*)?\s*+=\s*+({_QUOTED}|[^;]*+)|{_QUOTED}'
)
_ESCAPE = re.compile(r'\\(["\\])')
_ADDRESS_TOKEN = re.compile(rf'{_QUOTED}|{_COMMENT}|<[^<>]*+>|[^"(<,;]++|.')
_BARE_ADDRESS = re.compile(r'(?<![^\s<>,;:"()])[^\s<>,;:"()@]++@[^\s<>,;"()]++')
_USUAL_MAILBOX = re.compile(r'(?:"([^"\\]*+)"|([^"<>(),;:@]*+)) *+<([^\s<>:]++)>$')


class Header(NamedTuple):
    """Attributes:
    lines: Each field's name in lower case, and its value: unfolded, but still encoded.
    fields: The first value of each name.
    strays: Lines that are no fields. Some mail programs skip them, and others show them.
    """

    lines: list[tuple[str, str]]
    fields: dict[str, str]
    strays: str
    body_start: int


def read_header(raw: bytes, start: int, overruns: limits.Overruns) -> Header:
    if raw.startswith((b"\n", b"\r\n", b"--"), start):
        return Header([], {}, "", start if raw[start] == ord("-") else raw.index(b"\n", start) + 1)
    end, body_start = found.span() if (found := _END.search(raw, start)) else (len(raw), len(raw))
    block = raw[start:end]
    if len(block) > limits.HEADER_BYTES:
        overruns.add(limits.Shortened.HEADER)
        block = _shortened(block)
    block = _FOLD.sub(b"", block.replace(b"\r", b""))
    text = block.decode() if block.isascii() else _decode_lines(block)
    lines = [(name.lower(), value) for name, value in _LINE.findall(text + "\n")]
    fields = dict(reversed(lines))
    strays = "\n".join(value for name, value in lines if not name) if "" in fields else ""
    return Header(lines, fields, strays, body_start)


def _shortened(block: bytes) -> bytes:
    block = b"\n" + block
    kept = block[: limits.HEADER_BYTES].rpartition(b"\n")[0]
    half = limits.HEADER_BYTES // 2
    needed = []
    for pattern in _NEEDED:
        if (found := pattern.search(block)) and found.end() > len(kept):
            kept = kept[: found.start()]
            field = _SPACES.sub(b" ", found[0])
            needed.append(field if len(field) <= 2 * half else field[:half] + field[-half:])
    return b"".join([kept, *needed])[1:] or block[1 : limits.HEADER_BYTES]


def _decode_lines(block: bytes) -> str:
    """Raw bytes in a header are usually in the character set of the body."""
    declared = re.search(rb'(?i)charset="?([\w-]{1,40})', block)
    charset = declared[1].decode().lower() if declared else None
    return "\n".join(
        line.decode() if line.isascii() else decode_text(line, charset).replace("\n", " ")
        for line in block.split(b"\n")
    )


def as_text(header: Header) -> str:
    return "".join(
        [
            f"{name}: {decode_words(value) if '=?' in value else value}\n"
            for name, value in header.lines
            if name and name not in _BOOKKEEPING
        ]
    )


def parameters(value: str) -> dict[str, str]:
    """Those of a Content-Type or Content-Disposition, with pieces joined as in RFC 2231."""
    plain: dict[str, str] = {}
    pieces: dict[str, dict[int, tuple[str, bool]]] = {}
    for name, number, star, given in _PARAMETER.findall(value):
        text = _unquoted(given.rstrip())
        if number or star:
            pieces.setdefault(name.lower(), {}).setdefault(int(number or 0), (text, bool(star)))
        elif name:
            plain.setdefault(name.lower(), text)
    for name, numbered in pieces.items():
        plain[name] = _joined([numbered[number] for number in sorted(numbered)])
    return plain


def _unquoted(text: str) -> str:
    if not text.startswith('"'):
        return text
    text = text[1:].removesuffix('"')
    return _ESCAPE.sub(r"\1", text) if "\\" in text else text


def _joined(pieces: list[tuple[str, bool]]) -> str:
    first, is_encoded = pieces[0]
    charset = None
    if is_encoded and first.count("'") >= 2:
        charset, _language, first = first.split("'", 2)
    data = b"".join(
        unquote_to_bytes(text) if encoded else text.encode()
        for text, encoded in [(first, is_encoded), *pieces[1:]]
    )
    return decode_text(data, charset and charset.lower())


def first_mailbox(value: str | None) -> tuple[str | None, str | None]:
    """A name and an address. An address inside the name, an old disguise, stays in the name."""
    if not value:
        return None, None
    if usual := _USUAL_MAILBOX.match(value):
        name, address = usual[1] or usual[2] or "", usual[3]
    else:
        name, address = _unusual_mailbox(value[: limits.VALUE_CHARACTERS])
    return shown_value(name), address.lower()[: limits.VALUE_CHARACTERS] or None


def _unusual_mailbox(value: str) -> tuple[str, str]:
    words: list[str] = []
    comments: list[str] = []
    bare = ""
    for token in _ADDRESS_TOKEN.findall(value):
        if token[0] == "<" and (address := token[1:-1].rpartition(":")[2].strip()):
            return "".join(words), address
        if token in ",;" and bare:
            break
        if token[0] == "(":
            comments.append(token[1:-1])
            continue
        words.append(_unquoted(token))
        if token[0] != '"' and not bare and (found := _BARE_ADDRESS.search(token)):
            bare = found[0]
    return (" ".join(comments), bare) if bare else ("".join(words), "")


def shown_value(value: str | None) -> str | None:
    return decode_words(value).strip()[: limits.VALUE_CHARACTERS] or None if value else None


def time_of(fields: dict[str, str], zone: tzinfo) -> datetime | None:
    """When it says it was written or, failing that, when the last relay took it."""
    for value in (fields.get("date", ""), fields.get("received", "").rpartition(";")[2]):
        try:
            time = parsedate_to_datetime(value[:100])
            if not time.tzinfo:
                time = time.replace(tzinfo=UTC if "-0000" in value else zone)
            if 1970 <= time.year < 2200:
                return time
        except (ValueError, OverflowError, IndexError):
            continue
    return None
