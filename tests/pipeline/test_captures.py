"""From packets to cases, and from a model of packets to Zeek's logs."""

import random

import polars as pl
import pytest

import tocsin
from tests.readers.capture.builders import ACK, RST, SYN, connection, pcap, tcp, timed

SCANNER, SERVER = "10.0.0.66", "10.0.0.2"


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    """Synthetic: 400 web requests from 20 hosts, and a port scan among them."""
    draw, records = random.Random(0), []
    for number in range(400):
        client, server = (f"10.0.1.{number % 20}", 40_000 + number), (SERVER, 443)
        sizes = {"request": bytes(draw.randint(200, 900)), "reply": bytes(draw.randint(500, 1400))}
        records += timed(connection(client, server, **sizes), start=draw.uniform(0, 3000))
    for port in range(1, 151):
        ends = (SCANNER, 50_000), (SERVER, port)
        records += timed([tcp(*ends, SYN), tcp(*ends[::-1], RST | ACK)], start=1000 + port / 10)
    path = tmp_path_factory.mktemp("capture") / "site.pcap"
    path.write_bytes(pcap(sorted(records)))
    return path


def test_a_capture_alone_gives_its_one_case_with_the_models_agreement(capture):
    (case,) = tocsin.scan(capture).cases
    assert (case.title, case.succeeded) == (f"{SCANNER} scanned 150 ports on {SERVER}", False)
    assert case.reasons[-1].startswith("the model flagged 150 flows")


def test_a_model_of_a_capture_scores_a_zeek_log_on_the_shared_fields(capture, office):
    result = tocsin.scan(office[0], tocsin.train(capture))
    assert (result.errors, result.scored) == ({}, result.sources[0].records)
    assert "shared with the model, without ack_packets" in result.notes[-1]


@pytest.mark.parametrize(("name", "read"), [("a.csv", pl.read_csv), ("a.parquet", pl.read_parquet)])
def test_a_converted_capture_has_every_packet(capture, tmp_path, name, read):
    (report,) = tocsin.convert(capture, tmp_path / name)
    flows = read(tmp_path / name)
    assert (len(flows), (flows["src_packets"] + flows["dst_packets"]).sum()) == (
        550,
        report.packets,
    )


def test_a_capture_without_packets_is_no_error_and_no_case(tmp_path):
    (tmp_path / "empty.pcap").write_bytes(pcap([]))
    result = tocsin.scan(tmp_path / "empty.pcap")
    assert (result.cases, result.errors) == ((), {})
    assert tocsin.read(tmp_path / "empty.pcap").is_empty()
