"""Executables and pictures, known by their first bytes."""

import re

_PE_POINTER = slice(0x3C, 0x40)
_MACH_O = (b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe", b"\xfe\xed\xfa\xce", b"\xca\xfe\xba\xbe")
# Pillow's name for each format that a plot may be in.
PICTURES = {
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "BMP": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "JPEG": rb"\xff\xd8\xff",
    "GIF": rb"GIF8[79]a",
    "TIFF": rb"II\*\0|MM\0\*",
    "WEBP": rb"RIFF.{4}WEBP",
    "PPM": rb"P[2356]\s+(?:#[^\n]*\n\s*)*\d+\s+\d+\s",
}
_PICTURE = re.compile(b"|".join(PICTURES.values()), re.DOTALL)


def is_elf(head: bytes | memoryview) -> bool:
    return head[:4] == b"\x7fELF"


def is_pe(head: bytes | memoryview) -> bool:
    """Text can start with MZ too. A signature beyond `head` is taken on trust, if it is binary."""
    if head[:2] != b"MZ" or len(head) < _PE_POINTER.stop:
        return False
    start = int.from_bytes(head[_PE_POINTER], "little")
    return head[start : start + 4] == b"PE\0\0" or len(head) < start + 4 < 1 << 24


def is_executable(head: bytes) -> bool:
    return is_elf(head) or is_pe(head) or head.startswith(_MACH_O)


def is_picture(head: bytes) -> bool:
    return _PICTURE.match(head) is not None
