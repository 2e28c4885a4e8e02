"""AWS VPC flow logs: https://docs.aws.amazon.com/vpc/latest/userguide/flow-log-records.html"""

from collections.abc import Sequence

import polars as pl

from tocsin.readers.layouts import pairing, transport
from tocsin.readers.layouts.fields import Fields
from tocsin.readers.layouts.known import Columns, KnownLayout
from tocsin.readers.tables.values import only
from tocsin.records.flows import IP_BYTES

_DEFAULT_FIELDS = (
    *("version", "account-id", "interface-id", "srcaddr", "dstaddr", "srcport", "dstport"),
    *("protocol", "packets", "bytes", "start", "end", "action", "log-status"),
)


class AwsVpc(KnownLayout):
    name = "AWS VPC flow log"
    conventions = IP_BYTES
    required = ("srcaddr", "dstaddr", "srcport", "dstport", "protocol", "packets", "bytes", "start")
    time_column = "start"
    is_one_way = True

    def header_for(self, rows: pl.DataFrame) -> Sequence[str] | None:
        is_default = rows.width == len(_DEFAULT_FIELDS)
        has_status = rows.to_series(-1).is_in(["OK", "NODATA", "SKIPDATA"]).any()
        return _DEFAULT_FIELDS if is_default and has_status else None

    def columns(self, fields: Fields) -> Columns:
        def status_is(word: str) -> pl.Series:
            return fields.text("log-status", keep=True) == word

        fields.leave_out(status_is("SKIPDATA"), "intervals that AWS failed to log", is_loss=True)
        is_idle = (
            status_is("NODATA") | fields.text("srcaddr").is_null() & fields.text("bytes").is_null()
        )
        fields.leave_out(is_idle, "intervals without traffic")
        start, protocol = fields.time("start"), transport.take_protocol(fields, "protocol")
        columns: Columns = {
            "time": start,
            "src_ip": fields.address("srcaddr"),
            "dst_ip": fields.address("dstaddr"),
            "protocol": protocol,
            **transport.ports(protocol, fields.port("srcport"), fields.port("dstport")),
            "src_packets": fields.count("packets"),
            "src_bytes": fields.count("bytes"),
            "dst_packets": pl.lit(0),
            "dst_bytes": pl.lit(0),
            pairing.IS_REJECTED: fields.text("action", keep=True).str.to_uppercase() == "REJECT",
        }
        if fields.has("end"):
            duration = (fields.time("end") - start).dt.total_microseconds() / 1e6
            columns["duration"] = only(duration, duration >= 0)
        if fields.has("tcp-flags"):
            columns[pairing.FLAGS] = fields.count("tcp-flags")
        return columns
