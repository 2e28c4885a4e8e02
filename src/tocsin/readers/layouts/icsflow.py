"""ICSFlow's tables, as in the Westermo data set: https://github.com/AlirezaDehlaghi/ICSFlow"""

import re

import polars as pl

from tocsin.readers.layouts import transport
from tocsin.readers.layouts.fields import Fields
from tocsin.readers.layouts.known import Columns, KnownLayout
from tocsin.readers.tables.values import MAC, only, to_address, translate
from tocsin.records.flows import IP_BYTES

MEASUREMENTS = (
    r"[sr]((bytes|payload|ackdelay)(max|min|avg)|load|interpacketavg|ttl|wintcp"
    r"|(ack|urg|fin|psh|syn|rst|fragment)rate)"
)


class IcsFlow(KnownLayout):
    name = "ICSFlow table"
    conventions = IP_BYTES | {"service": "its link-layer protocol"}
    required = (
        *("sAddress", "rAddress", "protocol", "start", "duration"),
        *("sPackets", "rPackets", "sBytesSum", "rBytesSum"),
    )
    time_column = "start"

    def columns(self, fields: Fields) -> Columns:
        _put_initiator_first(fields)
        name = fields.text("protocol").str.to_lowercase()
        replies = fields.count("rPackets")
        is_refused = (fields.number("rRstRate", keep=True) == 1) & (
            fields.number("sAckRate", keep=True) == 0
        )
        columns: Columns = {
            "time": fields.time("start"),
            "src_ip": fields.address("sAddress"),
            "dst_ip": fields.address("rAddress"),
            "protocol": translate(name, _protocol, pl.Int32()),
            "service": only(name, ~name.str.starts_with("ip")),
            "duration": fields.seconds("duration"),
            "src_packets": fields.count("sPackets"),
            "dst_packets": replies,
            "src_bytes": fields.count("sBytesSum"),
            "dst_bytes": fields.count("rBytesSum"),
            "outcome": transport.outcome(only(replies > 0, name.ne_missing("arp")), is_refused),
        }
        if fields.has("sPayloadSum", "rPayloadSum"):
            columns["src_payload_bytes"] = fields.count("sPayloadSum")
            columns["dst_payload_bytes"] = fields.count("rPayloadSum")
        if fields.has("sMACs"):
            macs = fields.text("sMACs", keep=True)
            columns["src_mac"] = to_address(only(macs, macs.str.contains(MAC)))
        return columns | fields.measurements(MEASUREMENTS)


def _protocol(name: str) -> int | None:
    inner = re.fullmatch(r"ip(?:v[46])?[-:](.+)", name)
    return transport.protocol_number(inner[1]) if inner else None


def _put_initiator_first(fields: Fields) -> None:
    """ICSFlow's "sender" is whichever address sorts first, so the sides often need exchanging."""

    def opens(side: str) -> pl.Series:
        """Only an opening SYN comes without an ACK."""
        syn, ack = (fields.number(f"{side}{flag}Rate", keep=True) for flag in ("Syn", "Ack"))
        return ((syn > 0) & (ack < 1)).fill_null(False)

    is_silent = (fields.number("sPackets", keep=True) == 0).fill_null(False)
    is_backwards = is_silent | (opens("r") & ~opens("s"))
    for name in fields.rows.columns:
        if name[0] in "sS" and (twin := fields.find(f"r{name[1:]}")):
            fields.exchange(name, twin, is_backwards)
