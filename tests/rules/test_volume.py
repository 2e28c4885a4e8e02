import numpy as np
import pytest

from tests.rules.traffic import (
    DESK,
    SERVER,
    STRANGER,
    every,
    findings,
    flows,
    hosts,
    strangers,
    told,
)

IN_VAIN = {"outcome": "unanswered"}


@pytest.mark.parametrize(
    ("flood", "expected"),
    [
        (
            flows(every(0.01, 9001), port=80, **IN_VAIN),
            f"high: {DESK} flooded {STRANGER}:80 with 9,001 flows in 90 s",
        ),
        (
            flows([0, 5], port=80, duration=5.0, src_packets=6000, **IN_VAIN),
            f"high: {DESK} flooded {STRANGER}:80 with 12,000 packets in 10 s",
        ),
        (
            flows([0], port=7000, protocol=17, duration=20.0, src_packets=30_000, **IN_VAIN),
            f"medium: {DESK} flooded {STRANGER}:7000/udp with 30,000 packets in 20 s",
        ),
        (
            flows(
                every(0.005, 2001),
                port=20_000 + np.arange(2001),
                protocol=17,
                src_payload_bytes=900,
                **IN_VAIN,
            ),
            f"high: {DESK} flooded {STRANGER} with 2,001 flows in 10 s",
        ),
        (
            flows(every(0.005, 6001), STRANGER, SERVER, 80),
            f"medium: {STRANGER} flooded {SERVER}:80 with 6,001 flows in 30 s",
        ),
        (
            flows(every(0.002, 5001), strangers(5001), SERVER, 80, **IN_VAIN),
            f"medium: {SERVER} was flooded by 5,001 sources with 5,001 flows in 10 s",
        ),
    ],
)
def test_a_flood_is_told_once(flood, expected):
    assert told(flood) == [expected]


def test_steady_traffic_around_a_flood_does_not_dilute_it():
    steady = flows(np.cumsum(np.random.default_rng(0).exponential(1, 4000)), dst=SERVER, port=80)
    (flood,) = findings(
        steady, flows(every(0.01, 2000, start=2000), dst=SERVER, port=80, **IN_VAIN)
    )
    assert flood.behaviour == "flood"
    assert 2000 <= flood.records <= 2060


@pytest.mark.parametrize(
    "ordinary",
    [
        pytest.param(flows(every(0.002, 9000), strangers(9000), SERVER), id="a busy server"),
        pytest.param(flows(every(0.005, 9000), DESK, SERVER), id="a proxy and its backend"),
        pytest.param(
            flows(every(0.005, 5000), hosts(100) * 50, SERVER, 514, protocol=17, **IN_VAIN),
            id="syslog",
        ),
        pytest.param(
            flows(
                [0],
                dst=SERVER,
                port=5004,
                protocol=17,
                duration=60.0,
                src_packets=60_000,
                **IN_VAIN,
            ),
            id="video",
        ),
        pytest.param(
            flows([0], duration=9.0, src_packets=90_000, src_payload_bytes=700, **IN_VAIN),
            id="half of a download",
        ),
        pytest.param(flows([0], dst=SERVER, sent=10**10), id="a backup inside"),
        pytest.param(flows([0], sent=5 * 10**8, received=4 * 10**8), id="a call"),
        pytest.param(flows([0], sent=2 * 10**9, src_bytes=400), id="a miscounted payload"),
    ],
)
def test_heavy_ordinary_traffic(ordinary):
    assert told(ordinary) == []


@pytest.mark.parametrize(
    ("port", "piece", "expected"),
    [
        (443, 10**6, "low: {} uploaded 200 MB"),
        (443, 10**7, "medium: {} uploaded 2 GB"),
        (4444, 10**6, "medium: {} uploaded 200 MB"),
    ],
)
def test_an_upload_in_regular_pieces_is_not_also_a_beacon(port, piece, expected):
    assert told(flows(every(30, 200), port=port, sent=piece)) == [
        f"{expected.format(DESK)} to {STRANGER}:{port} in 100 min"
    ]
