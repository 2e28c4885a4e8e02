"""The `flows` kind: which of a flow's fields a model sees, and the words for them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any

import polars as pl
from pydantic import TypeAdapter

from tocsin.features.context import CONTEXT_FEATURES, SLOW_FEATURES, HostContext
from tocsin.features.encoders import Encoder
from tocsin.features.feature import Feature
from tocsin.features.payloads import PayloadEncoder
from tocsin.features.tabular import TableEncoder
from tocsin.records import flows
from tocsin.records.batch import PROVENANCE, Batch
from tocsin.records.reading import PAYLOAD
from tocsin.records.series import FEW_CELLS
from tocsin.records.wording import number, size, span

# From here up, ports are handed out by chance and say nothing about a service.
_FIRST_DYNAMIC_PORT = 32768
_PROTOCOL_NAMES = {flows.ICMP: "icmp", flows.TCP: "tcp", flows.UDP: "udp", flows.ICMP6: "icmp6"}
_PROTOCOLS = pl.Series("protocol", [_PROTOCOL_NAMES.get(n, str(n)) for n in range(256)])
_HIGH, _SLASH = pl.Series(["high"]), pl.Series(["/"])
_BOTH = pl.concat_str(pl.all(), separator="/", ignore_nulls=True).alias("dst_port")


def _optional(name: str, group: str, phrase: str, show: Callable[[float], str]) -> Feature:
    return Feature(name, group, is_optional=True, phrase=phrase, show=show)


def _signed_size(value: float) -> str:
    return f"{size(abs(value))} {'received' if value < 0 else 'sent'}"


_SIDES = {"src": "sent", "dst": "received"}
_STATISTICS = {"min": "smallest", "max": "largest", "mean": "mean", "std": "spread of"}
_PACKET_FEATURES = (
    *(
        _optional(f"{side}_size_{statistic}", "packets", f"{word} packet size {verb}: {{}}", size)
        for side, verb in _SIDES.items()
        for statistic, word in _STATISTICS.items()
    ),
    *(
        _optional(f"gap_{statistic}", "packets", f"{word} gap between packets: {{}}", span)
        for statistic, word in _STATISTICS.items()
    ),
    *(
        _optional(f"{flag}_packets", "packets", f"{flag.upper()} packets: {{}}", number)
        for flag in ("syn", "ack", "psh", "fin", "rst", "urg")
    ),
    *(
        _optional(f"size_{place}", "packets", f"packet {place}: {{}}", _signed_size)
        for place in range(1, flows.FIRST_PACKETS + 1)
    ),
)
_FLOW_FEATURES = (
    Feature("protocol", "port", is_category=True, phrase="protocol {}"),
    Feature("dst_port", "port", is_category=True, phrase="to {}"),
    Feature("duration", "duration", phrase="lasted {}", show=span),
    *(Feature(f"{s}_packets", "length", phrase=f"{{}} packets {v}") for s, v in _SIDES.items()),
    *(_optional(f"{s}_bytes", "bytes", f"{{}} {v}", size) for s, v in _SIDES.items()),
    *(
        _optional(f"{s}_payload_bytes", "payload", f"{{}} of data {v}", size)
        for s, v in _SIDES.items()
    ),
    Feature("outcome", "outcome", is_category=True, is_optional=True, phrase="was {}"),
    Feature("ending", "ending", is_category=True, is_optional=True, phrase="ended as {}"),
    Feature("service", "service", is_category=True, is_optional=True, phrase="spoke {}"),
    *_PACKET_FEATURES,
)
_KNOWN = {feature.name: feature for feature in (*_FLOW_FEATURES, *CONTEXT_FEATURES)}
_CONTEXT = frozenset(feature.name for feature in CONTEXT_FEATURES)
_NEVER = {*PROVENANCE, *flows.IDENTITY, *flows.DETAILS, "icmp_type", "icmp_code", PAYLOAD}


class Flows:
    name = "flows"
    noun = "flow"
    identity = flows.IDENTITY
    actor = "src_ip"
    target = "dst_ip"
    scope: tuple[str, ...] = (
        "time",
        "src_ip",
        "dst_ip",
        "protocol",
        "dst_port",
        "outcome",
        "service",
    )
    peer_group = "dst_port"
    context_features = _CONTEXT
    slow_context = SLOW_FEATURES
    optional_blocks: tuple[frozenset[str], ...] = (
        *(
            frozenset(f.name for f in _FLOW_FEATURES if f.group == group)
            for group in dict.fromkeys(f.group for f in _FLOW_FEATURES if f.is_optional)
        ),
        _CONTEXT,
    )
    learns_streams = False
    stands_alone = False
    deed = ("made", "to")
    peer_group_words = ("on", "service")
    anomaly_gap = timedelta(0)

    def new_context(self) -> HostContext:
        return HostContext()

    def names_hosts(self, table: pl.DataFrame) -> bool:
        return {"time", self.actor, self.target} <= set(table.columns)

    def candidates(self, batch: Batch, *, payload: bool = False) -> pl.DataFrame:
        table = batch.table
        if payload:
            return table.select(PAYLOAD) if PAYLOAD in table else pl.DataFrame()
        never = _NEVER | batch.layout.passengers
        columns = [
            column
            for column in table.get_columns()
            if column.name not in never
            and not (column.dtype.is_temporal() or column.dtype.is_nested())
        ]
        protocol = _protocol_names(table["protocol"]) if "protocol" in table else None
        if protocol is not None:
            columns.append(protocol)
        if "dst_port" in table:
            columns.append(_service_port(table["dst_port"], protocol))
        return pl.DataFrame(columns)

    def feature(self, name: str, *, is_category: bool, is_plain: bool) -> Feature:
        known = _KNOWN.get(name)
        if known and (not is_plain or name in _CONTEXT or name == self.peer_group):
            return known
        # A plain table's `duration` need not be in seconds, so it gets no unit.
        own = Feature(name, name, is_category=is_category, phrase=f"{name}: {{}}")
        return replace(own, is_category=True) if known and known.is_category else own

    def succeeded(self, table: pl.DataFrame) -> pl.Expr:
        if table.schema.get("outcome") == flows.OUTCOME and "protocol" in table.columns:
            # Only TCP needs an answer before it can deliver anything.
            is_answered = pl.col("outcome") == "answered"
            return pl.when(is_answered | (pl.col("protocol") == flows.TCP)).then(is_answered)
        return pl.lit(None, pl.Boolean)

    def fit_encoder(self, table: pl.DataFrame, features: Sequence[Feature]) -> Encoder:
        if PAYLOAD in table:
            return PayloadEncoder(reads="payload")
        return TableEncoder.fit(table, features)

    def load_encoder(self, stored: Mapping[str, Any]) -> Encoder:
        return TypeAdapter[Encoder](Encoder).validate_python(stored)


def _protocol_names(protocol: pl.Series) -> pl.Series:
    return _PROTOCOLS[protocol.cast(pl.UInt8, strict=False)]


def _service_port(port: pl.Series, protocol: pl.Series | None) -> pl.Series:
    """The responder's port as a name for the service, such as "tcp/443"."""
    text = _HIGH.zip_with(port >= _FIRST_DYNAMIC_PORT, port.cast(pl.String))
    if protocol is None:
        return (pl.Series(["port "]) + text).alias("dst_port")
    if len(port) <= FEW_CELLS and not (protocol.has_nulls() or text.has_nulls()):
        return (protocol + _SLASH + text).alias("dst_port")
    return pl.DataFrame([protocol, text]).select_seq(_BOTH).to_series()
