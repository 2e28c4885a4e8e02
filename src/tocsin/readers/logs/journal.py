"""systemd's journal, as `journalctl -o json` writes it: https://systemd.io/JOURNAL_EXPORT_FORMATS"""

import json
from collections.abc import Iterable, Iterator

import polars as pl

from tocsin.readers.logs import auth
from tocsin.readers.logs.text_lines import tidy
from tocsin.readers.tables.content import join_lines
from tocsin.readers.tables.table import Pass
from tocsin.readers.tables.times import TimeParser
from tocsin.records.series import any_match

MALFORMED = "lines that are not journal entries"

_TIME = "__REALTIME_TIMESTAMP"
_KEYS = (_TIME, "_HOSTNAME", "SYSLOG_IDENTIFIER", "_COMM", "_PID", "SYSLOG_PID", "MESSAGE")

# An entry is flat, so one pattern can vouch for a line, and a bad line cannot fail its whole block.
_HEX = "[0-9a-fA-F]"
_CODE = (
    rf"\\u(?:[0-9a-ce-fA-CE-F]{_HEX}|[dD][0-7]|[dD][89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]){_HEX}{{2}}"
)
_STRING = rf'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|{_CODE})*"'
_BYTE = "(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"


def _listing(item: str) -> str:
    return f" *(?:{item}(?: *, *{item})* *)?"


_VALUE = rf"(?:{_STRING}|null|0|[1-9][0-9]{{0,17}}|\[{_listing(_BYTE)}\])"
_MEMBER = rf"{_STRING} *: *(?:{_VALUE}|\[{_listing(_VALUE)}\])"
_ENTRY = rf"^\{{{_listing(_MEMBER)}\}}$"


def recognise(lines: pl.Series) -> bool:
    if not any_match(lines, _TIME):
        return False
    timed = lines.filter(lines.str.contains(f'"{_TIME}"', literal=True))
    return len(timed) > 0 and timed.str.contains(_ENTRY).sum() * 2 >= len(lines)


def read(lines: Iterable[pl.DataFrame], this: Pass) -> Iterator[pl.DataFrame]:
    return auth.read_messages(_entries(lines, this), this.carry)


def _entries(lines: Iterable[pl.DataFrame], this: Pass) -> Iterator[pl.DataFrame]:
    for part in lines:
        rows = this.keep(part, part["text"].str.contains(_ENTRY), MALFORMED)
        if not rows.height:
            continue
        entries = pl.read_ndjson(join_lines(rows["text"]), schema=dict.fromkeys(_KEYS, pl.String))
        entries = pl.DataFrame([_as_text(column, rows["text"]) for column in entries])
        message = tidy(entries["MESSAGE"].fill_null("")).str.strip_chars_start()
        yield entries.select(
            line=rows["line"],
            time=TimeParser()(entries[_TIME].cast(pl.Int64, strict=False) / 1e6),
            host="_HOSTNAME",
            program=pl.coalesce("SYSLOG_IDENTIFIER", "_COMM"),
            pid=pl.coalesce("_PID", "SYSLOG_PID"),
            message=message,
            # As rsyslog writes it, so that a line break in a user name cannot end a message.
            text=message.str.replace_all("\n", "#012", literal=True),
            repeats=pl.lit(1, pl.Int32),
            fields=rows["text"],
        )


def _as_text(values: pl.Series, lines: pl.Series) -> pl.Series:
    """A value that is not printable is a list of bytes. One that was set twice is a list too."""
    if not values.str.starts_with("[").any():
        return values
    places = (
        lines.str.contains(rf'[{{,] *"{values.name}" *: *\[') & values.is_not_null()
    ).arg_true()
    lists = values[places]
    texts = {written: _decoded(written) for written in lists.unique()}
    return values.scatter(places, lists.replace_strict(texts, return_dtype=pl.String))


def _decoded(written: str) -> str | None:
    try:
        value = json.loads(written)
        while value and isinstance(value, list) and not isinstance(value[0], int):
            value = value[0]
        return bytes(value).decode(errors="replace") if isinstance(value, list) else str(value)
    except (ValueError, TypeError):
        return None
