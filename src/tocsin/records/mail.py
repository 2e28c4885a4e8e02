"""The columns of mail. All text is decoded, and none comes from a mailbox's framing."""

import polars as pl

from tocsin.records.batch import TIME, Layout

KIND = "mail"
UNREAD = "unread"
LAYOUT = Layout("mail", KIND)

# `sender` and `recipient` are the first addresses of From and To, in lower case.
IDENTITY = pl.Schema(
    {
        "time": TIME,
        "sender": pl.String(),
        "recipient": pl.String(),
        "subject": pl.String(),
        "message_id": pl.String(),
    }
)

# `shown` is the text of an HTML link; null for an address in plain text, or a picture's source.
LINK = pl.Struct({"target": pl.String(), "shown": pl.String()})
# Each as the part declares it, in lower case but for the name.
PART = pl.Struct(
    {"type": pl.String(), "charset": pl.String(), "encoding": pl.String(), "name": pl.String()}
)

CONTENT = pl.Schema(
    {
        "sender_name": pl.String(),
        "reply_to": pl.String(),
        # Every header field in order, unfolded, as "name: value\n" with the name in lower case.
        "headers": pl.String(),
        # What a reader would see of the plain and HTML parts, and the HTML's tags without it.
        "text": pl.String(),
        "markup": pl.String(),
        "links": pl.List(LINK),
        "parts": pl.List(PART),
        # Null, or the limits that kept some of it from being read. A low score then means little.
        UNREAD: pl.String(),
    }
)

SCHEMA = pl.Schema({**IDENTITY, **CONTENT})
