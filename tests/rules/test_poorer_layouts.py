"""Cloud and firewall logs, which have no TCP flags and little else."""

import numpy as np
import polars as pl

from tests.rules.traffic import DESK, SERVER, STRANGER, every, flows, hosts, told
from tocsin.rules.behaviours import Behaviours

NO_FLAGS = ("ending", "src_payload_bytes", "dst_payload_bytes")


def test_a_flood_is_found_where_every_flow_lasts_the_logs_interval():
    flood = flows(np.zeros(5000), port=80, outcome="refused", duration=60.0, src_bytes=52)
    assert told(flood.drop(NO_FLAGS)) == [
        f"high: {DESK} flooded {STRANGER}:80 with 5,000 flows in 60 s"
    ]


def knocks():
    bare = {"src_packets": 1, "dst_packets": 1, "src_bytes": 52, "dst_bytes": 52}
    return flows(every(0.02, 300), dst=SERVER, port=np.arange(1, 301), **bare).drop(NO_FLAGS)


def test_a_scan_is_found_where_a_reset_looks_like_any_answer():
    assert told(knocks()) == [f"high: {DESK} scanned 300 ports on {SERVER}"]


def test_a_scan_is_found_from_byte_counts_alone_and_the_gap_is_named():
    table = knocks().drop("outcome", "src_packets", "dst_packets")
    assert told(table) == [f"high: {DESK} scanned 300 ports on {SERVER}"]
    assert list(Behaviours.blind_spots(table)) == [
        "no record of answers, so failed retries cannot be named"
    ]


def test_short_sessions_with_many_hosts_are_not_high_since_automation_looks_the_same():
    sessions = flows(every(0.3, 150), dst=hosts(30) * 5, port=22, sent=4000, received=3500)
    (finding,) = told(sessions.with_columns(duration=pl.lit(1.2)))
    assert finding.startswith("medium")
