"""Suricata's alerts, and the names and files in its protocol events."""

import polars as pl

from tocsin.readers.layouts import transport
from tocsin.readers.layouts.fields import Fields
from tocsin.readers.layouts.known import Columns
from tocsin.readers.layouts.sighted import joined, sighted, url
from tocsin.records import sightings
from tocsin.records.batch import Batch

_EVENT_TYPES = {
    sightings.ALERTS: ("alert",),
    sightings.NAMES: ("dns", "tls", "quic", "http", "fileinfo"),
}
_HASHES = ("fileinfo.md5", "fileinfo.sha1", "fileinfo.sha256")
_TAGS = tuple(f"alert.metadata.{key}" for key in ("mitre_technique_id", "mitre_attack", "tag"))
KEYS = (
    *("timestamp", "flow_id", "event_type", "src_ip", "src_port", "dest_ip", "dest_port", "proto"),
    *("app_proto", "direction", "flow.start", "flow.src_ip", "verdict.action", *_HASHES, *_TAGS),
    *(f"alert.{key}" for key in ("action", "signature_id", "signature", "category", "severity")),
    *("dns.type", "dns.rrname", "dns.query", "dns.queries", "tls.sni", "quic.sni"),
    *("http.hostname", "http.url"),
)
_WELL_KNOWN_PORTS, _FIRST_CLIENT_PORT = 1024, 32768


def event_types(wanted: frozenset[str]) -> list[str]:
    return [name for want in sorted(wanted) for name in _EVENT_TYPES[want]]


def read(layout: str, fields: Fields) -> Batch:
    # An answer repeats its query's name.
    is_dns = fields.text("event_type").str.to_lowercase() == "dns"
    is_answer = is_dns & fields.text("dns.type").is_in(["answer", "response"])
    fields.leave_out(is_answer, "DNS answers, whose queries were read")
    event_type = fields.text("event_type").str.to_lowercase()
    is_alert, seen = event_type == "alert", fields.time("timestamp")
    for what, rows in (("Suricata alerts", is_alert), ("events read for the lists", ~is_alert)):
        if count := int(rows.sum()):
            fields.report.remarks[what] += count
    host = fields.text("http.hostname")
    queries = joined(fields, "dns.queries", "dns.query").str.extract(r'"rrname":\s*"([^"]+)"')
    is_blocked = (fields.text("alert.action") == "blocked") | fields.text("verdict.action").is_in(
        ["drop", "reject"]
    )
    columns: Columns = {
        "time": fields.time("flow.start").fill_null(seen),
        "seen": seen,
        **_ends(fields, event_type),
        "service": fields.text("app_proto").fill_null(event_type),
        "server_name": pl.coalesce(
            *map(fields.text, ("dns.rrname", "tls.sni", "quic.sni")), host, queries
        ),
        "url": url(host, fields.text("http.url")),
        "hashes": joined(fields, *_HASHES),
        "signature": fields.text("alert.signature"),
        "signature_id": pl.when(is_alert).then(fields.count("alert.signature_id").fill_null(0)),
        "category": fields.text("alert.category"),
        "priority": fields.count("alert.severity"),
        "is_blocked": is_blocked.fill_null(False),
        "tags": joined(fields, *_TAGS, "alert.signature"),
    }
    # A file's event repeats the name and URL of its request's.
    for name in ("server_name", "url"):
        columns[name] = pl.when(event_type != "fileinfo").then(columns[name])
    return sighted(layout, fields, columns)


def _ends(fields: Fields, event_type: pl.Series) -> Columns:
    """An alert or a file has the addresses of its packet, which may be the responder's."""
    src, dst = fields.address("src_ip"), fields.address("dest_ip")
    src_port, dst_port = fields.port("src_port"), fields.port("dest_port")
    # Before version 7, only the ports tell.
    is_from_a_server = (src_port < dst_port) & (
        (src_port < _WELL_KNOWN_PORTS) & (dst_port >= _WELL_KNOWN_PORTS)
        | (src_port < _FIRST_CLIENT_PORT) & (dst_port >= _FIRST_CLIENT_PORT)
    )
    is_reply = (
        (fields.text("direction") == "to_client")
        .fill_null(fields.address("flow.src_ip") != src)
        .fill_null(is_from_a_server & event_type.is_in(["alert", "fileinfo"]))
        .fill_null(False)
    )
    protocol = transport.take_protocol(fields, "proto")
    ports = dst_port.zip_with(is_reply, src_port), src_port.zip_with(is_reply, dst_port)
    return {
        "src_ip": dst.zip_with(is_reply, src),
        "dst_ip": src.zip_with(is_reply, dst),
        "protocol": protocol,
        **transport.ports(protocol, *ports),
        "is_reply": is_reply,
    }
