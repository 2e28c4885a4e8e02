"""A batch of flows as the rules see it: numbers only, with every gap in the layout filled."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tocsin.features.context_inputs import amount, has_failed, seconds, text_key, with_fields
from tocsin.records.flows import ICMP, ICMP6, TCP, UDP
from tocsin.rules import ports
from tocsin.rules.home import GROUP, PRIVATE

Array: TypeAlias = NDArray[Any]

ARP, NO_PROTOCOL = 256, 257
# The services that matter to a rule on whatever port. A flow has the position of its own, or 0.
SERVICES = ("", "ssh", "ftp", "telnet", "rdp", "irc")

# What an episode keeps of one flow. `src`, `dst`, `name` and `source` are keys of `Names`.
SAMPLE = np.dtype(
    [("time", "f8"), ("record", "i8")]
    + [(name, "u8") for name in ("source", "src", "dst", "name")]
    + [(name, "f4") for name in ("duration", "sent", "received", "packets")]
    + [(name, "u2") for name in ("src_port", "dst_port", "protocol")]
    + [("service", "u1")]
    + [(name, "?") for name in ("failed", "answered", "refused", "ended", "src_private", "marked")],
    align=True,
)

_FIELDS = (
    *("src_port", "dst_port", "protocol", "duration", "outcome", "ending", "service", "icmp_type"),
    *("src_packets", "src_bytes", "src_payload_bytes"),
    *("dst_packets", "dst_bytes", "dst_payload_bytes"),
    *("server_name", "src_mac", "src_is_local"),
)
_YEAR_SECONDS = 366 * 86400
_LAST_SECOND = 8000 * _YEAR_SECONDS  # Python's dates end soon after
# A packet no larger than this is taken to be headers alone, which usually come to less.
_BARE_PACKET_BYTES, _HEADER_BYTES = 80, 52
_PROBE_PACKETS = 8


@dataclass(frozen=True)
class Flows:
    """Columns of equal length, named as in `SAMPLE`.

    Attributes:
        name: The server's name, or for ARP the hardware address; 0 for none.
        sent: Bytes of payload from `src`, estimated where only the total is known; NaN if neither.
        packets: From `src`; at least 1.
        failed: Known to have had no answer. Neither it nor `answered` where the layout cannot tell.
        ended: Seen to close, and so not just one piece of a connection.
        src_private: On a private address, or local by the sensor's word. It is only a hint: the
            home network is not known until the stream has been read.
        is_watched: Between two single hosts, at a time that a calendar has.
    """

    time: Array
    record: Array
    source: Array
    src: Array
    dst: Array
    name: Array
    duration: Array
    sent: Array
    received: Array
    packets: Array
    src_port: Array
    dst_port: Array
    protocol: Array
    service: Array
    failed: Array
    answered: Array
    refused: Array
    ended: Array
    src_private: Array
    is_ping: Array
    is_watched: Array

    @cached_property
    def is_tcp(self) -> Array:
        return np.asarray(self.protocol == TCP)

    @cached_property
    def is_udp(self) -> Array:
        return np.asarray(self.protocol == UDP)

    @cached_property
    def is_one_way(self) -> Array:
        """To a service that never answers."""
        return np.asarray(self.is_udp & ports.ONE_WAY.take(self.dst_port))

    @cached_property
    def is_reply(self) -> Array:
        """From a service's port to a client's: half of a connection, or one seen from midway."""
        is_service = ports.SERVING.take(self.src_port)
        return np.asarray(is_service & (self.dst_port >= ports.FIRST_UNPRIVILEGED))

    @cached_property
    def is_empty(self) -> Array:
        """A TCP flow in which the client said nothing."""
        return np.asarray(self.is_tcp & ((self.sent == 0) | self.failed))

    @cached_property
    def is_probe(self) -> Array:
        """What a scanner sends: a knock on a port, and no conversation."""
        # Unanswered UDP to an ephemeral port is a late reply, a media stream or a traceroute.
        in_vain = self.is_udp & self.failed & (self.dst_port < ports.FIRST_EPHEMERAL)
        is_brief = self.packets <= _PROBE_PACKETS
        return np.asarray((self.is_empty | in_vain) & is_brief & ~self.is_reply)

    @cached_property
    def samples(self) -> Array:
        samples = np.zeros(len(self.time), SAMPLE)
        for name in set(SAMPLE.names or ()) - {"marked"}:
            samples[name] = getattr(self, name)
        return samples


def observe(table: pl.DataFrame) -> tuple[Flows, pl.DataFrame]:
    """The flows, and the `key` and `text` of their names."""
    is_arp = pl.col("service").eq_missing("arp")
    protocol = pl.col("protocol")
    is_tcp = protocol.eq_missing(TCP)
    sent, refused = pl.col("sent"), pl.col("outcome").eq_missing("refused")
    # No TCP client sends data before it has an answer, so the sensor has missed the other side.
    is_one_sided = is_tcp & ~refused & (sent > 0).fill_null(False)
    # Without TCP's flags, a bare packet each way may as well be a knock and a reset.
    may_be_refusal = pl.all_horizontal(
        is_tcp, pl.col("ending").is_null(), sent == 0, pl.col("dst_packets") <= 1
    ).fill_null(False)
    echo_type = pl.when(protocol == ICMP).then(8).when(protocol == ICMP6).then(128)
    columns = (
        with_fields(table, *_FIELDS)
        .with_columns(
            name_text=pl.when(is_arp)
            .then("src_mac")
            .when(pl.col("dst_port").ne_missing(53))
            .then("server_name"),
            has_failed=has_failed(),
            sent=_payload("src"),
        )
        .select(
            *("src_ip", "dst_ip", "name_text", "record"),
            source_text="source",
            time=seconds(),
            source=text_key("source"),
            src=text_key("src_ip"),
            dst=text_key("dst_ip"),
            name=text_key("name_text"),
            duration=_within("duration", _YEAR_SECONDS, 0).cast(pl.Float32),
            sent=sent,
            received=_payload("dst"),
            packets=amount("src_packets").fill_null(1).clip(1).cast(pl.Float32),
            src_port=_within("src_port", 0xFFFF, 0).cast(pl.UInt16),
            dst_port=_within("dst_port", 0xFFFF, 0).cast(pl.UInt16),
            protocol=pl.when(is_arp)
            .then(ARP)
            .otherwise(_within("protocol", 0xFF, NO_PROTOCOL))
            .cast(pl.UInt16),
            service=pl.sum_horizontal(
                pl.col("service").eq_missing(name).cast(pl.UInt8) * code
                for code, name in enumerate(SERVICES[1:], 1)
            ),
            failed=(pl.col("has_failed") & ~is_one_sided).fill_null(False),
            answered=(~pl.col("has_failed") & ~may_be_refusal).fill_null(False),
            refused=refused,
            ended=(pl.col("ending") != "open").fill_null(False),
            src_private=pl.col("src_is_local").fill_null(False),
            is_ping=(pl.col("icmp_type").fill_null(echo_type) == echo_type).fill_null(False),
        )
        .collect(engine="in-memory")
    )
    texts = {"source": "source_text", "src": "src_ip", "dst": "dst_ip", "name": "name_text"}
    fields = {column.name: column.to_numpy() for column in columns if column.dtype != pl.String}
    names = {key: _Distinct(fields[key], columns[text]) for key, text in texts.items()}
    fields["src_private"] = fields["src_private"] | names["src"].matches(PRIVATE)
    is_dated = (fields["time"] >= -_YEAR_SECONDS) & (fields["time"] <= _LAST_SECOND)
    is_named = (fields["src"] != 0) & (fields["dst"] != 0)
    flows = Flows(**fields, is_watched=is_dated & is_named & ~names["dst"].matches(GROUP))
    keys = np.concatenate([distinct.keys for distinct in names.values()])
    return flows, pl.DataFrame({"key": keys, "text": pl.concat(d.texts for d in names.values())})


class _Distinct:
    """A text column's values, once each but for the few that collide in a hash table."""

    def __init__(self, keys: Array, texts: pl.Series) -> None:
        rows = np.arange(len(keys))
        table = np.empty(2 << len(keys).bit_length(), np.intp)
        places = keys.view(np.int64) & (len(table) - 1)
        table[places] = rows
        holder = table.take(places)
        self._stand_in = np.where(keys.take(holder) == keys, holder, rows)
        self._rows = np.flatnonzero((self._stand_in == rows) & (keys != 0))
        self.keys, self.texts = keys.take(self._rows), texts.gather(self._rows)

    def matches(self, pattern: str) -> Array:
        """Whether each row of the whole column does."""
        found = np.zeros(len(self._stand_in), np.bool_)
        found[self._rows] = self.texts.str.contains(pattern).to_numpy()
        return found.take(self._stand_in)


def stacked(parts: Sequence[Array]) -> Array:
    """Concatenates records as plain bytes; numpy would copy them field by field."""
    dtype = parts[0].dtype
    return np.concatenate([part.view(f"V{dtype.itemsize}") for part in parts]).view(dtype)


def _within(name: str, most: int, default: int) -> pl.Expr:
    return pl.when(pl.col(name).is_between(0, most)).then(name).otherwise(default)


def _payload(side: str) -> pl.Expr:
    total, packets = amount(f"{side}_bytes"), amount(f"{side}_packets")
    stated = amount(f"{side}_payload_bytes")
    estimate = (
        pl.when(total <= packets.fill_null(1) * _BARE_PACKET_BYTES)
        .then(0)
        .otherwise(total - (packets * _HEADER_BYTES).fill_null(0))
    )
    # Zeek counts payload by sequence numbers, so a stray packet can claim gigabytes.
    return (
        pl.when((stated > total) | stated.is_null())
        .then(estimate)
        .otherwise(stated)
        .cast(pl.Float32)
    )
