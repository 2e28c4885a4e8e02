"""Reads mutated captures, and checks that every packet is accounted for.

    NUMBA_BOUNDSCHECK=1 python -m tests.readers.capture.fuzzing FOLDER SEED ROUNDS

Each packet is parsed through a view of its own bytes, so a read past a packet's end is caught
even where it would stay inside the buffer.
"""

import random
import sys
from collections import Counter
from pathlib import Path

from tests.readers.capture import builders as b
from tests.readers.capture.scenes import LINKS, TUNNELS, busy_hour
from tocsin.readers.capture import container, metering, read_captures
from tocsin.readers.sources import Source
from tocsin.records import limits

TELLING_BYTES = (0, 1, 4, 6, 17, 43, 44, 47, 0x3F, 0x45, 0x4F, 0x60, 0x7F, 0x80, 0xC0, 0xFF)
ENDS6 = ("2001:db8::2", 50000), ("2001:db8::1", 53)
HELLO = b.client_hello(b"example.org" * 30, bytes_before_name=40)
SEEDS = [
    *(packet for _, packet in busy_hour(0, 12)),
    *b.fragment(b.udp(*ENDS6, b.dns_query(*[b"\xff" * 63] * 5)), 128),
    b.udp(*ENDS6, b.dns_query(*[b"a" * 63] * 5)),
    b.tcp(*ENDS6, payload=b"\0\x20" + b.dns_query(b"example", b"org")),
    b.ipv6("::1", "::2", 0, b"\x33\0" + bytes(6) + b"\x3a\1" + bytes(30)),
    b.tcp(payload=HELLO),
    b.tcp(payload=HELLO[:100]),
    b.tcp(payload=HELLO[100:], seq=100),
    b.udp(dst=("10.0.0.1", 67), payload=bytes(240)),
    b.udp(dst=("10.0.0.1", 123), payload=b"\x0d" + bytes(8) + b"Q039"),
]


def mutated(data, chance, changes):
    data = bytearray(data)
    for _ in range(changes):
        at = chance.randrange(len(data) + 1)
        byte = bytes([chance.choice(TELLING_BYTES)])
        replaced, put = chance.choice(
            [(1, byte), (1, chance.randbytes(1)), (2, byte * 2), (4, byte * 4), (0, byte), (1, b"")]
        )
        data[at : at + replaced] = put
    return bytes(data[: chance.randrange(len(data) + 1)] if chance.random() < 0.3 else data)


def random_frame(chance):
    """A link type and a frame."""
    if chance.random() < 0.03:
        return 1, b.arp("10.0.0.1", "10.0.0.2")
    packet = chance.choice(SEEDS)
    for wrap in chance.choices(list(TUNNELS.values()), k=chance.choice([0, 0, 1, 1, 2, 10])):
        packet = wrap(packet)
        if chance.random() < 0.1:
            packet = chance.choice(b.fragment(packet, 64, chance.randrange(4)))
    link, wrap = chance.choice(list(LINKS.values()))
    return link, wrap(packet)


def hostile_packets(chance, count):
    """A sound file of unsound packets, at unsound times."""
    links = sorted({link for link, _ in LINKS.values()})
    blocks, time = [b.section(), *map(b.interface, links)], b.START * 10**6
    for _ in range(count):
        link, frame = random_frame(chance)
        time += chance.choice([0, 0, 10**3, 10**5, 10**6, -(10**5)])
        if chance.random() < 0.002:
            time += chance.randint(-(10**10), 10**10)
        stamp = chance.getrandbits(chance.choice([52, 64])) if chance.random() < 0.02 else time
        frame = mutated(frame, chance, chance.choice([0, 1, 1, 2, 8]))
        blocks.append(b.enhanced(stamp, frame, links.index(link)))
    return b"".join(blocks)


def hostile_file(chance):
    records, order = b.timed(chance.choices(SEEDS, k=3)), chance.choice("<>")
    others = (
        b.interface(101, order, resolution=chance.randrange(256), offset=chance.getrandbits(63))
        + b.enhanced(chance.getrandbits(64), b.udp(), 1, order)
        + b.block(chance.choice([1, 2, 3, 6]), bytes(chance.randrange(40)), order)
    )
    sound = chance.choice([b.pcap(records, order=order), b.pcapng(records, order=order) + others])
    return mutated(sound, chance, chance.randrange(4))


def fuzz(folder, seed, rounds):
    """Returns the number of packets read."""
    chance, total = random.Random(seed), 0
    for _ in range(rounds):
        limits.OPEN_FLOWS = chance.choice([1, 7, 4096])
        container.CHUNK_BYTES = chance.choice([333, 1 << 16])
        metering.BATCH_FLOWS = chance.choice([500, 5000])
        contents = [hostile_packets(chance, 5000), *(hostile_file(chance) for _ in range(60))]
        sources = [Source(str(folder / str(number))) for number in range(len(contents))]
        for source, content in zip(sources, contents, strict=True):
            Path(source.path).write_bytes(content)
        packets, records = 0, Counter()
        for batch in read_captures(sources, payload=True):
            flows = batch.table
            sizes = flows["src_packets"] + flows["dst_packets"]
            assert sizes.min() > 0 and flows["duration"].min() >= 0
            assert flows["time"].dt.year().is_between(1970, 2200).all()
            assert flows["server_name"].str.contains(r"^[!-~]{1,255}$").all()
            carried = flows["src_payload_bytes"] + flows["dst_payload_bytes"]
            assert flows.filter(carried > 0)["payload"].bin.size().is_between(1, 784).all()
            packets += sizes.sum()
            records.update(flows["source"])
        reports = [source.report for source in sources]
        assert packets == sum(report.packets - report.skipped.total() for report in reports)
        assert all(records[report.name] == report.records for report in reports)
        assert (reports[0].packets, reports[0].damage) == (5000, None)
        total += sum(report.packets for report in reports)
    return total


if __name__ == "__main__":
    folder, seed, rounds = sys.argv[1:]
    print(fuzz(Path(folder), int(seed), int(rounds)))  # noqa: T201
