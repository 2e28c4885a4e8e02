"""The names, URLs and file hashes in Zeek's dns, ssl, quic, http and files logs."""

from collections.abc import Iterator, Mapping
from typing import ClassVar

import polars as pl

from tocsin.readers.layouts.fields import Fields
from tocsin.readers.layouts.known import Columns, KnownLayout
from tocsin.readers.layouts.sighted import joined, sighted, url
from tocsin.records.batch import Batch


class ZeekSightings(KnownLayout):
    name = "Zeek protocol log"
    conventions: ClassVar[Mapping[str, str]] = {}
    required = ("ts", "id.orig_h", "id.resp_h", "query|server_name|cipher|trans_depth|fuid")
    time_column = "ts"

    def take_sightings(self, fields: Fields, wanted: frozenset[str]) -> Iterator[Batch]:
        taken = fields.take(pl.repeat(True, fields.rows.height, eager=True))
        fields.report.remarks["events read for the lists"] += taken.rows.height
        yield sighted(self.name, taken, self.columns(taken))

    def columns(self, fields: Fields) -> Columns:
        time, query, host = fields.time("ts"), fields.text("query"), fields.text("host")
        return {
            "time": time,
            "seen": time,
            "src_ip": fields.address("id.orig_h"),
            "dst_ip": fields.address("id.resp_h"),
            "src_port": fields.port("id.orig_p"),
            "dst_port": fields.port("id.resp_p"),
            "service": pl.when(query.is_not_null()).then(pl.lit("dns")),
            "server_name": pl.coalesce(query, fields.text("server_name"), host),
            "url": url(host, fields.text("uri")),
            "hashes": joined(fields, "md5", "sha1", "sha256"),
        }
