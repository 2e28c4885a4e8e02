"""Scanned text stays text: in a terminal, and in a spreadsheet."""

import re

import polars as pl
import polars.selectors as cs

# OWASP's list of what starts a formula. A number or a lone dash cannot be one.
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_HARMLESS = r"^[+-]?(\d+(\.\d+)?)?$"
# Control and invisible formatting characters, but for tabs and line ends, which CSV quotes.
_CONTROL = r"[[\p{Cc}\p{Cf}]&&[^\t\n]]"
# Python calls these printable, but they show as nothing: Unicode's default-ignorable letters and
# marks, Braille without dots, and a musical note without a head.
_BLANK = re.compile(
    r"[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    r"\U0001d159\U000e0100-\U000e01ef]"
)


def for_terminal(text: str) -> str:
    """Spell out whatever could move the cursor, change a colour, reverse the line or hide."""
    if not text.isprintable():
        text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    return text if text.isascii() else _BLANK.sub(lambda blank: ascii(blank[0])[1:-1], text)


def for_spreadsheet(table: pl.DataFrame) -> pl.DataFrame:
    """Put an apostrophe before any cell or header that would be run as a formula."""
    headers = pl.DataFrame({"name": table.columns}).select(_defused(pl.col("name")))
    safe = table.with_columns(_defused(cs.string()))
    return safe.rename(dict(zip(table.columns, headers["name"], strict=True)))


def _defused(text: pl.Expr) -> pl.Expr:
    text = text.str.replace_all(_CONTROL, "\N{REPLACEMENT CHARACTER}")
    runs = text.str.contains(_FORMULA) & ~text.str.contains(_HARMLESS)
    return pl.when(runs).then("'" + text).otherwise(text).name.keep()
