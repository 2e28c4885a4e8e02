"""Tables in no known layout. Every column is kept, and those that identify a flow are found."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import polars as pl

from tocsin.readers.layouts.fields import Names
from tocsin.readers.layouts.known import free_name, provenance, time_parser
from tocsin.readers.layouts.survey import DIRTY_SHARE, Tally, survey
from tocsin.readers.layouts.transport import to_protocol
from tocsin.readers.tables import values
from tocsin.readers.tables.table import Pass, Table
from tocsin.readers.tables.times import EARLIEST_LIKELY_EPOCH, TimeParser, refuse_day_numbers
from tocsin.records.batch import PROVENANCE, Batch, Layout
from tocsin.records.columns import CLASH_PREFIX, column_key
from tocsin.records.errors import InputError
from tocsin.records.flows import IDENTITY, IP_BYTES, SCHEMA
from tocsin.records.reading import ReadOptions, SourceReport, payload_column

NAME = "plain table of flows"

_TIME = "time|timestamp|ts"
# These must also look like times, since they could as well be offsets or counts.
_MAYBE_TIME = (
    "datetime|start_time|time_start|stime|start|first_seen|date_first_seen|flow_start|event_time"
    "|flow_start_milliseconds|bidirectional_first_seen_ms|frame.time_epoch|date"
)
_ADDRESSES = {
    "src_ip": "src_ip|source_ip|src_addr|saddr|source_address|src_ip_addr|source_ip_address"
    "|ip_src|ipv4_src_addr|id.orig_h|client_ip",
    "dst_ip": "dst_ip|dest_ip|destination_ip|dst_addr|daddr|destination_address|dst_ip_addr"
    "|destination_ip_address|ip_dst|ipv4_dst_addr|id.resp_h|server_ip",
}
_MAYBE_ADDRESSES = {"src_ip": "src|source|sa|sip", "dst_ip": "dst|dest|destination|da|dip"}
_PORTS = {
    "src_port": "src_port|source_port|sport|src_pt|l4_src_port|id.orig_p|client_port",
    "dst_port": "dst_port|dest_port|destination_port|dport|dsport|dst_pt|l4_dst_port|id.resp_p"
    "|server_port",
}
_PROTOCOL = "protocol|proto|ip_proto|ip_protocol"
_VOLUMES = {
    "duration": "duration|dur|duration_seconds|duration_s",
    "src_packets": "src_packets|src_pkts|spkts|source_packets|orig_pkts|packets_sent|sent_packets",
    "dst_packets": "dst_packets|dst_pkts|dpkts|destination_packets|resp_pkts|packets_received"
    "|received_packets",
    "src_bytes": "src_bytes|sbytes|source_bytes|orig_ip_bytes|bytes_sent|sent_bytes",
    "dst_bytes": "dst_bytes|dbytes|destination_bytes|resp_ip_bytes|bytes_received|received_bytes",
}

# These two are matched against `column_key`.
_ID = re.compile(
    r"unnamed\d*|(row|flow|record|session|conn|connection|community)?id|u?uid|index|idx|row"
    r"|rownum(ber)?|no|pkseqid|source|record|(byte|service)convention|unrecordedfields|payload"
)
_LABEL = re.compile(
    r".*labels?|label.*|class(es|name)?|target|y|(sub)?category|groundtruth|truth|difficulty"
    r"|(is)?(attack|malicious|anomaly|threat|malware)(cat|category|type|name|class|id)?"
)
_TIME_WORD = re.compile(r"time|date|stamp|seen|start|end|first|last|epoch|^ts$")


@dataclass(frozen=True)
class _Column:
    """How an input column becomes one of a batch."""

    origin: str
    parse: Callable[[pl.Series], pl.Series]
    is_number: bool = False
    is_passenger: bool = False


def read_plain(table: Table, report: SourceReport, options: ReadOptions) -> Iterator[Batch]:
    tallies = survey(table, Names(table.sample.columns).find(_PROTOCOL))
    if table.sample.is_empty():
        this = Pass(report.skipped, is_last=True)
        for _ in table.chunks(this):  # to count the rows that could not be read
            pass
        return
    plan = _Plan(table, tallies, options)
    if (kind := options.kind or plan.kind()) != "flows":
        raise InputError(
            f"it is a table of {kind}, and only flows can be scanned so far; "
            "if its rows are flows, say so with --kind flows"
        )
    passengers = frozenset(name for name, column in plan.columns.items() if column.is_passenger)
    counted = {
        name: "bytes as its own table counts them" for name in IP_BYTES if name in plan.mapped
    }
    layout = Layout(NAME, kind, counted, passengers, is_plain=True)

    this = Pass(report.skipped, is_last=True, number_types=plan.number_types())
    for chunk in table.chunks(this):
        if chunk.rows.is_empty():
            continue
        columns = provenance(report, chunk.positions)
        absent = pl.Series(dtype=pl.String).clear(chunk.rows.height)
        for name, column in plan.columns.items():
            cells = chunk.rows.get_column(column.origin, default=absent)
            if column.origin == plan.clock:
                cells = plan.dated(chunk.rows)
            columns[name] = parsed = column.parse(cells)
            this.skip(values.unreadable(cells, parsed), f"unreadable values of {column.origin}")
        yield Batch(layout, pl.DataFrame(columns))


def field_named(name: str) -> str | None:
    """The flow field that a column of this name is read as."""
    spellings = {"time": f"{_TIME}|{_MAYBE_TIME}", "protocol": _PROTOCOL}
    spellings |= _ADDRESSES | _PORTS | _VOLUMES
    return next((field for field, names in spellings.items() if Names([name]).has(names)), None)


def first_times(table: Table, options: ReadOptions) -> pl.Series:
    """The times of the first rows, if there are any, without a survey."""
    found = _find_time(table, options)
    return found[1](table.sample[found[0]]) if found else pl.Series()


def _mostly(is_so: pl.Series, cells: pl.Series) -> bool:
    filled = int(values.is_filled(cells).sum())
    return filled > 0 and is_so.sum() >= filled * (1 - DIRTY_SHARE)


def _are_dates(cells: pl.Series, *, numbers_too: bool) -> bool:
    numbers = values.to_number(cells)
    if _mostly(numbers.is_not_null(), cells):
        return (
            numbers_too and _mostly(numbers >= EARLIEST_LIKELY_EPOCH, cells) and _are_times(cells)
        )
    return _are_times(cells)


def _are_times(cells: pl.Series) -> bool:
    either_order = (TimeParser(day_first=order)(cells.head(100)) for order in (True, False))
    return any(_mostly(times.is_not_null(), cells.head(100)) for times in either_order)


def _find_time(table: Table, options: ReadOptions) -> tuple[str, TimeParser] | None:
    names = Names(table.sample.columns)
    for spelling in f"{_TIME}|{_MAYBE_TIME}".split("|"):
        if name := names.find(spelling):
            cells = table.sample[name]
            is_number = _mostly(
                values.to_number(cells, decimal_comma=table.decimal_comma).is_not_null(), cells
            )
            if (is_number and spelling in _TIME.split("|")) or _are_dates(cells, numbers_too=True):
                if spelling != "time":
                    refuse_day_numbers(cells)
                return name, time_parser(table, spelling, options)
    return None


class _Plan:
    """The columns of a plain table's batches, in order."""

    def __init__(self, table: Table, tallies: dict[str, Tally], options: ReadOptions) -> None:
        self._table, self._tallies = table, tallies
        self._names = Names(table.sample.columns)
        self._to_number = partial(values.to_number, decimal_comma=table.decimal_comma)
        self.mapped: dict[str, _Column] = {}
        self.clock = self._date = ""
        # Hex can look like a number, so this column is left as it is.
        self._payload = payload_column(tallies) if options.payload else None
        self._map_time(options)
        self._map_endpoints()
        self._has_addresses = _ADDRESSES.keys() <= self.mapped.keys()
        self._map_protocol()
        if self._has_addresses:
            self._map_volumes()
        self.columns = {name: self.mapped[name] for name in SCHEMA if name in self.mapped}
        used = {column.origin for column in self.mapped.values()}
        for origin in tallies:
            if origin == self._payload:
                self.columns[origin] = _Column(origin, pl.Series.clone, is_passenger=True)
            elif origin not in used:
                self._keep(origin)

    def kind(self) -> str:
        if self._payload or (self._has_addresses and _PORTS.keys() & self.mapped.keys()):
            return "flows"
        votes = [
            column.is_number
            for name, column in self.columns.items()
            if not column.is_passenger and name not in ("time", *_ADDRESSES)
            if self._tallies[column.origin].filled
        ]
        return "flows" if sum(votes) * 2 > len(votes) else "events"

    def number_types(self) -> dict[str, pl.DataType]:
        tallies = ((name, t) for name, t in self._tallies.items() if name != self._payload)
        return {name: t.dtype() for name, t in tallies if 0 < t.filled == t.numbers}

    def dated(self, rows: pl.DataFrame) -> pl.Series:
        return rows[self._date].cast(pl.String) + " " + rows[self.clock]

    def _map_time(self, options: ReadOptions) -> None:
        if found := _find_time(self._table, options):
            name, parser = found
            clock = self._names.find("time")
            if clock and name == self._names.find("date"):
                cells = self._table.sample[clock].cast(pl.String)
                if _mostly(cells.str.contains(r"^\d\d?:\d\d"), cells):
                    self._date, self.clock, name = name, clock, clock
            self.mapped["time"] = _Column(name, parser)

    def _map_endpoints(self) -> None:
        sample = self._table.sample
        for field, spellings in _ADDRESSES.items():
            named, maybe = self._names.find(spellings), self._names.find(_MAYBE_ADDRESSES[field])
            if named and self._tallies[named].dtype() == pl.String:
                self.mapped[field] = _Column(named, values.to_address)
            elif maybe and _mostly(values.is_address(sample[maybe]), sample[maybe]):
                self.mapped[field] = _Column(maybe, values.to_address)
        to_port = partial(values.to_port, decimal_comma=self._table.decimal_comma)
        for field, spellings in _PORTS.items():
            if (name := self._names.find(spellings)) and self._fit(name, to_port):
                self.mapped[field] = _Column(name, to_port, is_number=True)

    def _map_protocol(self) -> None:
        """Without addresses, names of protocols are categories like any others."""
        name = self._names.find(_PROTOCOL)
        if name and (tally := self._tallies[name]).is_protocol:
            is_ours = column_key(name) == "protocol" and tally.numbers == tally.filled
            if self._has_addresses or is_ours:
                self.mapped["protocol"] = _Column(name, to_protocol, is_number=True)

    def _map_volumes(self) -> None:
        def to_count(cells: pl.Series) -> pl.Series:
            return values.to_count(self._to_number(cells))

        for field, spellings in _VOLUMES.items():
            parse = self._parser(pl.Float64()) if field == "duration" else to_count
            if (name := self._names.find(spellings)) and self._fit(name, parse):
                self.mapped[field] = _Column(name, parse, is_number=True)

    def _fit(self, name: str, parse: Callable[[pl.Series], pl.Series]) -> bool:
        """Scaled or coded numbers are lost if parsed as ports or counts; a dirty cell is not."""
        cells = self._table.sample[name]
        parsed = parse(cells)
        loses_numbers = (self._to_number(cells).is_not_null() & parsed.is_null()).any()
        return not loses_numbers and values.unreadable(cells, parsed) <= cells.count() * DIRTY_SHARE

    def _keep(self, origin: str) -> None:
        is_passenger = self._is_passenger(origin)
        dtype = self._tallies[origin].dtype(0 if is_passenger else DIRTY_SHARE)
        name = origin
        is_misleading = self._has_addresses and origin in SCHEMA and SCHEMA[origin] != dtype
        if origin in PROVENANCE or origin in IDENTITY or origin in self.columns or is_misleading:
            name = free_name(CLASH_PREFIX + origin, self.columns, self._tallies)
        is_time = origin in self._table.sample and self._table.sample[origin].dtype.is_temporal()
        parse = pl.Series.clone if is_time else self._parser(dtype)
        self.columns[name] = _Column(origin, parse, dtype != pl.String, is_passenger)

    def _is_passenger(self, name: str) -> bool:
        key = column_key(name.removeprefix(CLASH_PREFIX))
        is_index = name == "column_1" and self._table.has_header
        is_address = Names([key]).has("|".join(_ADDRESSES.values()))
        if is_index or is_address or _ID.fullmatch(key) or _LABEL.fullmatch(key):
            return True
        if name not in self._table.sample:
            return False
        cells = self._table.sample[name]
        if self._tallies[name].dtype() != pl.String:
            is_timelike = bool(_TIME_WORD.search(key))
            return is_timelike and _are_dates(cells, numbers_too=True)
        is_time = Names([key]).has(_TIME) or _are_dates(cells, numbers_too=False)
        return is_time or _mostly(values.is_address(cells), cells)

    def _parser(self, dtype: pl.DataType) -> Callable[[pl.Series], pl.Series]:
        if dtype == pl.Boolean:
            return values.to_boolean
        if dtype == pl.String:
            return lambda cells: cells.cast(pl.String)
        return lambda cells: self._to_number(cells).cast(dtype, strict=False)
