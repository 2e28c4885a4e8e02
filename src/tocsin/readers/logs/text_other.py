"""Any other text: a record is a line's time, if it has one, and its template."""

from collections import Counter
from collections.abc import Iterable, Iterator

import polars as pl

from tocsin.readers.logs.templates import per_distinct, templates_of, without_ids
from tocsin.readers.logs.text_lines import joined
from tocsin.readers.logs.text_times import CLOCK, EPOCH, OFFSET, WEEKDAY, Clock
from tocsin.readers.logs.text_years import MONTH
from tocsin.readers.tables.table import Pass
from tocsin.readers.tables.values import only

_DAY, _YEAR = "[0-9]{1,2}", "(?:19|20)[0-9]{2}"
_ZONE = rf"(?:Z| ?[-+][0-9]{{2}}:?[0-9]{{2}}| UTC| GMT|{OFFSET})?"
_DATES = (
    rf"{_YEAR}[-/.]{_DAY}[-/.]{_DAY}",
    rf"{_DAY}[-/.]{_DAY}[-/.]{_YEAR}",
    rf"(?:{WEEKDAY}, )?{_DAY}[-/ ]{MONTH}[-/ ]{_YEAR}",
    rf"{MONTH} +{_DAY},? {_YEAR}",
)
_TIME = (
    rf"(?:{'|'.join(_DATES)})(?:[T:_-]|,? +){CLOCK}(?: [AP]M)?{_ZONE}"
    rf"|{WEEKDAY} {MONTH} +{_DAY} {CLOCK} {_YEAR}|{MONTH} +{_DAY} {CLOCK}|{EPOCH}"
)
# A level or a label can come first, as can the name of a field: `msg=audit(`, `time="`.
_BEFORE = r'^(?:[^ \t]{1,24} +){0,2}?(?:[A-Za-z_@=]{1,16}[=(]"?|\{"[a-z@_]+": ?"?|[\[(#])?'
_TIMED = rf"{_BEFORE}(?:{_TIME})(?-u:\b)"
# Apache's error log names the client before any text of the client's. nginx does so amid some.
_NGINX_CLIENT = ", client: ([0-9a-f:.]+), server: "
_APACHE_CLIENT = r"^(?:\[[^\]]*\] )*\[(?:client|remote) ([0-9.]+|[0-9a-fA-F:.]+?)(?::[0-9]{4,5})?\]"
_PATH = r"""(?:^|[ ="'])(~?/[^ \n"',;:)\]]+)"""


def is_timed(lines: pl.Series) -> bool:
    """Whether lines without a time continue a message, as those of a stack trace do."""
    return 0 < lines.str.contains(_TIMED).sum() * 3 >= (~lines.str.contains(r"^\s")).sum()


def stamps(text: pl.Series) -> pl.Series:
    return _split(text)["stamp"]


def read_untimed(lines: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    for part in lines:
        yield _described(part.select("line", message=pl.col("text").str.strip_chars()))


def read(
    lines: Iterable[pl.DataFrame], clock: Clock, this: Pass, remarks: Counter[str]
) -> Iterator[pl.DataFrame]:
    for part in joined((part.hstack(_split(part["text"])) for part in lines), this, remarks):
        yield _described(part.with_columns(clock(part["stamp"])).drop("stamp"))


def _split(text: pl.Series) -> pl.DataFrame:
    after = text.str.replace(_TIMED, "")
    header = text.str.head(text.str.len_chars() - after.str.len_chars())
    header = only(header, header != "")
    before = header.str.replace(f"(?:{_TIME})$", "")
    stamp = header.str.strip_prefix(before)
    before = before.str.replace(r"(^| )[\[(#]$", "${1}")
    return pl.DataFrame(
        {
            "is_start": header.is_not_null(),
            "stamp": stamp,
            "message": before + after.str.replace(r"^[\])]?[:,|]?[ \t]*", ""),
        }
    )


def _described(rows: pl.DataFrame) -> pl.DataFrame:
    message = rows["message"]
    path = message.str.extract_all(_PATH).list.first().str.strip_chars_start(" =\"'")
    is_unique = message.str.count_matches(", client: ", literal=True) == 1
    return rows.with_columns(
        *per_distinct(path.alias("object"), without_ids(pl.col("object"))),
        action=templates_of(message, may_be_commands=True),
        origin=message.str.extract(_APACHE_CLIENT).fill_null(
            only(message.str.extract(_NGINX_CLIENT), is_unique)
        ),
    )
