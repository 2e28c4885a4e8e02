"""The LUFlow data set, metered by Cisco's Joy: https://github.com/ruzzzzz/LUFlow"""

import polars as pl

from tocsin.readers.layouts import transport
from tocsin.readers.layouts.fields import Fields
from tocsin.readers.layouts.known import Columns, KnownLayout
from tocsin.readers.tables.values import to_count, to_number
from tocsin.records.flows import PAYLOAD_BYTES

MEASUREMENTS = "avgipt|entropy|totalentropy"


class LuFlow(KnownLayout):
    """Its address columns hold AS numbers, so its flows have no addresses."""

    name = "LUFlow table"
    conventions = PAYLOAD_BYTES
    required = (
        *("time_start", "src_port", "dest_port", "proto", "duration", "avg_ipt"),
        *("bytes_in", "bytes_out", "num_pkts_in", "num_pkts_out"),
    )
    time_column = "time_start"

    def columns(self, fields: Fields) -> Columns:
        protocol = transport.take_protocol(fields, "proto")
        # "Out" is from the source, whatever the data set's notes say: a flow that nobody
        # answered has packets out and none in.
        sent, received = fields.count("bytes_out"), fields.count("bytes_in")
        replies = fields.count("num_pkts_in")
        return {
            "time": fields.parse_time(
                _padded(fields.raw("time_start"), fields.table.decimal_comma)
            ),
            "protocol": protocol,
            **transport.ports(protocol, fields.port("src_port"), fields.port("dest_port")),
            "duration": fields.seconds("duration"),
            "src_packets": fields.count("num_pkts_out"),
            "dst_packets": replies,
            "src_bytes": sent,
            "dst_bytes": received,
            "src_payload_bytes": sent,
            "dst_payload_bytes": received,
            "outcome": transport.outcome(replies > 0),
            **fields.measurements(MEASUREMENTS),
        }


def _padded(stamps: pl.Series, decimal_comma: bool) -> pl.Series:
    """Ten digits of seconds are followed by microseconds that lack their leading zeros."""
    if stamps.dtype.is_temporal():
        return stamps
    text = to_count(to_number(stamps, decimal_comma=decimal_comma)).cast(pl.String)
    padded = text.str.head(10) + text.str.slice(10).str.zfill(6)
    return padded.zip_with(text.str.contains(r"^\d{10,16}$"), stamps.cast(pl.String))
