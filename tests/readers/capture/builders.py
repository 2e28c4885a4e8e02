"""Synthetic packets and capture files. Checksums are left at zero; times are in seconds."""

import struct
from ipaddress import ip_address

START = 1_700_000_000
FIN, SYN, RST, PSH, ACK, URG = 1, 2, 4, 8, 16, 32
CLIENT, SERVER = ("10.0.0.2", 50000), ("10.0.0.1", 80)
MAC = bytes.fromhex("02000a0b0c0d")


def ipv4(src, dst, protocol, body, *, ident=0, offset=0, more=False, length=None, options=b""):
    words = 5 + len(options) // 4
    length = 4 * words + len(body) if length is None else length
    fragment = more << 13 | offset // 8
    header = struct.pack("!BxHHHBB2x", 0x40 | words, length, ident, fragment, 64, protocol)
    return header + ip_address(src).packed + ip_address(dst).packed + options + body


def ipv6(src, dst, protocol, body, *, length=None):
    header = struct.pack("!IHBB", 6 << 28, len(body) if length is None else length, protocol, 64)
    return header + ip_address(src).packed + ip_address(dst).packed + body


def ip(src, dst, protocol, body, **options):
    return (ipv6 if ":" in src else ipv4)(src, dst, protocol, body, **options)


def tcp(src=CLIENT, dst=SERVER, flags=ACK, payload=b"", *, seq=0, ack=0, **options):
    header = struct.pack("!HHIIBBH4x", src[1], dst[1], seq, ack, 5 << 4, flags, 65535)
    return ip(src[0], dst[0], 6, header + payload, **options)


def udp(src=CLIENT, dst=SERVER, payload=b"", **options):
    header = struct.pack("!HHH2x", src[1], dst[1], 8 + len(payload))
    return ip(src[0], dst[0], 17, header + payload, **options)


def icmp(src, dst, kind, code=0, payload=b""):
    return ip(src, dst, 58 if ":" in src else 1, bytes([kind, code]) + bytes(6) + payload)


def arp(sender, target, mac=MAC, operation=1):
    """A whole Ethernet frame."""
    body = struct.pack("!HHBBH", 1, 0x0800, 6, 4, operation) + mac + ip_address(sender).packed
    return ethernet(body + bytes(6) + ip_address(target).packed, 0x0806)


def ethertype(packet):
    return 0x86DD if packet[0] >> 4 == 6 else 0x0800


def ethernet(body, kind=None):
    return MAC + MAC + struct.pack("!H", ethertype(body) if kind is None else kind) + body


def fragment(packet, size, ident=7):
    """Splits an IP packet with a plain header into fragments of `size` bytes of data."""
    is_ipv6 = packet[0] >> 4 == 6
    addresses = (packet[8:24], packet[24:40]) if is_ipv6 else (packet[12:16], packet[16:20])
    src, dst = (str(ip_address(address)) for address in addresses)
    protocol, body = (packet[6], packet[40:]) if is_ipv6 else (packet[9], packet[20:])
    pieces = []
    for at in range(0, len(body), size):
        data, more = body[at : at + size], at + size < len(body)
        if is_ipv6:
            pieces.append(
                ipv6(src, dst, 44, struct.pack("!BxHI", protocol, at | more, ident) + data)
            )
        else:
            pieces.append(ipv4(src, dst, protocol, data, ident=ident, offset=at, more=more))
    return pieces


def connection(client=CLIENT, server=SERVER, request=b"", reply=b"", *, seq=1000):
    """Eight IP packets: a handshake, a request, a reply and an orderly close."""
    return [
        tcp(client, server, SYN, seq=seq),
        tcp(server, client, SYN | ACK, ack=seq + 1),
        tcp(client, server, ACK, seq=seq + 1),
        tcp(client, server, PSH | ACK, request, seq=seq + 1),
        tcp(server, client, PSH | ACK, reply),
        tcp(client, server, FIN | ACK),
        tcp(server, client, FIN | ACK),
        tcp(client, server, ACK),
    ]


def dns_query(*labels):
    name = b"".join(bytes([len(label)]) + label for label in labels)
    return struct.pack("!HHH6x", 1, 0x0100, 1) + name + b"\0\0\1\0\1"


def client_hello(name, *, bytes_before_name=0):
    def sized(data, width=2):
        return len(data).to_bytes(width) + data

    extensions = b"\0\x33" + sized(bytes(bytes_before_name))
    extensions += b"\0\0" + sized(sized(b"\0" + sized(name)))
    hello = (
        b"\3\3" + bytes(32) + sized(bytes(32), 1) + sized(b"\x13\1") + b"\1\0" + sized(extensions)
    )
    return b"\x16\3\1" + sized(b"\1" + sized(hello, 3))


def timed(packets, start=0, step=0.01):
    return [(start + step * place, packet) for place, packet in enumerate(packets)]


def pcap(records, *, link=101, order="<", nanoseconds=False, snap_length=65535):
    """`records` are (seconds after `START`, bytes). The link type is raw IP unless given."""
    magic, ticks = (0xA1B23C4D, 10**9) if nanoseconds else (0xA1B2C3D4, 10**6)
    parts = [struct.pack(order + "IHH8xII", magic, 2, 4, snap_length, link)]
    for time, data in records:
        seconds, fraction = divmod(round(time * ticks), ticks)
        kept = data[:snap_length]
        parts += struct.pack(order + "4I", START + seconds, fraction, len(kept), len(data)), kept
    return b"".join(parts)


def block(kind, body, order="<"):
    body += bytes(-len(body) % 4)
    size = struct.pack(order + "I", len(body) + 12)
    return struct.pack(order + "I", kind) + size + body + size


def section(order="<"):
    return block(0x0A0D0D0A, struct.pack(order + "IHHq", 0x1A2B3C4D, 1, 0, -1), order)


def interface(link=101, order="<", *, resolution=None, offset=None, snap_length=0):
    body = struct.pack(order + "H2xI", link, snap_length)
    if resolution is not None:
        body += struct.pack(order + "HHB3x", 9, 1, resolution)
    if offset is not None:
        body += struct.pack(order + "HHq", 14, 8, offset)
    return block(1, body, order)


def enhanced(ticks, data, number=0, order="<"):
    header = struct.pack(order + "5I", number, *divmod(ticks, 1 << 32), len(data), len(data))
    return block(6, header + data, order)


def pcapng(records, *, link=101, order="<"):
    blocks = (enhanced(START * 10**6 + round(t * 1e6), data, 0, order) for t, data in records)
    return section(order) + interface(link, order) + b"".join(blocks)
