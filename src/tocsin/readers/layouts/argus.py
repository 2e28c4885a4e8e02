"""Argus's two-way flows, as `ra -c ,` prints them. The fields are those of ra(1)."""

import polars as pl

from tocsin.readers.layouts import transport
from tocsin.readers.layouts.fields import Fields
from tocsin.readers.layouts.known import Columns, KnownLayout
from tocsin.readers.tables.values import only, to_count
from tocsin.records.flows import ENDING, FRAME_BYTES, ICMP, ICMP6, TCP

MEASUREMENTS = "totpkts|totbytes|totappbyte"

_ENDINGS = {"FIN": "closed", "CLO": "closed", "CON": "open", "EST": "open", "ACC": "open"}


class Argus(KnownLayout):
    name = "Argus flows"
    conventions = FRAME_BYTES | {"service": "ARP alone"}
    required = ("StartTime", "Proto", "SrcAddr", "DstAddr", "Sport", "Dport", "TotPkts|SrcPkts")
    time_column = "StartTime"

    def columns(self, fields: Fields) -> Columns:
        is_status = fields.text("Proto", keep=True).str.to_lowercase() == "man"
        fields.leave_out(is_status, "status records of Argus itself")
        # The name is kept, since it alone tells apart what has no IP protocol number.
        name = fields.text("Proto", keep=True).str.to_lowercase()
        protocol = transport.to_protocol(name)
        src_port, dst_port = fields.port("Sport"), fields.port("Dport")
        is_icmp, is_icmp6 = protocol == ICMP, protocol == ICMP6
        volumes = _volumes(fields)
        columns: Columns = {
            "time": fields.time("StartTime"),
            "src_ip": fields.address("SrcAddr"),
            "dst_ip": fields.address("DstAddr"),
            "protocol": protocol,
            **transport.ports(protocol, src_port, dst_port),
            "service": only(name, name == "arp"),
            "icmp_type": pl.when(is_icmp).then(src_port % 256).when(is_icmp6).then(src_port),
            "icmp_code": pl.when(is_icmp).then(src_port // 256).when(is_icmp6).then(dst_port),
            **volumes,
        }
        if fields.has("Dur"):
            columns["duration"] = fields.seconds("Dur")
        if fields.has("SrcMac"):
            columns["src_mac"] = fields.address("SrcMac")
        if (replies := volumes.get("dst_packets", volumes.get("dst_bytes"))) is not None:
            columns |= _outcome(fields, protocol, only(replies > 0, name.ne_missing("arp")))
        return columns | fields.measurements(MEASUREMENTS)


def _volumes(fields: Fields) -> dict[str, pl.Series]:
    volumes = {}
    for unit, src, dst, total in (
        ("packets", "SrcPkts", "DstPkts", "TotPkts"),
        ("bytes", "SrcBytes", "DstBytes", "TotBytes"),
        ("payload_bytes", "SAppBytes", "DAppBytes", "TotAppByte"),
    ):
        if fields.has(src, f"{dst}|{total}"):
            sent, both = fields.count(src), fields.count(total)
            volumes[f"src_{unit}"] = sent
            volumes[f"dst_{unit}"] = fields.count(dst).fill_null(to_count(both - sent))
    return volumes


def _outcome(fields: Fields, protocol: pl.Series, has_reply: pl.Series) -> Columns:
    """`State` is a word, or under `ra -Z b` each side's flags, as in `FSPA_SRA`."""
    state = only(fields.text("State", keep=True).str.to_uppercase(), protocol == TCP)
    src, dst = (
        transport.flags_from_letters(state.str.extract(r"^(\w*)_(\w*)$", n)) for n in (1, 2)
    )
    is_bare_reset = (state == "RST") & has_reply & (fields.count("TotPkts", keep=True) == 2)
    result = transport.outcome(has_reply, transport.is_reset_at_once(src, dst) | is_bare_reset)
    if not fields.has("State"):
        return {"outcome": result}
    worded = state.replace_strict(_ENDINGS, default=None, return_dtype=ENDING)
    how = transport.ending_from_flags(src, dst).fill_null(worded)
    return {"outcome": result, "ending": transport.ending(protocol, result, how)}
