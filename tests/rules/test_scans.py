import numpy as np
import pytest

from tests.rules.traffic import (
    DESK,
    SERVER,
    START,
    arp,
    every,
    findings,
    flows,
    hosts,
    strangers,
    told,
)
from tocsin.records.evidence import Pointer


def probes(times, dst=SERVER, port=None, src=DESK, **fields):
    port = np.arange(1, len(times) + 1) if port is None else port
    return flows(times, src, dst, port, **{"outcome": "refused"} | fields)


def test_a_port_scan_says_what_answered_and_points_to_its_records():
    (scan,) = findings(probes(every(0.1, 400)), flows([30], dst=SERVER, port=8080, sent=0))
    assert scan.action == f"scanned 401 ports on {SERVER}"
    assert (scan.records, scan.succeeded, scan.targets) == (401, None, (SERVER,))
    assert scan.reasons == (
        "401 ports probed in 40 s; the threshold is 15",
        "ports that answered include 8080",
    )
    assert scan.pointers == tuple(Pointer("log", record) for record in range(20))


def test_other_hosts_give_the_usual_value():
    others = flows(every(1, 5), hosts(5), SERVER, 80, outcome="refused")
    (scan,) = findings(probes(every(1, 61)), others)
    assert scan.reasons[0] == "61 ports probed in 60 s; usually 1"


def test_each_scan_has_its_own_start_whatever_came_before():
    stray = probes([0], port=5000)
    found = findings(stray, probes(every(0.1, 200, start=900)), probes(every(0.1, 200, start=1800)))
    assert [(f.start.timestamp() - START, f.records) for f in found] == [(900, 200), (1800, 200)]


def test_a_slow_scan_is_one_finding():
    assert told(probes(every(900, 40))) == [f"medium: {DESK} scanned 40 ports on {SERVER}"]


def test_a_fast_scan_is_not_a_flood():
    assert told(probes(every(0.0002, 9000))) == [f"high: {DESK} scanned 9,000 ports on {SERVER}"]


def test_a_scan_of_many_hosts_and_ports_is_told_once():
    grid = probes(every(0.05, 900), np.repeat(hosts(30), 30), np.tile(np.arange(1, 31), 30))
    assert [(f.action, f.records) for f in findings(grid)] == [
        ("scanned 30 hosts on ports 1, 2, 3, 4, 5 and 25 more", 900)
    ]


@pytest.mark.parametrize(
    ("sweep", "expected"),
    [
        (probes(every(0.1, 200), hosts(200), 445), "high: {} scanned 200 hosts on port 445"),
        (probes(every(600, 30), hosts(30), 22), "medium: {} scanned 30 hosts on port 22"),
        (probes(every(1, 40), strangers(40), 23), "medium: {} scanned 40 hosts on port 23"),
        (
            probes(every(0.1, 90), hosts(90), 0, protocol=1, icmp_type=8, outcome="unanswered"),
            "medium: {} swept 90 hosts with pings",
        ),
        (
            arp(every(0.1, 90), DESK, "02:00:00:00:00:01", hosts(90)),
            "medium: {} swept 90 hosts with ARP",
        ),
    ],
)
def test_host_scans(sweep, expected):
    assert told(sweep) == [expected.format(DESK)]


@pytest.mark.parametrize(
    "ordinary",
    [
        pytest.param(probes(every(1, 14)), id="too few ports"),
        pytest.param(
            flows(every(1, 300), dst=SERVER, port=np.arange(50_000, 50_300)), id="passive FTP"
        ),
        pytest.param(flows(every(0.1, 300), dst=strangers(300)), id="browsing"),
        pytest.param(probes(every(1, 200), strangers(200), 443), id="an outage"),
        pytest.param(probes(every(1, 300), port=np.arange(2000, 2300), src_port=443), id="replies"),
        pytest.param(
            probes(every(1, 300), port=np.arange(33_434, 33_734), protocol=17), id="traceroute"
        ),
        pytest.param(
            flows(every(1, 600), dst=hosts(60) * 10, port=0, protocol=1, icmp_type=8),
            id="a monitor",
        ),
        pytest.param(arp(every(30, 80), DESK, "02:00:00:00:00:01", hosts(240)[::3]), id="a router"),
    ],
)
def test_ordinary_traffic_is_no_scan(ordinary):
    assert told(ordinary) == []


def test_the_internets_background_is_one_low_finding_beside_a_determined_scan():
    knocks = probes(every(60, 300), SERVER, 23, strangers(300))
    small = probes(every(1, 30, start=500), src="198.51.100.1")
    guesses = flows(every(3, 50, start=900), "198.51.100.2", SERVER, 22, sent=1500, received=1500)
    wide = probes(every(0.1, 1000, start=9000), src="198.51.100.3")
    assert [
        (str(f.severity), f.action, f.records) for f in findings(knocks, small, guesses, wide)
    ] == [
        ("low", "was probed from 303 outside addresses", 380),
        ("low", f"scanned 1,000 ports on {SERVER}", 1000),
    ]
