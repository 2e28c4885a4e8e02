"""Other filters' verdicts, which a model must not learn from.

They are taken out for training alone. Anyone can forge them, and would hide text behind them.
"""

import re

import polars as pl

from tocsin.readers.mail.headers import parameters, read_header

_BY_SPAMASSASSIN = re.compile(r"from localhost by \S++\s++with SpamAssassin")
# Any filter may tag a subject, with any word. So every tag goes, a mailing list's too.
_TAG = (
    r"(?i)\[[^\]]{0,60}\]+:?|\{[^}]{0,60}\}+:?|[*+#=<]{2,}[^*+#=<>]{1,40}[*+#=>]{2,}:?"
    r"|^\s*[(<*]?(?:(?:possible|probable|suspected|likely) )?(?:spam|junk|phish(?:ing)?|virus)"
    r"[^a-z:)>*]{0,12}(?:[:)>*]+|- )"
)
_INLINE_REPORT = (
    r"(?m)^SPAM: -+ Start SpamAssassin results.*\n(?:SPAM:.*\n)*?"
    r"SPAM: -+ End of SpamAssassin results.*\n*"
)


def without_tags(messages: pl.DataFrame) -> pl.DataFrame:
    """Without tags in subjects, or SpamAssassin's report in texts."""
    subject = pl.col("subject").str.replace_all(_TAG, " ").str.strip_chars()
    return messages.with_columns(
        pl.col("text").str.replace_all(_INLINE_REPORT, ""),
        subject=pl.when(subject != "").then(subject).otherwise("subject"),
    )


def quarantined(raw: bytes) -> bytes | None:
    """The message within a SpamAssassin report. One that came by mail is no report of ours."""
    header = read_header(raw, 0, set())
    received = header.fields.get("received")
    if (received and not _BY_SPAMASSASSIN.match(received)) or b"x-spam-flag: " not in header.lines:
        return None
    boundary = parameters(header.fields.get("content-type", "")).get("boundary")
    if not boundary:
        return None
    for part in raw.split(b"\n--" + boundary.encode(), 3)[1:3]:
        inner = read_header(part, part.find(b"\n") + 1, set())
        if "x-spam-type=original" in inner.fields.get("content-type", ""):
            return part[inner.body_start :]
    return None
