import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.rules.traffic import DESK, SERVER, cut, every, flows, hosts, stream
from tocsin.features.context import CONTEXT_FEATURES, HostContext
from tocsin.features.context_state import ContextState, empty_state

NAMES = [feature.name for feature in CONTEXT_FEATURES]


def annotate(table):
    return HostContext().annotate(table)


def last(table, *names):
    return annotate(table).select(names).row(-1)


def mixed(count=9000, hours=3):
    random = np.random.default_rng(0)
    times = random.uniform(0, hours * 3600, count)
    ends = random.choice(hosts(30), count), random.choice(hosts(60, "45.1"), count)
    fields = {"duration": random.exponential(5, count), "dst_packets": random.integers(0, 5, count)}
    return stream(flows(times, *ends, random.choice([22, 443], count), **fields)).drop("outcome")


def test_a_port_scan():
    scan = flows(every(0.1, 412), dst=SERVER, port=1 + np.arange(412), outcome="refused")
    names = "pair_ports", "port_peers", "host_flows", "pair_failures", "failed_targets"
    assert last(scan, *names, "host_failure_share") == (412, 1, 412, 412, 412, 1)


def test_fan_out_and_fan_in():
    assert last(flows(every(0.1, 90), dst=hosts(45) * 2), "port_peers", "pair_ports") == (45, 1)
    crowd = flows(every(0.1, 90), hosts(30) * 3, SERVER)
    assert last(crowd, "peer_flows", "peer_sources", "peer_clients") == (90, 30, 30)


def test_the_minute_slides_and_counts_a_returning_port_once():
    table = flows([0, 1, 2, 3, 90], port=[1, 2, 3, 4, 1], sent=1000)
    assert last(table, "host_flows", "pair_ports", "pair_bytes") == (3, 2.5, 5000)
    assert last(flows([0, 1, 2, 120]), "host_flows") == (1,)


def test_a_beacon_is_steady_through_a_missed_beat():
    beacon = annotate(flows(np.delete(every(60, 40), 30)))
    assert beacon["steady_beats"].gather([0, 10, 29, 30, 38]).to_list() == [0, 9, 20, 17, 20]
    assert beacon.select("gap_jitter", "size_change").row(29) == (0, 0)


def test_no_peer_is_new_until_the_stream_is_an_hour_old():
    table = flows([0, 1, 1800, 4000, 4001, 4601], dst=[SERVER] * 4 + [DESK] * 2)
    assert annotate(table)["peer_age"].to_list() == [None, None, None, 3600, 0, 600]


def test_a_long_flow_gets_the_context_of_its_start():
    table = stream(flows(every(1, 10)), flows([100]), flows([11], duration=7200.0))
    assert last(table, "host_flows") == (11,)


def test_a_wild_time_disturbs_nothing():
    table = flows([0, 1, 2, 9e8, 3, 4])
    context = HostContext()
    assert context.annotate(table)["host_flows"].to_list() == [1, 2, 3, 1, 4, 5]
    assert context.remarks() == {}


def test_late_flows_are_counted():
    context = HostContext()
    context.annotate(flows([5000, 5001, 0, 5002]))
    assert list(context.remarks().values()) == [1]


def test_what_cannot_be_known_is_null():
    bare = annotate(flows([0, 1], [DESK, None]).select("time", "src_ip", "dst_ip"))
    assert dict(bare.select(NAMES).schema) == dict.fromkeys(NAMES, pl.Float32)
    assert bare.select("host_flows", "pair_failures", "pair_bytes").row(0) == (1, None, None)
    assert set(bare.select(NAMES).row(1)) == {None}
    assert annotate(bare.clear()).shape == (0, bare.width)


@pytest.mark.parametrize("seed", range(4))
def test_batches_and_restarts_do_not_matter_even_when_tables_overflow(seed):
    table, whole = mixed(), HostContext(empty_state(shrink=1024))
    state, pieces = empty_state(shrink=1024), []
    for batch in cut(table, seed):
        state = ContextState(*(array.copy() for array in state))
        pieces.append(HostContext(state).annotate(batch))
    assert_frame_equal(pl.concat(pieces), whole.annotate(table), check_exact=True)
    assert HostContext(state).remarks() == whole.remarks()
    assert whole.remarks()["host counters evicted early (no record is lost)"] > 0


def test_identity_is_not_a_feature():
    table = mixed()
    renamed = table.with_columns(pl.col("src_ip", "dst_ip").str.reverse(), src_port=1)
    assert_frame_equal(annotate(renamed).select(NAMES), annotate(table).select(NAMES))


def test_values_do_not_grow_with_the_stream():
    values = annotate(mixed(40_000, hours=24)).select(NAMES)
    early, late = values[15_000:22_000].mean().row(0), values[33_000:].mean().row(0)
    assert late == pytest.approx(early, rel=0.2)


def test_importing_does_not_load_numba():
    code = "import sys, tocsin.features.context; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
