"""Suricata's flow events: https://docs.suricata.io/en/latest/output/eve/eve-json-format.html"""

from collections.abc import Iterator, Sequence

import polars as pl

from tocsin.readers.layouts import suricata_sightings as eve
from tocsin.readers.layouts import transport
from tocsin.readers.layouts.fields import Fields
from tocsin.readers.layouts.known import Columns, KnownLayout
from tocsin.readers.tables.table import Pass
from tocsin.readers.tables.values import only, to_count
from tocsin.records.batch import Batch
from tocsin.records.flows import FRAME_BYTES
from tocsin.records.reading import ReadOptions

OTHER_EVENTS = "events that are not flows"


class SuricataEve(KnownLayout):
    name = "Suricata EVE log"
    conventions = FRAME_BYTES | {"service": "as Suricata names it"}
    required = ("timestamp", "event_type", "flow_id|flow.start|stats.uptime|alert.signature_id")
    time_column = "flow.start"
    json_keys = (
        *("timestamp", "flow_id", "event_type", "src_ip", "src_port", "dest_ip", "dest_port"),
        *("proto", "icmp_type", "icmp_code", "response_icmp_type", "response_icmp_code"),
        *("app_proto", "app_proto_ts", "app_proto_tc", "app_proto_orig", "app_proto_expected"),
        *(f"flow.{unit}_{way}" for unit in ("pkts", "bytes") for way in ("toserver", "toclient")),
        *(f"flow.{key}" for key in ("start", "end", "age", "state", "reason", "alerted")),
        *(f"tcp.{key}" for key in ("tcp_flags", "tcp_flags_ts", "tcp_flags_tc", "state")),
        *(f"tcp.{key}" for key in ("syn", "fin", "rst", "psh", "ack", "urg", "ecn", "cwr")),
        *(f"tcp.{way}_{key}" for way in ("ts", "tc") for key in ("gap", "max_regions")),
    )

    def new_pass(self, options: ReadOptions) -> Pass:
        return Pass(
            wanted_lines=_lines_of(["flow"]),
            other_lines=OTHER_EVENTS,
            side_lines=_lines_of(eve.event_types(options.sightings)) if options.sightings else None,
            side_keys=eve.KEYS,
        )

    def take_sightings(self, fields: Fields, wanted: frozenset[str]) -> Iterator[Batch]:
        types = fields.text("event_type", keep=True).str.to_lowercase()
        if (is_wanted := types.is_in(eve.event_types(wanted))).any():
            yield eve.read(self.name, fields.take(is_wanted))

    def columns(self, fields: Fields) -> Columns:
        fields.leave_out(
            fields.text("event_type").str.to_lowercase() != "flow", OTHER_EVENTS, is_loss=True
        )
        start, end = fields.time("flow.start"), fields.time("flow.end")
        duration = (end - start).dt.total_microseconds() / 1e6
        protocol = transport.take_protocol(fields, "proto")
        replies = fields.count("flow.pkts_toclient")
        src_flags, dst_flags = (
            _flags(fields.text(f"tcp.tcp_flags_{way}", keep=True)) for way in ("ts", "tc")
        )
        result = transport.outcome(replies > 0, transport.is_reset_at_once(src_flags, dst_flags))
        service = fields.text("app_proto").str.to_lowercase()
        columns: Columns = {
            "time": start,
            "src_ip": fields.address("src_ip"),
            "dst_ip": fields.address("dest_ip"),
            "protocol": protocol,
            **transport.ports(protocol, fields.port("src_port"), fields.port("dest_port")),
            "duration": only(duration, duration >= 0),
            "src_packets": fields.count("flow.pkts_toserver"),
            "dst_packets": replies,
            "src_bytes": fields.count("flow.bytes_toserver"),
            "dst_bytes": fields.count("flow.bytes_toclient"),
            "outcome": result,
            "ending": transport.ending(
                protocol, result, transport.ending_from_flags(src_flags, dst_flags)
            ),
            "service": only(service, ~service.is_in(["failed", "unknown"])),
            "icmp_type": to_count(fields.count("icmp_type"), 255),
            "icmp_code": to_count(fields.count("icmp_code"), 255),
        }
        if fields.has("community_id"):
            columns["community_id"] = fields.text("community_id")
        if fields.has("ether.src_macs"):
            macs = fields.text("ether.src_macs", keep=True)
            columns["src_mac"] = macs.str.extract(r"([0-9a-f:]{17})")
        return columns


def _lines_of(event_types: Sequence[str]) -> str:
    return rf'(?i)"event_?type"\s*:\s*" *(?:{"|".join(event_types)}) *"'


def _flags(digits: pl.Series) -> pl.Series:
    return digits.str.to_integer(base=16, strict=False)
