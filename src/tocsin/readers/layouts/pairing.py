"""Joins the two directions of one-way logs into flows that start at their initiator.

Rows are paired within fixed windows counted from the start of the stream, so that neither memory
nor the result depends on how long the stream is or where it was cut.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from tocsin.readers.layouts import transport
from tocsin.readers.layouts.transport import ACK, FIN, PSH, RST, SYN, has
from tocsin.records import limits
from tocsin.records.batch import PROVENANCE
from tocsin.records.flows import SCHEMA, TCP

# What a one-way layout adds to its rows, where it knows. Neither is passed on.
FLAGS, IS_REJECTED = " flags", " is rejected"
# The source of a flow's second row, if it has one.
PARTNER_SOURCE = " partner source"

# How long after a row's end its reply may start. AWS gathers each direction for up to a minute.
_PATIENCE_US = 60_000_000
_ROUNDS = 4
_MOST_PARTS = 64
_PLACE = " place"
_ECHO_REQUESTS, _ECHO_REPLIES = [8, 128], [0, 129]
_GROUP_ADDRESS = r"^(22[4-9]|23\d)\.|\.255$|^ff..:"


class Pairer:
    """Gives flows in the order of their first rows, with `PARTNER_SOURCE`. Rows have one schema."""

    def __init__(self) -> None:
        self.held: list[pl.DataFrame] = []

    def add(self, table: pl.DataFrame) -> Iterator[pl.DataFrame]:
        window = limits.PAIRING_ROWS
        self.held.append(table)
        if len(self.held) > _MOST_PARTS:
            self.held = [pl.concat(self.held, rechunk=True)]
        while sum(part.height for part in self.held) > 2 * window:
            rows = pl.concat(self.held)
            flows, undecided = _pair_oldest(rows.head(2 * window), window)
            self.held = [undecided, rows.slice(2 * window)]
            del rows
            yield flows

    def finish(self) -> Iterator[pl.DataFrame]:
        if self.held:
            rows, self.held = pl.concat(self.held), []
            yield _pair_oldest(rows, rows.height)[0]


def pair(tables: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    pairer = Pairer()
    for table in tables:
        yield from pairer.add(table)
    yield from pairer.finish()


def _pair_oldest(rows: pl.DataFrame, count: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The flows that start in the first `count` rows, and the rows that remain."""
    partner, place = _partners(rows), np.arange(rows.height)
    is_alone = partner < 0
    is_due = np.where(is_alone, place, np.minimum(place, partner)) < count
    leads = np.flatnonzero(is_due & (is_alone | (place < partner)))
    others = pl.Series(partner[leads]).replace(-1, None)
    # Passengers can be most of a row, so only the initiator's are ever copied.
    own = [name for name in rows.columns if name in (*PROVENANCE, *SCHEMA, FLAGS, IS_REJECTED)]
    narrow = rows.select(own).with_row_index(_PLACE)
    flows = _join(narrow[leads], narrow.select(pl.all().gather(others)))
    flows = flows.drop(_PLACE).hstack(rows.select(pl.exclude(own).gather(flows[_PLACE])))
    return flows, rows.filter(~is_due)


def _optional(rows: pl.DataFrame, name: str, dtype: type[pl.DataType]) -> pl.Series:
    return rows.get_column(name, default=pl.Series(dtype=dtype).clear(rows.height))


def _partners(rows: pl.DataFrame) -> np.ndarray:
    """For each row, the place of the opposite row that is nearest in time, or -1."""
    src, dst = (
        pl.concat_str(f"{side}_ip", f"{side}_port", separator=" ", ignore_nulls=True)
        for side in ("src", "dst")
    )
    kind = _optional(rows, "icmp_type", pl.Int32).replace(_ECHO_REPLIES, _ECHO_REQUESTS)
    start = pl.col("time").dt.epoch("us")
    lasts = _optional(rows, "duration", pl.Float64).fill_null(0) * 1e6
    ends = pl.when(src < dst).then(src + " " + dst).otherwise(dst + " " + src)
    key = pl.concat_str("protocol", pl.lit(kind), ends, separator=" ", ignore_nulls=True)
    ordered = (
        rows.lazy()
        .select("dst_packets", key=key, way=src < dst, start=start, end=start + lasts)
        .with_row_index("place")
        .filter(pl.col("dst_packets") == 0)  # an exporter may have paired the others itself
        .with_columns(key=pl.col("place").first().over("key"))
        # Rows with the same coarse time alternate between the two directions.
        .with_columns(turn=pl.int_range(pl.len()).over("key", "way", "start"))
        .sort("key", "start", "turn", "way")
        .collect()
    )
    partner = np.full(rows.height, -1)
    for _ in range(_ROUNDS):
        place, pairs = ordered["place"].to_numpy(), _nearest_neighbours(ordered)
        partner[place[pairs]], partner[place[pairs + 1]] = place[pairs + 1], place[pairs]
        ordered = ordered.filter(partner[place] < 0)
    return partner


def _nearest_neighbours(ordered: pl.DataFrame) -> np.ndarray:
    """Each i for which rows i and i + 1 are opposite, and neither has a nearer such neighbour."""
    key, way, start, end = (ordered[name].to_numpy() for name in ("key", "way", "start", "end"))
    fits = (key[1:] == key[:-1]) & (way[1:] != way[:-1]) & (start[1:] <= end[:-1] + _PATIENCE_US)
    gap = np.where(fits, np.diff(start), np.inf)
    around = np.pad(gap, 1, constant_values=np.inf)
    is_best = fits & (gap <= around[:-2]) & (gap <= around[2:])
    # In a run of equal gaps, every other one is taken.
    place = np.arange(len(gap))
    run_start = np.maximum.accumulate(np.where(is_best, 0, place + 1))
    return np.flatnonzero(is_best & ((place - run_start) % 2 == 0))


def _is_reply(first: pl.DataFrame, other: pl.DataFrame) -> pl.Series:
    """Whether the first row is the responder's. `other` is null where it has no partner."""
    flags, other_flags = (_optional(rows, FLAGS, pl.Int32) for rows in (first, other))
    is_paired = other["record"].is_not_null()
    src_port, dst_port = first["src_port"], first["dst_port"]
    src_range, dst_range = (
        (port >= 1024).cast(pl.Int8) + (port >= 32768) for port in (src_port, dst_port)
    )
    starts_later = first["time"] > other["time"]
    times_differ = first["time"] != other["time"]
    kind = _optional(first, "icmp_type", pl.Int32)
    is_to_group = first["dst_ip"].str.contains(_GROUP_ADDRESS)
    # A lone datagram from a middling port is as likely a probe as a reply.
    ports_tell = is_paired | (src_range == 0) | (first["protocol"] == TCP)
    has_odd_flags = (flags != 0) & (flags != FIN) & ~has(flags, ACK | RST)
    is_probe = ~is_paired & (has_odd_flags | _optional(first, IS_REJECTED, pl.Boolean))
    # When each piece of evidence applies, and what it says; the strongest comes first.
    evidence: list[tuple[pl.Series | pl.Expr, pl.Series | pl.Expr | bool]] = [
        (first["dst_packets"] > 0, False),
        (has(flags, SYN) & ~has(flags, ACK), False),
        (has(other_flags, SYN) & ~has(other_flags, ACK), True),
        (is_paired & kind.is_in(_ECHO_REQUESTS + _ECHO_REPLIES), kind.is_in(_ECHO_REPLIES)),
        (has(flags, SYN) & has(other_flags, SYN) & times_differ, starts_later),
        (is_to_group | is_probe, False),
        (ports_tell & (src_range != dst_range), src_range < dst_range),
        (times_differ, starts_later),
        (has(flags, SYN) | has(flags, ACK), src_port < dst_port),
    ]
    verdicts = (pl.when(applies).then(verdict) for applies, verdict in evidence)
    return pl.select(pl.coalesce(*verdicts, False)).to_series()


def _join(first: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
    is_reply, is_paired = _is_reply(first, other), other["record"].is_not_null()

    def sides(name: str, dtype: type[pl.DataType] = pl.Int32) -> tuple[pl.Series, pl.Series]:
        one, two = (_optional(rows, name, dtype) for rows in (first, other))
        return two.zip_with(is_reply, one), one.zip_with(is_reply, two)

    # What has no direction comes from the initiator's row, if there is one.
    columns = {c.name: other[c.name].zip_with(is_reply & is_paired, c) for c in first}
    columns |= {name: first[name] for name in PROVENANCE}
    for field in ("ip", "port", "packets", "bytes"):
        src, dst = first[f"src_{field}"], first[f"dst_{field}"]
        if field in ("packets", "bytes"):
            dst = other[f"src_{field}"].zip_with(is_paired, dst)
        columns[f"src_{field}"] = dst.zip_with(is_reply, src)
        columns[f"dst_{field}"] = src.zip_with(is_reply, dst)
    if "src_mac" in first:
        columns["src_mac"] = sides("src_mac")[0]
    start = columns["time"] = pl.select(pl.min_horizontal(first["time"], other["time"])).to_series()
    if "duration" in first:
        ends = (
            (r["time"] - start).dt.total_microseconds() / 1e6 + r["duration"]
            for r in (first, other)
        )
        columns["duration"] = pl.select(pl.max_horizontal(ends)).to_series()

    src_flags, dst_flags = sides(FLAGS)
    # Having acknowledged a SYN or sent data, the initiator was answered, logged or not.
    has_reply = (columns["dst_packets"] > 0) | (has(src_flags, ACK) & has(src_flags, SYN | PSH))
    is_refused = transport.is_reset_at_once(src_flags, dst_flags) & ~has(src_flags, FIN)
    result = transport.outcome(has_reply, is_refused | sides(IS_REJECTED, pl.Boolean)[0])
    columns["outcome"] = result
    if FLAGS in first:
        how = transport.ending_from_flags(src_flags, dst_flags)
        columns["ending"] = transport.ending(first["protocol"], result, how)
    columns[PARTNER_SOURCE] = other["source"]
    order = dict.fromkeys(name for name in (*PROVENANCE, *SCHEMA, *columns) if name in columns)
    return pl.DataFrame({name: columns[name] for name in order}).drop(
        FLAGS, IS_REJECTED, strict=False
    )
