"""CICFlowMeter's CSV, under the column names of each of its versions."""

from tocsin.readers.layouts import transport
from tocsin.readers.layouts.fields import Fields
from tocsin.readers.layouts.known import Columns, KnownLayout
from tocsin.readers.tables.times import EARLIEST_LIKELY_EPOCH, refuse_day_numbers
from tocsin.readers.tables.values import only, to_number
from tocsin.records.flows import PAYLOAD_BYTES

_SRC_IP, _DST_IP = "Source IP|Src IP", "Destination IP|Dst IP"
_SRC_PORT, _DST_PORT = "Source Port|Src Port", "Destination Port|Dst Port"
_SRC_PACKETS = "Total Fwd Packets|Total Fwd Packet|Tot Fwd Pkts"
_DST_PACKETS = "Total Backward Packets|Total Bwd Packets|Tot Bwd Pkts"
_SRC_BYTES = "Total Length of Fwd Packets|Total Length of Fwd Packet|TotLen Fwd Pkts"
_DST_BYTES = "Total Length of Bwd Packets|Total Length of Bwd Packet|TotLen Bwd Pkts"

MEASUREMENTS = (
    r"(fwd|bwd|subflow|active|idle|downup|initwin|initfwd|initbwd|actdata|minsegsize).+"
    r"|flow(bytes|byts|packets|pkts|iat).*|(min|max|avg|average)?(packet|pkt)(len|size).*"
    r"|avg[fb]wd.*|\w{3}flag(count|cnt)"
)


class CicFlowMeter(KnownLayout):
    name = "CICFlowMeter CSV"
    conventions = PAYLOAD_BYTES
    required = (
        *("Timestamp", "Protocol", _DST_PORT, "Flow Duration"),
        *(_SRC_PACKETS, _DST_PACKETS, _SRC_BYTES, _DST_BYTES),
    )
    time_column = "Timestamp"
    day_first = True

    def columns(self, fields: Fields) -> Columns:
        # It writes 0 for every protocol but TCP and UDP.
        protocol = transport.take_protocol(fields, "Protocol")
        protocol = only(protocol, protocol != 0)
        sent, received = fields.count(_SRC_BYTES), fields.count(_DST_BYTES)
        requests, replies = fields.count(_SRC_PACKETS), fields.count(_DST_PACKETS)
        resets = fields.number("RST Flag Count|RST Flag Cnt", keep=True)
        is_refused = (resets > 0) & (replies > 0) & (replies == requests) & (sent + received == 0)
        columns: Columns = {
            "protocol": protocol,
            **transport.ports(protocol, fields.port(_SRC_PORT), fields.port(_DST_PORT)),
            "duration": fields.seconds("Flow Duration", per_second=1e6),
            "src_packets": requests,
            "dst_packets": replies,
            "src_bytes": sent,
            "dst_bytes": received,
            "src_payload_bytes": sent,
            "dst_payload_bytes": received,
            "outcome": transport.outcome(replies > 0, is_refused),
        }
        if not fields.has(_SRC_PORT):
            del columns["src_port"]
        refuse_day_numbers(fields.sample("Timestamp"))
        # Some published copies have replaced times and addresses by integer codes.
        if not _are_codes(fields, "Timestamp", below=EARLIEST_LIKELY_EPOCH):
            columns["time"] = fields.time("Timestamp")
        if fields.has(_SRC_IP, _DST_IP) and not _are_codes(fields, _SRC_IP):
            columns |= {"src_ip": fields.address(_SRC_IP), "dst_ip": fields.address(_DST_IP)}
        return columns | fields.measurements(MEASUREMENTS)


def _are_codes(fields: Fields, spellings: str, below: float = float("inf")) -> bool:
    sample = fields.sample(spellings)
    return (to_number(sample) < below).sum() * 2 > len(sample)
