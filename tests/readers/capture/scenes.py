"""Synthetic traffic that several tests share."""

import random
import struct

from tests.readers.capture import builders as b

ENDS = "192.0.2.1", "192.0.2.2"


def _gre(flags, kind, rest):
    return b.ipv4(*ENDS, 47, struct.pack("!HH", flags, kind) + rest)


def to_port(port, payload):
    return b.udp((ENDS[0], 40000), (ENDS[1], port), payload)


def _type(packet):
    return b.ethertype(packet).to_bytes(2)


def _ppp(packet):
    return (b"\0\x57" if packet[0] >> 4 == 6 else b"\0\x21") + packet


# Each gives a link type, and a way to make a frame of an IP packet.
LINKS = {
    "ethernet": (1, b.ethernet),
    "padded ethernet": (1, lambda p: b.ethernet(p) + bytes(18)),
    "vlan": (1, lambda p: b.ethernet(b"\0\5" + _type(p) + p, 0x8100)),
    "qinq": (1, lambda p: b.ethernet(b"\0\5\x81\0\0\6" + _type(p) + p, 0x88A8)),
    "vn-tag": (1, lambda p: b.ethernet(bytes(4) + _type(p) + p, 0x8926)),
    "snap": (1, lambda p: b.ethernet(b"\xaa\xaa\3\0\0\0" + _type(p) + p, 100)),
    "mpls": (1, lambda p: b.ethernet(b"\0\1\0\x40\0\2\1\x40" + p, 0x8847)),
    "pseudowire": (1, lambda p: b.ethernet(b"\0\2\1\x40" + bytes(4) + b.ethernet(p), 0x8847)),
    "pppoe": (1, lambda p: b.ethernet(b"\x11\0\0\1\0\0" + _ppp(p), 0x8864)),
    "ppp": (9, lambda p: b"\xff\3" + _ppp(p)),
    "sll": (113, lambda p: bytes(14) + _type(p) + p),
    "sll2": (276, lambda p: _type(p) + bytes(18) + p),
    "loopback": (0, lambda p: b"\2\0\0\0" + p),
    "raw": (101, lambda p: p),
}

# Each puts an IP packet inside another.
TUNNELS = {
    "ip in ipv4": lambda p: b.ipv4(*ENDS, 41 if p[0] >> 4 == 6 else 4, p),
    "ip in ipv6": lambda p: b.ipv6("2001:db8::a", "2001:db8::b", 41 if p[0] >> 4 == 6 else 4, p),
    "gre": lambda p: _gre(0, b.ethertype(p), p),
    "gre with options": lambda p: _gre(0xB000, 0x6558, bytes(12) + b.ethernet(p)),
    "pptp": lambda p: _gre(0x3081, 0x880B, bytes(12) + _ppp(p)[1:]),
    "erspan 1": lambda p: _gre(0, 0x88BE, b.ethernet(p)),
    "erspan 2": lambda p: _gre(0x1000, 0x88BE, bytes(12) + b.ethernet(p)),
    "erspan 3": lambda p: _gre(0x1000, 0x22EB, bytes(15) + b"\1" + bytes(8) + b.ethernet(p)),
    "vxlan": lambda p: to_port(4789, b"\x08" + bytes(7) + b.ethernet(p)),
    "geneve": lambda p: to_port(6081, b"\2\0\x65\x58" + bytes(12) + b.ethernet(p)),
    "gtp-u": lambda p: to_port(2152, b"\x30\xff" + bytes(6) + p),
    "gtp-u extended": lambda p: to_port(2152, b"\x34\xff" + bytes(9) + b"\x85\1\0\0\0" + p),
}


def busy_hour(seed, conversations=300, seconds=3600):
    """Records in time order: connections, queries, pings, fragments and silences."""
    chance, records = random.Random(seed), []
    for number in range(conversations):
        client = (f"10.1.0.{chance.randrange(1, 9)}", chance.randrange(40000, 40020))
        name = b"host%d." % number + b"x" * chance.randrange(1, 60)
        pieces = b.fragment(b.udp(client, ("10.0.0.5", 2049), bytes(100)), 40, number)
        packets = chance.choice(
            [
                b.connection(client, ("10.0.0.1", 443), b.client_hello(name), seq=number),
                b.connection(client, seq=number)[: chance.randrange(1, 8)],
                [b.udp(client, ("10.0.0.53", 53), b.dns_query(*name.split(b".")))],
                [b.icmp(client[0], "10.0.0.1", 8), b.icmp("10.0.0.1", client[0], 0)],
                chance.sample(pieces, chance.randint(2, 3)),
            ]
        )
        records += b.timed(packets, chance.uniform(0, seconds), chance.choice([0.01, 2, 45]))
    return sorted(records)
