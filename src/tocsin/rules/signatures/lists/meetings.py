"""Where each kind of record is held against the lists, and what a hit there means."""

from collections.abc import Iterable
from urllib.parse import unquote

import polars as pl

from tocsin.records import events, flows, sightings
from tocsin.records.batch import TIME, Batch, column_or_null
from tocsin.records.evidence import NO_SENDER
from tocsin.rules.logs.columns import column, position, repeats
from tocsin.rules.signatures.lists import values
from tocsin.rules.signatures.lists.deeds import BY_ENTRY, MEANINGS, Deed
from tocsin.rules.signatures.lists.index import Index
from tocsin.rules.signatures.lists.seeking import in_text, in_values
from tocsin.rules.signatures.tally import HIT

_LOOKUPS, _LOOKUP_PORTS = ("dns", "mdns", "llmnr"), (53, 5353, 5355)
_ICMP_ERRORS, _FIRST_ICMP6_MESSAGE = (3, 4, 5, 11, 12), 128
_RELAYS = r"(?m)^(?:received|x-originating-ip|x-sender-ip): .*"
_OTHER_SENDERS = r"(?m)^(?:return-path|sender): .*"
_STEPS = {int(deed): meaning.steps for deed, meaning in MEANINGS.items()}
_ACTOR_IS_LISTED = [int(deed) for deed, meaning in MEANINGS.items() if meaning.is_by_the_listed]

# What some rows met, and the deed that this is, as an expression over those rows.
_Meeting = tuple[pl.DataFrame, pl.Expr | Deed]


def of_addresses(index: Index, table: pl.DataFrame) -> pl.DataFrame:
    """Hits of flows by their two ends."""
    if not index.has(values.ADDRESS, values.NETWORK):
        return pl.DataFrame(schema=HIT)
    came = _by_answer(table, Deed.WAS_ANSWERED, Deed.CAME, int(Deed.KNOCKED))
    # An ICMP error only answers what came the other way.
    protocol, icmp_type = (column_or_null(table, n, pl.Int32()) for n in ("protocol", "icmp_type"))
    is_error = ((protocol == flows.ICMP) & icmp_type.is_in(_ICMP_ERRORS)) | (
        (protocol == flows.ICMP6) & (icmp_type < _FIRST_ICMP6_MESSAGE)
    )
    went = pl.when(~is_error.fill_null(False)).then(_went(table))
    meetings = [
        (in_values(index, table[name]), deed)
        for name, deed in (("dst_ip", went), ("src_ip", came))
        if table.schema.get(name) == pl.String
    ]
    return _hits(index, table, meetings, _about_flows(table))


def of_names(index: Index, table: pl.DataFrame) -> pl.DataFrame:
    """Hits of flows, or of a sensor's sightings, by the names, URLs and files seen in them."""
    service, port = _text(table, "service"), column_or_null(table, "dst_port", pl.Int32())
    is_lookup = service.is_in(_LOOKUPS) | port.is_in(_LOOKUP_PORTS)
    went = _went(table)
    asked = pl.when(is_lookup).then(int(Deed.LOOKED_UP)).otherwise(went)
    meetings: list[_Meeting] = []
    is_sighted = table.schema == sightings.SCHEMA
    if index.has(values.DOMAIN) and table.schema.get("server_name") == pl.String:
        # A host that is given as an address is met as the flow's end.
        names = table["server_name"].str.replace(r"^[0-9.:]+$", "")
        meetings.append((in_values(index, names), asked))
    if is_sighted and index.has(values.URL):
        meetings.append((in_values(index, table["url"]), went))
    if is_sighted and index.has(*values.HASHES):
        meetings.append((in_text(index, table["hashes"]), Deed.MOVED_A_FILE))
    return _hits(index, table, meetings, _about_flows(table))


def of_events(index: Index, batch: Batch) -> pl.DataFrame:
    table, outcome = batch.table, column(batch.table, "outcome")
    # Any stranger may fetch a web page.
    is_entry = (outcome == "success") & (batch.layout.name != events.ACCESS_LOG)
    came = (
        pl.when(is_entry)
        .then(int(Deed.GOT_IN))
        .when(outcome == "failure")
        .then(int(Deed.FAILED))
        .otherwise(int(Deed.APPEARED))
    )
    origins = table.select(column(table, "origin").alias("origin"), "record")["origin"]
    meetings: list[_Meeting] = [(in_values(index, origins), came)]
    is_hash = ~pl.col("met").str.contains("[.:]")
    named = pl.when(is_hash).then(int(Deed.HAD_A_FILE)).otherwise(int(Deed.NAMED))
    for cells in table.select(pl.col(pl.String).exclude("source")):
        meetings.append((in_text(index, cells, is_json=cells.name == "fields"), named))
    user, host, time = column(table, "user"), column(table, "host"), column(table, "time")
    is_by_the_listed = pl.col("deed").is_in(_ACTOR_IS_LISTED)
    actor = pl.coalesce(user, column(table, "entity"), host)
    about = {
        "actor": pl.when(is_by_the_listed).then("met").otherwise(actor),
        "peer": host,
        "port": pl.lit(None),
        "start": time,
        "end": time,
        "records": repeats(table),
        "detail": pl.when(is_by_the_listed).then(user).otherwise("met"),
        "line": position(table)[-1],
    }
    return _hits(index, table, meetings, about)


def of_mail(index: Index, table: pl.DataFrame) -> pl.DataFrame:
    def headers(pattern: str) -> pl.Series:
        return table["headers"].str.extract_all(pattern).list.join(" ")

    # The recipient's own address is in a Received header too.
    relays = headers(_RELAYS).str.replace_all(r"\sfor\s+\S+", "")
    targets = table["links"].list.eval(pl.element().struct.field("target")).list.join(" ")
    # A browser decodes a host's name too.
    encoded = targets.filter(targets.str.contains(r"://[^/\s]*%")).unique()
    targets = targets.replace({text: f"{text} {unquote(text)}" for text in encoded})
    meetings: list[_Meeting] = [
        (in_values(index, table["sender"]), Deed.WROTE),
        (in_text(index, table["reply_to"]), Deed.WROTE),
        (in_text(index, headers(_OTHER_SENDERS)), Deed.WROTE),
        (in_text(index, targets), Deed.LINKED),
        (in_text(index, relays), Deed.WAS_RELAYED),
    ]
    about = {
        "actor": pl.col("sender").fill_null(NO_SENDER),
        "peer": pl.col("recipient"),
        "port": pl.lit(None),
        "start": pl.col("time"),
        "end": pl.col("time"),
        "records": pl.lit(1),
        "detail": pl.col("met"),
        "line": pl.lit(None),
    }
    return _hits(index, table, meetings, about)


def _about_flows(table: pl.DataFrame) -> dict[str, pl.Expr]:
    time = column_or_null(table, "time", TIME)
    return {
        "actor": _text(table, "src_ip"),
        "peer": _text(table, "dst_ip"),
        "port": column_or_null(table, "dst_port", pl.Int32()),
        "start": time,
        "end": column_or_null(table, "seen", TIME).fill_null(time),
        "records": pl.lit(1),
        "detail": pl.col("met"),
        "line": column_or_null(table, "line", pl.Int64()),
    }


def _went(table: pl.DataFrame) -> pl.Expr:
    """Only TCP needs an answer before it can deliver anything."""
    is_tcp = column_or_null(table, "protocol", pl.Int32()) == flows.TCP
    unanswered = pl.when(is_tcp).then(int(Deed.TRIED)).otherwise(int(Deed.WENT_UNANSWERED))
    return _by_answer(table, Deed.REACHED, Deed.SENT_TO, unanswered)


def _by_answer(
    table: pl.DataFrame, answered: Deed, unknown: Deed, unanswered: pl.Expr | int
) -> pl.Expr:
    outcome = column_or_null(table, "outcome", flows.OUTCOME)
    is_answered = (outcome == "answered").fill_null(
        column_or_null(table, "dst_packets", pl.Int64()) > 0
    )
    return (
        pl.when(is_answered)
        .then(int(answered))
        .when(~is_answered)
        .then(unanswered)
        .otherwise(int(unknown))
    )


def _text(table: pl.DataFrame, name: str) -> pl.Expr:
    return column_or_null(table, name, pl.String())


def _hits(
    index: Index, table: pl.DataFrame, meetings: Iterable[_Meeting], about: dict[str, pl.Expr]
) -> pl.DataFrame:
    """A record meets an entry once, in the first of the ways that it does."""
    parts = [
        table[found["row"]]
        .with_columns(found)
        .with_columns(deed=(pl.lit(int(deed)) if isinstance(deed, Deed) else deed).cast(pl.Int8))
        for found, deed in meetings
        if len(found)
    ]
    if not parts:
        return pl.DataFrame(schema=HIT)
    rows = pl.concat(parts).drop_nulls("deed").unique(["row", "entry"], keep="first")
    rows = rows.sort("row", "entry")
    steps = pl.col("deed").replace_strict(_STEPS, return_dtype=pl.Int8)
    severity = (pl.col("severity") - steps).clip(lower_bound=1)
    hits = rows.select("source", "record", "deed", "row", "entry", **about)
    entries = index.entries(rows["entry"]).select("subject", "list", "severity")
    hits = hits.hstack(entries).with_columns(severity)
    # A record that meets several entries of one finding is counted once.
    is_first = pl.struct("row", "deed", "severity", "list").is_first_distinct()
    return hits.with_columns(pl.col("records") * (is_first | pl.col("deed").is_in(BY_ENTRY)))
