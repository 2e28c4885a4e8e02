from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from tests.rules.traffic import DESK, SERVER, START, cut, every, flows, hosts, stream, watch
from tocsin.records import flows as schema
from tocsin.records.batch import TIME
from tocsin.rules import channels, names, scans, tracker

EXPECTED = [("beacon", 90), ("port_scan", 300), ("password_guessing", 60), ("flood", 900)]


def incidents(noise=3000):
    random = np.random.default_rng(0)
    clients, sites = (random.choice(hosts(200, net), noise) for net in ("10.9", "45.1"))
    return stream(
        flows(np.sort(random.uniform(1, 5400, noise)), clients, sites),
        flows(every(60, 90, jitter=0.2), port=4444),
        flows(every(0.1, 300, start=1000), dst=SERVER, port=1 + np.arange(300), outcome="refused"),
        flows(every(2, 60, start=2000), dst=SERVER, port=22),
        flows(every(0.01, 900, start=3000), port=80, outcome="unanswered"),
    )


def summary(batches):
    return [(finding.behaviour, finding.records) for finding in watch(batches).finish()]


@pytest.fixture
def cramped(monkeypatch):
    """Tables so small that episodes are evicted and names are pruned."""
    small = replace(channels.CHANNELS, slots=256)
    monkeypatch.setattr(channels, "CHANNELS", small)
    monkeypatch.setattr(channels, "WATCHES", (small,))
    monkeypatch.setattr(names, "_SLACK", 16)


@pytest.mark.parametrize("seed", range(4))
def test_batches_do_not_matter_even_when_tables_overflow(cramped, seed):
    table = incidents()
    whole, pieces = watch([table]), watch(cut(table, seed))
    assert pieces.finish() == whole.finish()
    assert pieces.remarks() == whole.remarks()
    assert whole.remarks()["episodes evicted from the rules' full tables"] > 1000
    assert summary([table]) == EXPECTED


def test_finishing_leaves_the_stream_open():
    table = incidents()
    behaviours = watch([table[:2000]])
    behaviours.finish()
    behaviours.observe(table[2000:])
    assert behaviours.finish() == watch([table]).finish()


def test_files_that_jump_back_in_time():
    table = incidents()
    assert summary([table[3000:], table[:1500], table[1500:3000]]) == EXPECTED


@pytest.mark.parametrize("seconds", [-4e12, 0, 4e9, 4e12])
def test_a_wild_time_costs_only_its_own_record(seconds):
    scan = stream(flows(every(0.1, 300), dst=SERVER, port=1 + np.arange(300), outcome="refused"))
    wild = pl.when(pl.col("record") == 150).then(pl.lit(int(seconds * 1e6)).cast(TIME))
    (found,) = watch([scan.with_columns(time=wild.otherwise("time"))]).finish()
    assert (found.records, found.start.timestamp()) == (299, START)


def test_suspects_beyond_the_limit_are_counted_and_insiders_kept(monkeypatch):
    monkeypatch.setattr(tracker, "SUSPECTS_KEPT", 1)
    sizes = {"198.51.100.1": 900, DESK: scans.LEAST_PORTS}
    parts = [
        flows(every(1, size), src, SERVER, 1 + np.arange(size), outcome="refused")
        for src, size in sizes.items()
    ]
    behaviours = watch([stream(*parts)])
    assert [finding.actor for finding in behaviours.finish()] == [DESK]
    assert list(behaviours.remarks().values()) == [1]


def test_times_and_addresses_are_enough_to_run():
    table = incidents().select("source", "record", "time", "src_ip", "dst_ip")
    assert summary([table, table.clear()]) == []


@pytest.mark.parametrize("seed", range(12))
def test_hostile_values_give_well_formed_findings(seed):
    random = np.random.default_rng(seed)
    table = incidents(noise=100)
    odd = {
        pl.String: [None, "", "7", "arp", "ssh", "aa:bb:cc:dd:ee:ff", "::", "\x1b[0m", "1.²"],
        pl.Int32: [None, -1, 0, 1, 17, 2**31 - 1],
        pl.Int64: [None, -5, 0, 2**63 - 1],
        pl.Float64: [None, -1.0, float("nan"), float("inf"), 1e300, 1e6],
    }
    for name, dtype in {**schema.IDENTITY, **schema.COMMON, **schema.DETAILS}.items():
        if type(dtype) in odd and random.random() < 0.5:
            values = pl.Series(odd[type(dtype)], dtype=dtype).sample(2, seed=seed + len(name))
            chosen = values.gather(random.integers(0, 2, len(table)))
            is_hit = pl.Series(random.random(len(table)) < random.choice([0.05, 1]))
            old = pl.col(name) if name in table.columns else None
            table = table.with_columns(pl.when(is_hit).then(chosen).otherwise(old).alias(name))
    found = watch([table]).finish()
    assert watch(cut(table, seed, 3)).finish() == found
    for finding in found:
        assert finding.start <= finding.end
        assert 0 < len(finding.pointers) <= finding.records
        assert 0 <= finding.strength < 20
        assert "nan" not in " ".join((finding.action, *finding.reasons)).replace("unanswered", "")
