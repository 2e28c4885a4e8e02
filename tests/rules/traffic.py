"""Synthetic flows in the shared schema, and the rules run over them."""

import numpy as np
import polars as pl

from tocsin.records import flows as schema
from tocsin.rules.behaviours import Behaviours
from tocsin.rules.home import HomeNet

START = 1_700_000_040  # a whole minute
DESK, SERVER, STRANGER = "10.0.0.5", "10.0.0.9", "203.0.113.7"


def flows(times, src=DESK, dst=STRANGER, port=443, *, sent=500, received=900, **fields):
    """One flow at each of `times`, in seconds from `START`; the rest are one value or one each."""
    count = len(times)
    outcome = fields.get("outcome", "answered")
    is_answered = outcome == "answered"
    columns = {
        "time": np.rint((START + np.asarray(times, float)) * 1e6).astype(np.int64),
        "src_ip": src,
        "src_port": 40_000 + np.arange(count) % 20_000,
        "dst_ip": dst,
        "dst_port": port,
        "protocol": schema.TCP,
        "duration": 0.0,
        "src_packets": 6 if is_answered else 1,
        "src_payload_bytes": sent if is_answered else 0,
        "dst_payload_bytes": received if is_answered else 0,
        "outcome": outcome,
        "ending": "closed" if is_answered else None,
    } | fields
    return pl.DataFrame(
        pl.Series(name, np.broadcast_to(values, count).tolist(), schema.SCHEMA[name])
        for name, values in columns.items()
    )


def arp(times, src, mac, dst=SERVER):
    fields = {"protocol": None, "src_port": None, "outcome": None, "service": "arp"}
    return flows(times, src, dst, None, src_mac=mac, **fields)


def hosts(count, prefix="10.0"):
    return [f"{prefix}.{1 + number // 250}.{1 + number % 250}" for number in range(count)]


def strangers(count):
    """Addresses scattered over many networks."""
    return [f"{20 + number % 70}.{number // 70}.3.4" for number in range(count)]


def every(seconds, count, *, start=0, jitter=0.0, seed=0):
    steps = np.random.default_rng(seed).uniform(1 - jitter, 1 + jitter, count - 1)
    return start + seconds * np.concatenate([[0], np.cumsum(steps)])


def stream(*parts):
    """The parts as one log, in the order in which their flows end."""
    table = pl.concat(parts, how="diagonal")
    table = table.sort(
        pl.col("time").dt.epoch("us") + pl.col("duration") * 1e6, maintain_order=True
    )
    return table.with_columns(source=pl.lit("log"), record=pl.int_range(len(table)))


def watch(batches, networks=()):
    home = HomeNet(networks)
    behaviours = Behaviours(home)
    for batch in batches:
        home.observe(batch)
        behaviours.observe(batch)
    return behaviours


def findings(*parts, networks=()):
    return watch([stream(*parts)], networks).finish()


def told(*parts, networks=()):
    """Each finding as its severity, actor and action."""
    return [f"{f.severity}: {f.actor} {f.action}" for f in findings(*parts, networks=networks)]


def cut(table, seed, pieces=12):
    edges = np.sort(np.random.default_rng(seed).integers(0, len(table), pieces)).tolist()
    return [table[a:b] for a, b in zip([0, *edges], [*edges, len(table)], strict=True)]
