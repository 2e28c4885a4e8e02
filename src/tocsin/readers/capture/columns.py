"""Ended flows as columns of the flow schema."""

import numpy as np
import polars as pl

from tocsin.compiled import Array
from tocsin.readers.capture import community_id, connections, keys, services, text
from tocsin.readers.capture.frames import SECOND
from tocsin.readers.capture.state import COUNTED_FLAGS
from tocsin.records import flows as schema

COLUMNS = {name: kind for name, kind in schema.SCHEMA.items() if not name.endswith("_is_local")}

_SERVICES = pl.Series(services.SERVICES, dtype=pl.String)
_OUTCOMES = pl.Series(connections.OUTCOMES, dtype=schema.OUTCOME)
_ENDINGS = pl.Series(connections.ENDINGS, dtype=schema.ENDING)

Columns = dict[str, Array | pl.Series]


def flow_columns(flows: Array, names: Array) -> list[pl.Series]:
    """`COLUMNS`, sharing no memory with `flows`, which is used up."""
    columns = _text(flows, names)  # first, as it also settles each flow's direction
    columns |= _identity(flows) | _volumes(flows) | _timing(flows)
    columns |= {
        "outcome": _OUTCOMES.gather(flows["outcome"].astype(np.uint32)),
        "ending": _ENDINGS.gather(flows["ending"].astype(np.uint32)),
        "service": _SERVICES.gather(flows["service"].astype(np.uint32)),
        "first_packet": flows["first_packet"].copy(),
    }
    return [pl.Series(name, columns[name]).cast(kind) for name, kind in COLUMNS.items()]


def _text(flows: Array, names: Array) -> Columns:
    lines = np.empty(len(flows) * text.LINE_BYTES, np.uint8)
    size = text.finish_flows(flows, names, np.zeros(1, community_id.WORK), lines)
    table = pl.read_csv(
        lines[:size].tobytes(),
        has_header=False,
        separator="\t",
        quote_char=None,
        schema=dict.fromkeys(text.FIELDS, pl.String),
    )
    return {column.name: column.rechunk() for column in table}


def _where(is_known: Array, values: Array, dtype: type[np.generic]) -> pl.Series:
    """Null elsewhere."""
    column = pl.Series(values.astype(dtype))
    return column if is_known.all() else column.set(pl.Series(~is_known), None)


def _identity(flows: Array) -> Columns:
    tag = flows["key"][:, keys.TAG].copy()
    protocol = tag >> keys.PROTOCOL_SHIFT & 0xFF
    src_port, dst_port = tag >> keys.PORT_BITS & 0xFFFF, tag & 0xFFFF
    has_header = tag & keys.HAS_NO_PORTS == 0
    is_icmp = has_header & ((protocol == schema.ICMP) | (protocol == schema.ICMP6))
    has_ports, is_tcp = has_header & ~is_icmp, has_header & (protocol == schema.TCP)
    return {
        "src_port": _where(has_ports, src_port, np.int32),
        "dst_port": _where(has_ports, dst_port, np.int32),
        "protocol": _where(tag & keys.IS_ARP == 0, protocol, np.int32),
        "icmp_type": _where(is_icmp, src_port, np.int32),
        "icmp_code": _where(is_icmp, flows["icmp_code"], np.int32),
        **{
            f"{flag}_packets": _where(is_tcp, flows["flag_packets"][:, place], np.int64)
            for place, flag in enumerate(COUNTED_FLAGS)
        },
    }


def _statistics(
    prefix: str, count: Array, total: Array, squares: Array, least: Array, most: Array, unit: int
) -> Columns:
    """The deviation is that of the values themselves, so it is 0 for a single one."""
    is_known, divisor = count > 0, np.maximum(count, 1)
    mean = total / divisor
    deviation = np.sqrt(np.maximum(squares / divisor - mean * mean, 0))
    scale = np.where(is_known, 1 / unit, np.nan)
    return {
        f"{prefix}_{name}": pl.Series((values * scale).astype(np.float32), nan_to_null=True)
        for name, values in (("min", least), ("max", most), ("mean", mean), ("std", deviation))
    }


def _volumes(flows: Array) -> Columns:
    columns: Columns = {}
    for side, name in enumerate(("src", "dst")):
        packets, size = flows["packets"][:, side].astype(np.int64), flows["bytes"][:, side].copy()
        columns[f"{name}_packets"], columns[f"{name}_bytes"] = packets, size
        columns[f"{name}_payload_bytes"] = flows["payload_bytes"][:, side].copy()
        squares, least, most = (flows[f"size_{of}"][:, side] for of in ("squares", "min", "max"))
        columns |= _statistics(f"{name}_size", packets, size, squares, least, most, 1)
    for place in range(schema.FIRST_PACKETS):
        size = flows["first_sizes"][:, place].copy()
        columns[f"size_{place + 1}"] = _where(size != 0, size, np.int32)
    return columns


def _timing(flows: Array) -> Columns:
    start = flows["first_time"].copy()
    span = flows["last_time"] - start
    gaps = flows["packets"][:, 0] + flows["packets"][:, 1] - 1
    spread = flows["gap_squares"], flows["gap_min"], flows["gap_max"]
    return {"time": start, "duration": span / SECOND} | _statistics(
        "gap", gaps, span, *spread, SECOND
    )
