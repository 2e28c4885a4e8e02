import numpy as np
import pytest

from tests.rules.traffic import DESK, SERVER, STRANGER, every, findings, flows, hosts, told


@pytest.mark.parametrize("period", [10, 300, 3600])
@pytest.mark.parametrize("jitter", [0.1, 0.5])
@pytest.mark.parametrize("port", [80, 443, 4444])
def test_a_jittered_beacon_with_missed_beats(period, jitter, port):
    random = np.random.default_rng(period)
    times = np.delete(every(period, 100, jitter=jitter), np.s_[5::9])
    (beacon,) = findings(flows(times, port=port, sent=random.integers(450, 550, len(times))))
    assert (beacon.behaviour, beacon.records, str(beacon.severity)) == ("beacon", 89, "medium")


def test_a_beacon_names_its_server_and_clockwork_on_a_web_port_is_low():
    assert told(flows(every(60, 30), dst="2001:db8::7", server_name="a.example")) == [
        f"low: {DESK} called [2001:db8::7]:443 (a.example) every 60 s, 30 times"
    ]


def test_a_beacon_is_found_among_other_traffic_on_its_channel():
    random = np.random.default_rng(0)
    other = flows(random.uniform(0, 12_000, 60), sent=random.integers(2000, 9000, 60))
    (beacon,) = findings(flows(every(120, 100, jitter=0.1)), other)
    assert beacon.behaviour == "beacon"


def test_chance_makes_few_beacons():
    random = np.random.default_rng(0)
    times = np.cumsum(random.exponential(300, (1000, 20)), axis=1).ravel()
    assert (
        len(findings(flows(times, np.repeat(hosts(1000), 20), np.repeat(hosts(1000, "45.0"), 20))))
        <= 3
    )


@pytest.mark.parametrize(
    "ordinary",
    [
        pytest.param(flows(every(64, 200), port=123, protocol=17), id="NTP"),
        pytest.param(flows(every(300, 200), port=67, protocol=17), id="DHCP"),
        pytest.param(flows(every(30, 200), port=53, protocol=17), id="DNS"),
        pytest.param(
            flows(every(30, 200), dst="239.1.1.1", port=4000, outcome="unanswered"), id="multicast"
        ),
        pytest.param(
            flows(every(300, 200), port=80, sent=87, received=148), id="connectivity checks"
        ),
        pytest.param(flows(every(300, 200), src_port=50_000, ending="open"), id="keep-alives"),
        pytest.param(flows([0], port=5228, duration=80_000.0), id="push messages"),
        pytest.param(flows(every(900, 90), duration=100.0), id="long polls"),
        pytest.param(flows(every(60, 200), dst=SERVER, port=9100), id="polling inside"),
        pytest.param(flows(every(20, 600), hosts(3) * 200), id="shared software"),
        pytest.param(
            flows(every(1, 900), port=514, protocol=17, outcome="unanswered"), id="syslog"
        ),
    ],
)
def test_regular_ordinary_traffic(ordinary):
    assert told(ordinary) == []


def test_retries_are_timed_by_attempt_and_not_by_resent_packet():
    times = (every(2, 100)[:, None] + [0, 0.5, 1]).ravel()
    ports = np.repeat(np.arange(50_000, 50_100), 3)
    assert told(flows(times, port=5888, src_port=ports, outcome="refused")) == [
        f"high: {DESK} retried {STRANGER}:5888 every 2 s, 300 times, and never connected"
    ]


@pytest.mark.parametrize(("dst", "port"), [(STRANGER, 443), (SERVER, 5888)])
def test_retrying_an_ordinary_or_inside_service_is_low(dst, port):
    assert told(flows(every(5, 200), dst=dst, port=port, outcome="unanswered")) == [
        f"low: {DESK} retried {dst}:{port} every 5 s, 200 times, and never connected"
    ]


def test_a_kept_channel_includes_its_retries_and_brings_up_the_download():
    download = flows([0], port=80, received=300_000)
    failures = flows(every(4, 200, start=60), port=6667, outcome="unanswered")
    session = flows([900], port=6667, duration=85_000.0)
    assert [
        (str(f.severity), f.action, f.records) for f in findings(download, failures, session)
    ] == [
        ("medium", f"downloaded 300 kB from {STRANGER}:80", 1),
        ("high", f"kept a channel to {STRANGER}:6667 for a day", 201),
    ]


def test_a_long_flow_that_arrives_last_joins_the_episodes_it_spans():
    bursts = [flows(every(4, 100, start=at), port=7000, outcome="refused") for at in (0, 30_000)]
    (channel,) = findings(*bursts, flows([100], port=7000, duration=40_000.0))
    assert (channel.behaviour, channel.records) == ("long_channel", 201)
