"""Zeek's conn log: https://docs.zeek.org/en/master/scripts/base/protocols/conn/main.zeek.html"""

import polars as pl

from tocsin.readers.layouts import transport
from tocsin.readers.layouts.fields import Fields, Names
from tocsin.readers.layouts.known import Columns, KnownLayout
from tocsin.readers.tables.table import Form, Table
from tocsin.readers.tables.values import only, to_address, translate
from tocsin.records.flows import ICMP, ICMP6, IP_BYTES, TCP, UDP
from tocsin.records.series import any_match, or_else

_SIDES = {"src": "orig", "dst": "resp"}

# For a request or its reply, Zeek writes the other's type in place of the code, which is 0.
_PAIRED_ICMP = [0, 8, 9, 10, 13, 14, 15, 16, 17, 18]
_PAIRED_ICMP6 = [128, 129, 130, 131, 133, 134, 135, 136, 139, 140, 144, 145]

# Services that Zeek lists beside the one that they carry or authenticate.
_WRAPPERS = {"ssl", "tls", "gssapi", "ntlm", "krb"}

# Fields that mark a JSON record as Zeek's, from one log or another.
_ZEEK_FIELDS = "_path|id.orig_h|uid|uids|fuid|peer|node|fingerprint|software_type|is_exe|level"


class ZeekConn(KnownLayout):
    name = "Zeek conn log"
    conventions = IP_BYTES | {"service": "as Zeek names it"}
    required = ("ts", "id.orig_h", "id.resp_h", "proto", "conn_state|orig_pkts|orig_bytes")
    time_column = "ts"
    json_keys = (
        *("ts", "uid", "id.orig_h", "id.orig_p", "id.resp_h", "id.resp_p", "proto", "service"),
        *("duration", "orig_bytes", "resp_bytes", "conn_state", "local_orig", "local_resp"),
        *("missed_bytes", "history", "orig_pkts", "orig_ip_bytes", "resp_pkts", "resp_ip_bytes"),
        "tunnel_parents",
    )

    def columns(self, fields: Fields) -> Columns:
        if fields.table.form is Form.JSON:  # a shipper may have merged several logs
            marks = [fields.raw(name, keep=True) for name in self.required[-1].split("|")]
            if all(mark.has_nulls() for mark in marks):
                is_other = marks[0].is_null() & marks[1].is_null() & marks[2].is_null()
                fields.leave_out(is_other, "records of Zeek's other logs", is_loss=True)
        src_ip = fields.address("id.orig_h")
        is_ipv6 = src_ip != src_ip  # false, or else null
        if any_match(src_ip, ":"):
            is_ipv6 = src_ip.str.contains(":", literal=True)
        protocol = _protocol(fields, is_ipv6)
        columns: Columns = {
            "time": fields.time("ts"),
            "src_ip": src_ip,
            "dst_ip": fields.address("id.resp_h"),
            "protocol": protocol,
        }
        if fields.has("id.orig_p", "id.resp_p"):
            columns |= _ports(protocol, fields.port("id.orig_p"), fields.port("id.resp_p"))
        columns |= _volumes(fields, protocol, is_ipv6)
        if fields.has("service"):
            columns["service"] = translate(fields.text("service"), _service, pl.String())
        for side, role in _SIDES.items():
            if fields.has(f"local_{role}"):
                columns[f"{side}_is_local"] = fields.flag(f"local_{role}")
        if fields.has("orig_l2_addr"):
            columns["src_mac"] = to_address(fields.text("orig_l2_addr"))
        if fields.has("community_id"):
            columns["community_id"] = fields.text("community_id")
        return columns


def other_zeek_log(table: Table) -> str | None:
    """Words for a Zeek log that is not of connections, such as "a Zeek dns log"."""
    if table.form is Form.ZEEK and table.zeek_path:
        return None if table.zeek_path.startswith("conn") else f"a Zeek {table.zeek_path} log"
    is_zeek_json = table.form is Form.JSON and Names(table.sample.columns).has("ts", _ZEEK_FIELDS)
    return "one of Zeek's other logs" if is_zeek_json else None


def _protocol(fields: Fields, is_ipv6: pl.Series) -> pl.Series:
    words = fields.text("proto")
    words = only(words, words != "unknown_transport")
    protocol = fields.checked(words, transport.to_protocol(words))
    if (is_icmp6 := (protocol == ICMP) & is_ipv6).any():
        protocol = protocol.set(is_icmp6.fill_null(False), ICMP6)
    if fields.has("ip_proto"):
        return transport.to_protocol(fields.raw("ip_proto")).fill_null(protocol)
    return protocol


def _ports(protocol: pl.Series, src: pl.Series, dst: pl.Series) -> Columns:
    is_icmp = transport.is_icmp(protocol)
    kind = only(src, is_icmp)
    if not is_icmp.any():
        return transport.ports(protocol, src, dst) | {"icmp_type": kind, "icmp_code": kind}
    is_paired = kind.is_in(_PAIRED_ICMP).zip_with(protocol == ICMP, kind.is_in(_PAIRED_ICMP6))
    code = pl.when(is_paired).then(0).when(is_icmp).then(dst)
    return transport.ports(protocol, src, dst) | {"icmp_type": kind, "icmp_code": code}


def _volumes(fields: Fields, protocol: pl.Series, is_ipv6: pl.Series) -> Columns:
    """Zeek leaves duration and payload unset where no time passed, so they are worked out."""
    history = fields.text("history", keep=True)
    packets = {side: fields.count(f"{role}_pkts") for side, role in _SIDES.items()}
    is_single = packets["src"] + packets["dst"] <= 1
    columns: Columns = {}
    if fields.has("duration"):
        duration = columns["duration"] = fields.seconds("duration")
        if duration.has_nulls():
            columns["duration"] = duration.fill_null(pl.when(is_single).then(0.0))
    for (side, role), data_mark in zip(_SIDES.items(), "Dd", strict=True):
        ip_bytes = fields.count(f"{role}_ip_bytes")
        if fields.has(f"{role}_pkts"):
            columns[f"{side}_packets"] = packets[side]
        if fields.has(f"{role}_ip_bytes"):
            columns[f"{side}_bytes"] = ip_bytes
        if fields.has(f"{role}_bytes"):
            payload = columns[f"{side}_payload_bytes"] = fields.count(f"{role}_bytes")
            if not payload.has_nulls():
                continue
            has_data = only(history, payload.is_null()).str.contains(data_mark, literal=True)
            has_no_data = (protocol == TCP) & ~has_data
            headers = pl.when(is_ipv6).then(40 + 8).otherwise(20 + 8) * packets[side]
            columns[f"{side}_payload_bytes"] = pl.coalesce(
                payload,
                pl.when((packets[side] == 0) | has_no_data)
                .then(0)
                .when(protocol.is_in([UDP, ICMP, ICMP6]))
                .then((pl.lit(ip_bytes) - headers).clip(0)),
            )
    return columns | _outcome(fields, protocol, packets["dst"], history)


def _outcome(
    fields: Fields, protocol: pl.Series, replies: pl.Series, history: pl.Series
) -> Columns:
    if not fields.has("conn_state|resp_pkts"):
        return {}
    state = fields.text("conn_state", keep=True)
    has_reply = replies > 0
    if has_reply.has_nulls():
        by_state = only(transport.state_shows_reply(state), state != "OTH")
        has_reply = has_reply.fill_null(history.str.contains("[a-z]")).fill_null(by_state)
    # History is the surer guide: having missed the SYN-ACK, Zeek calls a whole exchange rejected.
    is_refused = translate(history, _is_refusal, pl.Boolean())
    is_refused = or_else(is_refused, state == "REJ")
    result = transport.outcome(has_reply, is_refused)
    if not fields.has("conn_state"):
        return {"outcome": result}
    how = transport.ending_from_state(state)
    return {"outcome": result, "ending": transport.ending(protocol, result, how)}


def _is_refusal(history: str) -> bool:
    """The responder, whose letters are in lower case, sent a reset and nothing else."""
    return "r" in history and not set(history) & set("hadf")


def _service(listed: str) -> str | None:
    """One name from a set, whose order means nothing. A leading dash marks a withdrawn guess."""
    names = {name.strip(' "[]') for name in listed.lower().split(",")} - {"", "(empty)"}
    confirmed = [name for name in names if not name.startswith("-")]
    best = min(confirmed, key=lambda name: (name in _WRAPPERS, name), default=None)
    return "tls" if best == "ssl" else best
