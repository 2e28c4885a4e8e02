"""Synthetic EVTX files. Their binary XML is written out in full, without templates."""

import struct
import zlib

from tests.readers.logs import at

SECURITY = "Microsoft-Windows-Security-Auditing"
SUCCESS, FAILURE = "0x8020000000000000", "0x8010000000000000"
HEADER_BYTES, CHUNK_BYTES = 4096, 65536


def element(tag, *children, **attributes):
    return tag, attributes, children


def event(number, seconds, provider=SECURITY, keywords=SUCCESS, sid=None, body=None, **data):
    system = element(
        "System",
        element("Provider", Name=provider),
        element("EventID", str(number)),
        element("Keywords", keywords),
        element("TimeCreated", SystemTime=at(seconds).strftime("%Y-%m-%dT%H:%M:%S.%fZ")),
        element("Channel", "Security" if provider == SECURITY else "System"),
        element("Computer", "WS1.corp.example"),
        *([element("Security", UserID=sid)] if sid else []),
    )
    values = (element("Data", str(value), Name=name) for name, value in data.items())
    return element("Event", system, body or element("EventData", *values))


def evtx(*chunks):
    """Each argument is the list of one chunk's events."""
    return b"ElfFile\0".ljust(HEADER_BYTES, b"\0") + b"".join(map(_chunk, chunks))


def _chunk(events):
    data, start = bytearray(512), 512
    for number, root in enumerate(events, start=1):
        start = len(data)
        data += struct.pack("<4sIQQ", b"**\0\0", 0, number, 133_000_000_000_000_000)
        data += b"\x0f\x01\x01\x00"
        _write(data, root)
        data += b"\0"
        size = struct.pack("<I", len(data) - start + 4)
        data[start + 4 : start + 8] = size
        data += size
    numbers = (1, len(events)) * 2
    checksum = zlib.crc32(data[512:])
    struct.pack_into("<8s4Q4I", data, 0, b"ElfChnk\0", *numbers, 128, start, len(data), checksum)
    return bytes(data).ljust(CHUNK_BYTES, b"\0")


def _write(data, node):
    if isinstance(node, str):
        data += b"\x05\x01" + _counted(node)
        return
    tag, attributes, children = node
    data += (b"\x41" if attributes else b"\x01") + bytes(4)
    size_at = len(data) - 4
    _write_name(data, tag)
    if attributes:
        data += bytes(4)
        list_at = len(data)
        for place, (name, value) in enumerate(attributes.items(), start=1):
            data += b"\x06" if place == len(attributes) else b"\x46"
            _write_name(data, name)
            _write(data, value)
        struct.pack_into("<I", data, list_at - 4, len(data) - list_at)
    data += b"\x02"
    for child in children:
        _write(data, child)
    data += b"\x04"
    struct.pack_into("<I", data, size_at, len(data) - size_at - 4)


def _write_name(data, name):
    data += struct.pack("<IIH", len(data) + 4, 0, 0) + _counted(name) + b"\0\0"


def _counted(text):
    coded = text.encode("utf-16-le")
    return struct.pack("<H", len(coded) // 2) + coded
