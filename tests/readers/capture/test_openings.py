import random

import polars as pl
import pytest

from tests.readers.capture.builders import (
    ACK,
    CLIENT,
    SERVER,
    SYN,
    arp,
    connection,
    dns_query,
    fragment,
    icmp,
    pcap,
    tcp,
    timed,
    udp,
)
from tocsin.readers.capture import container, metering, read_captures
from tocsin.readers.sources import Source
from tocsin.records import limits

TEXT = random.Random(0).randbytes(2000)


@pytest.fixture
def read(tmp_path):
    def read(records, *, payload=True, **options):
        path = tmp_path / "test.pcap"
        path.write_bytes(pcap(records, **options))
        source = Source(str(path))
        flows = pl.concat(batch.table for batch in read_captures([source], payload=payload))
        return flows, source.report

    return read


@pytest.fixture
def payloads(read):
    return lambda packets, **options: read(timed(packets), **options)[0]["payload"].to_list()


def segment(start, end, first=0):
    return tcp(payload=TEXT[start:end], seq=(first + start) % 2**32)


def test_payloads_are_off_by_default_and_change_no_other_column(read):
    records = timed(connection(request=b"GET / HTTP/1.1", reply=b"HTTP/1.1 200"))
    without, kept = read(records, payload=False)[0], read(records)[0]
    assert "payload" not in without
    assert kept.drop("payload").equals(without)
    assert kept["payload"].to_list() == [b"GET / HTTP/1.1HTTP/1.1 200"]


def test_both_directions_are_cut_at_784_bytes(payloads):
    assert payloads(connection(request=TEXT[:500], reply=TEXT[500:])) == [TEXT[:784]]


def test_a_flow_that_carried_nothing_has_null(payloads):
    assert payloads(connection()) == [None]
    assert payloads([arp("10.0.0.2", "10.0.0.1")], link=1) == [None]


def test_datagrams_keep_their_repeats_and_their_last_zeros(payloads):
    assert payloads([udp(payload=b"a\0")] * 2) == [b"a\0a\0"]
    assert payloads([icmp("10.0.0.2", "10.0.0.1", 8, payload=b"ping")]) == [b"ping"]


@pytest.mark.parametrize("first", [0, 2**32 - 15])
def test_retransmitted_bytes_are_kept_once(payloads, first):
    cuts = [(0, 10), (0, 10), (10, 20), (5, 30), (29, 30), (30, 40)]
    assert payloads([segment(*cut, first) for cut in cuts]) == [TEXT[:40]]


def test_a_late_segment_is_no_repeat(payloads):
    packets = [segment(*cut) for cut in [(0, 10), (20, 30), (10, 20), (0, 35)]]
    assert payloads(packets) == [TEXT[:10] + TEXT[20:30] + TEXT[10:20] + TEXT[30:35]]


def test_data_in_a_syn_starts_one_past_its_sequence_number(payloads):
    packets = [tcp(flags=SYN, payload=b"abc", seq=9), tcp(flags=ACK, payload=b"abcd", seq=10)]
    assert payloads(packets) == [b"abcd"]


def test_bytes_that_were_not_captured_are_zeros_and_are_counted(read):
    flows, report = read(timed([segment(0, 30), segment(30, 35)]), snap_length=50)
    assert flows["payload"].to_list() == [TEXT[:10] + bytes(20) + TEXT[30:35]]
    assert report.remarks == {metering.CUT_PAYLOADS: 1}


@pytest.mark.parametrize("ends", [(CLIENT, SERVER), (("fd00::2", 50000), ("fd00::1", 80))])
def test_fragments_add_their_bytes(payloads, ends):
    assert payloads(fragment(udp(*ends, TEXT), 64)) == [TEXT[:784]]


def test_a_fragment_that_comes_before_its_first_is_zeros(payloads):
    first, second = fragment(udp(payload=TEXT[:100]), 64)
    assert payloads([second, first]) == [TEXT[:56] + bytes(44)]


def test_a_later_fragment_names_no_service(read):
    packets = fragment(udp(dst=("10.0.0.1", 53), payload=b"\xff" * 56 + dns_query(b"a")), 64)
    assert read(timed(packets))[0].select("service", "server_name").rows() == [(None, None)]


def test_a_long_flow_keeps_its_opening_in_each_record(read):
    records = [(50 * n, udp(payload=b"" if n else b"hello")) for n in range(40)]
    assert read(records)[0]["payload"].to_list() == [b"hello", b"hello"]


def test_no_bytes_pass_between_flows_whatever_the_slots_chunks_and_batches(read, monkeypatch):
    monkeypatch.setattr(limits, "OPEN_FLOWS", 4)
    monkeypatch.setattr(metering, "BATCH_FLOWS", 3)
    monkeypatch.setattr(container, "FRAMES_AT_ONCE", 5)
    draw, packets, wanted = random.Random(1), [], {}
    for port in range(40000, 40200):
        size = draw.choice([0, 1, 100, 783, 784, 785, 1400])
        content, at = draw.randbytes(size), 0
        wanted[port] = content[:784] or None
        packets.append(tcp(("10.0.0.2", port)))
        while at < size:
            start, at = draw.randint(0, at), at + draw.randint(1, 300)
            packets.append(tcp(("10.0.0.2", port), payload=content[start:at], seq=start))
    assert dict(read(timed(packets))[0].select("src_port", "payload").rows()) == wanted
