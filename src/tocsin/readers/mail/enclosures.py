"""Files within a part, which mail programs show as attachments of their own."""

import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

from tocsin.readers.mail.decoding import UUENCODED, decode_text, from_uuencode

TNEF_TYPES = ("application/ms-tnef", "application/vnd.ms-tnef")
YENC = re.compile(rb"^=ybegin [^\n]{0,200}name=", re.MULTILINE)

# [MS-OXTNEF] 2.1.3: a signature and a key, then attributes, each followed by a checksum.
_TNEF_SIGNATURE, _TNEF_START, _CHECKSUM_BYTES = b"\x78\x9f\x3e\x22", 6, 2
_ATTRIBUTE = struct.Struct("<xHxxI")
_TITLE, _DATA = 0x8010, 0x800F
_MOST_ATTRIBUTES = 1 << 16


class Enclosure(NamedTuple):
    name: str | None
    content: bytes


def uuencoded_in(text: bytes) -> Iterator[Enclosure]:
    for found in UUENCODED.finditer(text):
        yield Enclosure(decode_text(found[1].strip()), from_uuencode(found[2]))


def wrapped_in(tnef: bytes) -> Iterator[Enclosure | None]:
    """The files in Outlook's winmail.dat, and None if there is more than can be gone through."""
    if not tnef.startswith(_TNEF_SIGNATURE):
        return
    at, name = _TNEF_START, None
    for _ in range(_MOST_ATTRIBUTES):
        if at + _ATTRIBUTE.size > len(tnef):
            return
        attribute, size = _ATTRIBUTE.unpack_from(tnef, at)
        start = at + _ATTRIBUTE.size
        if attribute == _TITLE:
            name = decode_text(tnef[start : start + size].partition(b"\0")[0])
        elif attribute == _DATA:
            yield Enclosure(name, tnef[start : start + size])
            name = None
        at = start + size + _CHECKSUM_BYTES
    yield None
