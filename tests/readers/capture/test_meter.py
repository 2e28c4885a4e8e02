import random
from collections import Counter

import pytest

from tests.readers.capture import builders as b
from tests.readers.capture.scenes import busy_hour
from tocsin.readers.capture import container, metering, read_captures
from tocsin.readers.capture.connections import IDLE_SECONDS
from tocsin.readers.sources import Source
from tocsin.records import limits


def query(number):
    return b.udp((f"10.1.{number >> 8}.{number & 255}", 50000))


def steady(seconds, start=0):
    """One long flow, and a short one each second."""
    return sorted(
        b.timed([b.tcp()] * seconds, start, 1) + b.timed(map(query, range(seconds)), start + 0.5, 1)
    )


def test_flows_agree_with_a_plain_dictionary(meter, monkeypatch):
    monkeypatch.setattr(limits, "OPEN_FLOWS", 256)  # so that the index has collisions
    chance, time, records, latest, expected = random.Random(1), 0, [], {}, Counter()
    for number in range(1, 20001):
        time += chance.choice([0, 0, 1])
        host = chance.randrange(250)
        first, last = latest.get(host, (number, time))
        latest[host] = (first if time - last <= IDLE_SECONDS else number), time
        expected[latest[host][0]] += 1
        records.append((time, query(host)))
    assert dict(meter(records, "first_packet", "src_packets")) == expected


@pytest.mark.parametrize("build", [b.pcap, b.pcapng])
@pytest.mark.parametrize(("chunk", "frames", "batch"), [(61, 9, 1000), (4096, 1, 64), (999, 99, 7)])
def test_chunks_and_batches_change_nothing(build, chunk, frames, batch, read_file, monkeypatch):
    content = build(busy_hour(0))
    whole, _ = read_file(content)
    monkeypatch.setattr(container, "CHUNK_BYTES", chunk)
    monkeypatch.setattr(container, "FRAMES_AT_ONCE", frames)
    monkeypatch.setattr(metering, "BATCH_FLOWS", batch)
    assert read_file(content)[0].equals(whole)


def test_flows_are_handed_on_while_the_file_is_being_read(tmp_path, monkeypatch):
    monkeypatch.setattr(metering, "BATCH_FLOWS", 100)
    monkeypatch.setattr(container, "FRAMES_AT_ONCE", 10)
    (tmp_path / "a").write_bytes(b.pcap(steady(1000)))
    source = Source(str(tmp_path / "a"))
    first = next(read_captures([source]))
    assert first.table["first_packet"].to_list() == list(range(2, 202, 2))
    assert source.report.packets == 350  # those 100 seconds, the timeout and the clock's lag


def test_the_last_flows_come_in_the_order_that_they_ended(meter):
    records = b.timed(map(query, [1, 2, 3, 2, 1]))
    assert meter(records, "record", "first_packet") == [(0, 3), (1, 2), (2, 1)]


@pytest.mark.parametrize("wild", [-b.START, -5000, 5000, 2e9])
@pytest.mark.parametrize("place", [0, 31, 32, 500])
def test_a_wild_time_neither_flushes_nor_freezes_the_table(wild, place, read_file, monkeypatch):
    monkeypatch.setattr(limits, "OPEN_FLOWS", 128)
    records = steady(1000)
    records.insert(place, (wild, b.tcp()))
    flows, report = read_file(b.pcap(records))
    assert sorted(flows.filter(protocol=6)["src_packets"]) == [1, 1000]
    assert (len(flows), report.remarks) == (1002, {})


def test_the_clock_follows_a_capture_that_goes_back_in_time(read_file, monkeypatch):
    monkeypatch.setattr(limits, "OPEN_FLOWS", 1024)
    flows, report = read_file(b.pcap(steady(100, 10**6) + steady(1700)))
    assert sorted(flows.filter(protocol=6)["src_packets"]) == [100, 1700]
    assert (len(flows), report.remarks) == (1802, {})


def test_interfaces_whose_clocks_differ_keep_their_flows_whole(meter):
    records = [
        (second + skew, b.tcp(("10.0.0.2", 40000 + skew)))
        for second in range(1500)
        for skew in (0, 3600, 20000)
    ]
    assert meter(records, "src_packets") == [(1500,)] * 3


def test_a_full_table_gives_up_the_flows_nearest_their_timeout(read_file, monkeypatch):
    monkeypatch.setattr(limits, "OPEN_FLOWS", 10)
    packets = b.connection()
    flood = [b.tcp(("10.9.9.9", 40000 + number), flags=b.SYN) for number in range(500)]
    flows, report = read_file(b.pcap(b.timed(packets[:4] + flood + packets[4:])))
    assert report.remarks == {metering.EVICTED: 491}
    assert flows["src_port"].to_list() == [*range(40000, 40500), 50000]
    assert flows.select("src_packets", "dst_packets", "ending").row(-1) == (5, 3, "closed")
