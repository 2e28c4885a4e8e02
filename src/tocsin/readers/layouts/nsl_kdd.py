"""NSL-KDD and the KDD Cup 1999 files, which have no header, times or addresses."""

from collections.abc import Sequence

import polars as pl

from tocsin.readers.layouts import transport
from tocsin.readers.layouts.fields import Fields
from tocsin.readers.layouts.known import Columns, KnownLayout
from tocsin.records.columns import column_key
from tocsin.records.flows import PAYLOAD_BYTES, TCP

_BASICS = ("duration", "protocol_type", "service", "flag", "src_bytes", "dst_bytes")
_OWN = (
    *("land", "wrong_fragment", "urgent", "hot", "num_failed_logins", "logged_in"),
    *("num_compromised", "root_shell", "su_attempted", "num_root", "num_file_creations"),
    *("num_shells", "num_access_files", "num_outbound_cmds", "is_host_login", "is_guest_login"),
    *("count", "srv_count", "serror_rate", "srv_serror_rate", "rerror_rate", "srv_rerror_rate"),
    *("same_srv_rate", "diff_srv_rate", "srv_diff_host_rate", "dst_host_count"),
    *("dst_host_srv_count", "dst_host_same_srv_rate", "dst_host_diff_srv_rate"),
    *("dst_host_same_src_port_rate", "dst_host_srv_diff_host_rate", "dst_host_serror_rate"),
    *("dst_host_srv_serror_rate", "dst_host_rerror_rate", "dst_host_srv_rerror_rate"),
)
_HEADER = (*_BASICS, *_OWN, "label", "difficulty")

MEASUREMENTS = "|".join(map(column_key, _OWN))


class NslKdd(KnownLayout):
    name = "NSL-KDD table"
    conventions = PAYLOAD_BYTES | {"service": "as the KDD data sets name it"}
    required = (*_BASICS, *_OWN)

    def header_for(self, rows: pl.DataFrame) -> Sequence[str] | None:
        if not len(self.required) <= rows.width <= len(_HEADER):
            return None
        is_protocol = rows.to_series(1).str.to_lowercase().is_in(["tcp", "udp", "icmp"])
        return _HEADER[: rows.width] if is_protocol.sum() * 2 > rows.height else None

    def columns(self, fields: Fields) -> Columns:
        protocol, state = transport.take_protocol(fields, "protocol_type"), fields.text("flag")
        sent, received = fields.count("src_bytes"), fields.count("dst_bytes")
        # Every UDP and ICMP record is flagged SF, answered or not.
        by_state = transport.state_shows_reply(state)
        has_reply = (received > 0) | (by_state & (protocol == TCP))
        result = transport.outcome(has_reply, state == "REJ")
        return {
            "protocol": protocol,
            "duration": fields.seconds("duration"),
            "src_bytes": sent,
            "dst_bytes": received,
            "src_payload_bytes": sent,
            "dst_payload_bytes": received,
            "outcome": result,
            "ending": transport.ending(protocol, result, transport.ending_from_state(state)),
            "service": fields.text("service").str.to_lowercase(),
            "flag": state,
            **fields.measurements(MEASUREMENTS),
        }
