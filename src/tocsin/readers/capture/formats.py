"""How capture files begin (draft-ietf-opsawg-pcap and draft-ietf-opsawg-pcapng)."""

from typing import NamedTuple


class PcapVariant(NamedTuple):
    is_big_endian: bool
    ticks_per_second: int
    record_header_bytes: int


PCAP_VARIANTS = {
    magic.to_bytes(4, order): PcapVariant(order == "big", ticks_per_second, header_bytes)
    for magic, ticks_per_second, header_bytes in (
        (0xA1B2C3D4, 10**6, 16),
        (0xA1B23C4D, 10**9, 16),
        (0xA1B2CD34, 10**6, 24),  # from a patched libpcap that some routers still use
    )
    for order in ("big", "little")
}

SECTION_MAGIC = b"\x0a\x0d\x0d\x0a"
SECTION_IS_BIG_ENDIAN = {b"\x1a\x2b\x3c\x4d": True, b"\x4d\x3c\x2b\x1a": False}


def is_capture(head: bytes) -> bool:
    """Whether a file that starts with these bytes is pcap or pcapng."""
    if head[:4] == SECTION_MAGIC:
        return head[8:12] in SECTION_IS_BIG_ENDIAN
    return head[:4] in PCAP_VARIANTS
