"""NetFlow and IPFIX as `nfdump -o csv` prints them, under its older and its newer names."""

import polars as pl

from tocsin.readers.layouts import pairing, transport
from tocsin.readers.layouts.fields import Fields
from tocsin.readers.layouts.known import Columns, KnownLayout
from tocsin.readers.tables.table import Pass
from tocsin.readers.tables.times import refuse_day_numbers
from tocsin.readers.tables.values import only, to_port
from tocsin.records.flows import IP_BYTES
from tocsin.records.reading import ReadOptions

_SUMMARY = r"(?i)^\W*(summary\b|flows\W+bytes|no matching flows|(\d+\W+){5}\d+\W*$)"


class Nfdump(KnownLayout):
    name = "nfdump CSV"
    conventions = IP_BYTES
    time_column = "ts|firstSeen"
    required = (
        *(time_column, "sa|srcAddr", "da|dstAddr", "sp|srcPort", "dp|dstPort", "pr|proto"),
        *("ipkt|packets", "ibyt|bytes"),
    )
    is_one_way = True

    def new_pass(self, options: ReadOptions) -> Pass:
        return Pass(footer=_SUMMARY)

    def columns(self, fields: Fields) -> Columns:
        refuse_day_numbers(fields.sample(self.time_column))
        protocol = transport.take_protocol(fields, "pr|proto")
        # ICMP's type and code stand in for the destination port, as "8.0" or as 2048.
        is_icmp = transport.is_icmp(protocol)
        cells = fields.text("dp|dstPort")
        dotted = only(cells, is_icmp).str.extract_groups(r"^(?<type>\d\d?\d?)\.(?<code>\d\d?\d?)$")
        kind, code = dotted.struct.unnest().cast(pl.Int32, strict=False)
        cells = only(cells, kind.is_null())
        dst_port = fields.checked(cells, to_port(cells, decimal_comma=fields.table.decimal_comma))
        columns: Columns = {
            "time": fields.time(self.time_column),
            "src_ip": fields.address("sa|srcAddr"),
            "dst_ip": fields.address("da|dstAddr"),
            "protocol": protocol,
            **transport.ports(protocol, fields.port("sp|srcPort"), dst_port),
            "src_packets": fields.count("ipkt|packets"),
            "src_bytes": fields.count("ibyt|bytes"),
            "dst_packets": fields.count("opkt").fill_null(0),
            "dst_bytes": fields.count("obyt").fill_null(0),
            "icmp_type": kind.fill_null(only(dst_port // 256, is_icmp)),
            "icmp_code": code.fill_null(only(dst_port % 256, is_icmp)),
        }
        if fields.has("td|duration"):
            columns["duration"] = fields.seconds("td|duration")
        if fields.has("flg|flags"):
            columns[pairing.FLAGS] = transport.flags_from_letters(fields.text("flg|flags"))
        if fields.has("ismc"):
            mac = fields.address("ismc")
            columns["src_mac"] = only(mac, mac != "00:00:00:00:00:00")
        return columns
