"""Takes from messages the passages that a model reads."""

import polars as pl

from tocsin.features.mail import fields
from tocsin.features.mail.fields import FIELDS, HEADER_FIELDS, Field
from tocsin.features.mail.tricks import Piece, links_and_tricks
from tocsin.records import mail
from tocsin.records.batch import column_or_null

# A long text is also sampled in its middle and at its end, where filler cannot push words out.
_LONG_TEXT_BYTES = 3000
_SAMPLE_CHARACTERS = 600
_ALPHABET_CHARACTERS = 200
_MARKUP_CHARACTERS = 4096
_HEADER_CHARACTERS = 400
_PARTS = 16

_RECEIVER = r"(?i-u:[ )](?:by|with|for) |;).*"
# A tag that says nothing but a verdict. Any other could hide words, and goes in training alone.
_VERDICT = (
    r"(?i)(?:[\[{(<*]+|^)(?:(?:possible|probable|suspected|likely) )?"
    r"(?:spam|junk|phish(?:ing)?|virus)[ ?]*(?:\(?[0-9.]{1,5}\)?)?[\]})>*:]+"
)
_ADDRESS = r"[^\s<>,;\"]*@[^\s<>,;\"]*"


def passages(messages: pl.DataFrame) -> pl.DataFrame:
    """`row`, `field` (a place in `FIELDS`) and `text`, message by message."""
    columns = (column_or_null(messages, *column) for column in mail.SCHEMA.items())
    table = messages.select(columns).with_row_index("row")
    whole = table.lazy()
    pieces = [
        (whole, fields.OWN, pl.col("recipient").str.replace(r"\.[^.@]*$", "")),
        *links_and_tricks(table),
        (whole, fields.SUBJECT, pl.col("subject").str.replace(_VERDICT, " ")),
        (whole, fields.SENDER, pl.col("sender")),
        (whole, fields.SENDER_FORM, pl.col("sender")),
        (whole, fields.SENDER_NAME, pl.col("sender_name")),
        *_body(whole),
    ]
    found = [*(_of(*piece) for piece in pieces), *_headers(table)]
    joined = pl.concat(found, parallel=False).filter(pl.col("text") != "")
    return joined.sort("row", maintain_order=True).collect(engine="in-memory")


def _of(table: pl.LazyFrame, field: Field, text: pl.Expr) -> pl.LazyFrame:
    return table.select("row", field=pl.lit(FIELDS.index(field), pl.UInt8), text=text)


def _body(whole: pl.LazyFrame) -> list[Piece]:
    text, part = pl.col("text"), pl.col("parts").struct
    long = whole.filter(text.str.len_bytes() > _LONG_TEXT_BYTES)
    parts = whole.select("row", pl.col("parts").list.head(_PARTS)).explode("parts")
    ending = part["name"].str.extract(r"\.[A-Za-z0-9]{1,5}$", 0).str.to_lowercase()
    described = [part["type"], part["charset"], part["encoding"], ending]
    return [
        (whole, fields.TEXT, text),
        (long, fields.TEXT_SAMPLE, text.str.slice(text.str.len_chars() // 2, _SAMPLE_CHARACTERS)),
        (long, fields.TEXT_SAMPLE, text.str.tail(_SAMPLE_CHARACTERS)),
        (whole, fields.ALPHABET, text.str.head(_ALPHABET_CHARACTERS)),
        (parts, fields.PART, pl.concat_str(described, separator=" ", ignore_nulls=True)),
        (whole, fields.MARKUP, pl.col("markup").str.head(_MARKUP_CHARACTERS)),
    ]


def _headers(table: pl.DataFrame) -> list[pl.LazyFrame]:
    row, name, value = pl.col("row"), pl.col("name"), pl.col("value")
    line = pl.col("line")
    lines = table.select("row", line=pl.col("headers").str.split("\n")).explode("line")
    # Of the relays' notes only the earliest, and of that only who handed the message over. The
    # others tell which mailbox it went to.
    origin = line.str.replace_all(r"\s{2,}|\t", " ").str.replace(_RECEIVER, "")
    origins = (
        lines.filter(line.str.contains(r"^received: (?i-u:from\s)"))
        .filter(row.ne_missing(row.shift(-1)))
        .select("row", value=origin.str.slice(len("received: from "), _HEADER_CHARACTERS))
        .lazy()
    )
    places = pl.DataFrame(
        [(header, FIELDS.index(f)) for header, those in HEADER_FIELDS.items() for f in those],
        {"name": pl.String, "field": pl.UInt8},
        orient="row",
    )
    allowed = (
        lines.filter(line.str.contains(f"^(?:{'|'.join(HEADER_FIELDS)}): "))
        .select("row", line.str.splitn(": ", 2).struct.rename_fields(["name", "value"]))
        .unnest("line")
        .join(places, "name", maintain_order="left_right")
        .with_columns(value.str.head(_HEADER_CHARACTERS))
        .lazy()
    )
    names_recipients = name.is_in(["to", "cc"])
    return [
        allowed.filter(~names_recipients).select("row", "field", text=value),
        allowed.filter(names_recipients).select(
            "row", "field", text=value.str.replace_all(_ADDRESS, "address")
        ),
        _of(origins, fields.HOP, value),
        _of(origins, fields.HOP_FORM, value),
    ]
