"""The CERT insider threat data sets' logon, device, file, http and email tables."""

import polars as pl

from tocsin.readers.layouts.fields import Names
from tocsin.readers.logs.outcomes import logon_if, outcome
from tocsin.readers.logs.tabular import EventTable
from tocsin.readers.tables.table import Table
from tocsin.readers.tables.times import TimeParser
from tocsin.records.reading import ReadOptions

_ALWAYS = ("id", "date", "user", "pc")
_DETAILS = (
    *("activity", "file_tree", "filename", "to_removable_media", "from_removable_media", "url"),
    *("to", "cc", "bcc", "from", "size", "attachments"),
)
# Made-up words, and most of the data's bulk.
_LEFT_OUT = "content"
_DEVICE = ["connect", "disconnect", "insert", "remove"]


def is_companion(table: Table) -> bool:
    """The lists of staff and of decoy files that come with the logs."""
    names = Names(table.sample.columns)
    return not names.has("date") and (
        names.has("employee_name", "user_id", "supervisor|O") or names.has("decoy_filename", "pc")
    )


class CertInsider(EventTable):
    name = "CERT insider log"

    def fits(self, table: Table) -> bool:
        return Names(table.sample.columns).has(*_ALWAYS, "activity|filename|url|to")

    def times(self, table: Table, rows: pl.DataFrame, options: ReadOptions) -> pl.Series:
        dates = rows[Names(rows.columns).find("date") or ""]
        return TimeParser(options.timezone, bool(options.day_first))(dates)

    def passengers(self, rows: pl.DataFrame) -> list[str]:
        own = Names((*_ALWAYS, *_DETAILS, _LEFT_OUT))
        return [name for name in rows.columns if not own.has(name.replace("|", "_"))]

    def columns(self, rows: pl.DataFrame) -> pl.DataFrame:
        names = Names(rows.columns)
        found = {name: own for name in (*_ALWAYS, *_DETAILS) if (own := names.find(name))}
        rows = rows.select(**found).cast(pl.String)
        fields = rows.drop("date").to_struct().struct.json_encode()
        nothing = pl.lit(None, pl.String)
        rows = rows.with_columns(nothing.alias(name) for name in _DETAILS if name not in found)
        program, action, thing = _meaning(set(found))
        is_logon = pl.col("activity").str.to_lowercase() == "logon"
        return rows.select(
            "user",
            host="pc",
            program=program,
            action=pl.col("activity").fill_null(action),
            object=thing.str.to_lowercase(),
            channel=_channel(is_copy="filename" in found and "activity" not in found),
            outcome=outcome(is_logon, pl.lit(False)),
            category=logon_if(is_logon),
            message=pl.coalesce("url", "filename", "to", "file_tree"),
            fields=fields,
        )


def _meaning(names: set[str]) -> tuple[pl.Expr, pl.Expr, pl.Expr]:
    """The table's name, its action in releases that state none, and what is acted on.

    File names and pages hardly repeat, so the object is their type or their site.
    """
    if "url" in names:
        site = pl.col("url").str.extract(r"^(?:\w+://)?([^/\s]+)")
        return pl.lit("http"), pl.lit("WWW Visit"), site
    if "filename" in names:
        return pl.lit("file"), pl.lit("File Copy"), pl.col("filename").str.extract(r"(\.\w+)$")
    if "to" in names:
        everyone = pl.concat_str("to", "cc", "bcc", separator=";", ignore_nulls=True)
        domains = everyone.str.to_lowercase().str.extract_all(r"@[^;\s]+").list.unique()
        listed = domains.list.sort().list.join(" ").str.replace_all("@", "")
        return pl.lit("email"), pl.lit("Send"), listed.replace("", None)
    is_device = pl.col("activity").str.to_lowercase().is_in(_DEVICE)
    program = pl.when(is_device).then(pl.lit("device")).otherwise(pl.lit("logon"))
    return program, pl.lit(None, pl.String), pl.lit(None, pl.String)


def _channel(*, is_copy: bool) -> pl.Expr:
    def is_set(name: str) -> pl.Expr:
        return pl.col(name).str.to_lowercase() == "true"

    return (
        pl.when(is_set("to_removable_media") | is_copy)
        .then(pl.lit("to removable media"))
        .when(is_set("from_removable_media"))
        .then(pl.lit("from removable media"))
        .when(pl.col("attachments") != "0")
        .then(pl.lit("with attachments"))
    )
