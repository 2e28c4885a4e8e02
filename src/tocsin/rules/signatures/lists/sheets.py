"""Lists with columns: CSV and TSV exports, and Zeek's intelligence files."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

import polars as pl

from tocsin.records.columns import column_key
from tocsin.rules.signatures.lists import values
from tocsin.rules.signatures.lists.lines import COMMENT

_DELIMITERS = "\t,;|"
_ROWS_JUDGED, _ROWS_AT_ONCE = 200, 1 << 16
_is_comment = re.compile(COMMENT).match

# What a column holds, by its `column_key`.
_INDICATOR = r"(?:indicator|ioc|observable)s?(?:value)?|value"
_OF_ONE_SORT = (
    r"(?:dst|dest|destination|src|source|remote|c2)?ip(?:v?[46])?(?:address|addr)?(?:es|s)?"
    r"|address|cidr|network|netblock|subnet|(?:ip)?range|domains?(?:name)?|host(?:name)?|fqdn|urls?"
    r"|e?mail(?:address)?|sender|(?:file)?(?:md5|sha1|sha256)(?:hash|sum)?|(?:file)?hash(?:es)?"
)
_ROLES = {
    "first": r"(?:start|first|from)(?:ip|address)|(?:ip|range)(?:start|from)",
    "last": r"(?:end|last|to)(?:ip|address)|(?:ip|range)(?:end|to)",
    "type": r"(?:indicator|ioc|attribute)?type",
    "note": r"(?:meta)?desc(?:ription)?|comments?|notes?|reason|title|name|threat|signature"
    r"|malware(?:printable|family)?|family",
    "tags": r".*(?:mitre|att(?:a|and)?ck|technique|ttp).*|tags?",
    "grade": r"severity|(?:threat|risk)?level|risk|priority",
    "is_wanted": r"toids",
}
# These types look like a domain or a hash, and are neither.
_OTHER_TYPES = r"(?i)^(?:intel::)?(?:file_?(?:name|path)|link|user_?name|software|text|comment)$"
_PRIVATE = r"^(?:(?:10|172\.(?:1[6-9]|2[0-9]|3[01])|192\.168)\.[0-9.]+$|f[cd]\w\w:)"
_THE_VICTIM = "is the private end of a connection, so is likely the site's own host"


@dataclass
class Sheet:
    """`start` is the index of the first line after the header, and the rest are of columns."""

    delimiter: str
    start: int
    indicators: list[int]
    roles: dict[str, list[int]] = field(default_factory=dict)
    has_both_ends: bool = False


def find_sheet(lines: Sequence[str]) -> Sheet | None:
    """None if it is best read line by line."""
    head = lines[:_ROWS_JUDGED]
    rows = [line for line in head if not _is_comment(line)]
    shares = {one: sum(one in row for row in rows) / max(len(rows), 1) for one in _DELIMITERS}
    for place, line in enumerate(head):
        for delimiter in (one for one in _DELIMITERS if one in line):
            is_plausible = shares[delimiter] > 0.5 or not _is_comment(line)
            if is_plausible and (sheet := _under_header(line, delimiter, place + 1)):
                return sheet
        if not _is_comment(line) and _known(re.split(r"[\s,;|\"]+", line))["sort"].count():
            break
    usual = (one for one in _DELIMITERS if shares[one] > 0.8)
    return next(filter(None, (_by_content(head, delimiter) for delimiter in usual)), None)


def _under_header(line: str, delimiter: str, start: int) -> Sheet | None:
    """Feeds often write their header as a comment."""
    cells = re.sub(r"^#(?:fields\t)?", "", line).split(delimiter)
    keys = [column_key(cell) for cell in cells]

    def columns(pattern: str) -> list[int]:
        return [place for place, key in enumerate(keys) if re.fullmatch(pattern, key)]

    roles = {role: found for role, pattern in _ROLES.items() if (found := columns(pattern))}
    indicators = columns(_INDICATOR) or columns(_OF_ONE_SORT)
    if {"first", "last"} <= roles.keys():
        indicators = roles["first"]
    has_both_ends = bool(columns("(?:src|source)ip.*") and columns("(?:dst|dest|destination)ip.*"))
    sheet = Sheet(delimiter, start, indicators, roles, has_both_ends)
    return sheet if indicators and keys[1:] else None


def _by_content(lines: Sequence[str], delimiter: str) -> Sheet | None:
    """The first column of indicators and every one of hashes, where no header names them."""
    rows = [(line, row) for line, row in _rows(lines, delimiter, 0) if row]
    width = min(max((len(row) for _, row in rows), default=0), _ROWS_JUDGED)
    columns = [_known([row[n] if n < len(row) else "" for _, row in rows]) for n in range(width)]

    def mostly(test: pl.Expr) -> list[int]:
        counts = (len(column.filter(test)) for column in columns)
        return [n for n, count in enumerate(counts) if count and 2 * count >= len(rows) - 1]

    hashes = mostly(pl.col("sort").is_in(values.HASHES))
    is_file = values.is_file_name(pl.lit(bool(hashes)))
    names = mostly(is_file)
    place = next(iter(mostly(pl.col("sort").is_not_null() & ~is_file)), None)
    if hashes and place in names:
        place = hashes[0]
    if place is None:
        return None
    sorts = columns[place]["sort"]
    first = sorts.is_not_null().arg_max() or 0
    if place == first == 0 and not (sorts == values.URL).any():
        return None
    notes = [n for n in range(width) if (n > place or n in names) and n not in (place, *hashes)]
    indicators = sorted({place, *hashes})
    return Sheet(delimiter, rows[first][0] - 1, indicators, {"note": notes, "tags": notes})


def _known(cells: Sequence[str]) -> pl.DataFrame:
    texts = pl.Series("text", cells, pl.String).to_frame()
    return values.recognise(texts.select(_tidied(pl.col("text"))).to_series())


def _tidied(cell: pl.Expr) -> pl.Expr:
    cell = values.refanged(cell.str.strip_chars(" \t\xa0\"'"))
    # MISP joins a name to a hash, and a port or an address to a host, with a bar.
    return cell.str.replace(r"^.*\|([0-9A-Fa-f]{32,64})$|\|[0-9.]+$", "$1").str.replace(" - ", "-")


def _rows(lines: Sequence[str], delimiter: str, start: int) -> Iterator[tuple[int, list[str]]]:
    """Each row with its first line's number. A stray quote spoils no line but its own."""
    place = start
    while place < len(lines):
        line, place = lines[place], place + 1
        if _is_comment(line) and not line.startswith(delimiter):
            continue
        if '"' not in line:
            yield place, line.split(delimiter)
            continue
        following = (lines[n] + "\n" for n in range(place - 1, min(place + 100, len(lines))))
        reader = csv.reader(following, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            yield place, next(reader)
            place += reader.line_num - 1
        except csv.Error:
            yield place, line.split(delimiter)


def from_sheet(lines: Sequence[str], sheet: Sheet) -> Iterator[pl.DataFrame]:
    """As `from_lines`, with `tags` and `grade` too."""
    rows = _rows(lines, sheet.delimiter, sheet.start)
    while some := list(islice(rows, _ROWS_AT_ONCE)):
        yield _entries(some, sheet)


def _entries(rows: Sequence[tuple[int, list[str]]], sheet: Sheet) -> pl.DataFrame:
    def cells(place: int) -> pl.Expr:
        texts = [row[place] if place < len(row) else None for _, row in rows]
        text = pl.lit(pl.Series(texts, dtype=pl.String)).str.strip_chars()
        return pl.when(~text.str.to_lowercase().is_in(["", "-", "n/a", "none"])).then(text)

    def joined(role: str) -> pl.Expr:
        parts = [cells(place) for place in sheet.roles.get(role, ())] or [pl.lit(None, pl.String)]
        return pl.concat_str(parts, separator=", ", ignore_nulls=True).replace("", None)

    written = [_tidied(cells(place)) for place in sheet.indicators]
    if {"first", "last"} <= sheet.roles.keys():
        written = [written[0] + "-" + _tidied(cells(sheet.roles["last"][0]))]
    table = pl.select(
        line=pl.Series([line for line, _ in rows], dtype=pl.Int64),
        written=pl.concat_list(written).list.drop_nulls(),
        is_blank=pl.Series([not "".join(row).strip() for _, row in rows]),
    ).with_columns(joined(role).alias(role) for role in _ROLES if role not in ("first", "last"))
    is_unwanted = pl.col("is_wanted").str.to_lowercase().is_in(["0", "false"]).fill_null(False)
    table = table.filter(~pl.col("is_blank"), ~is_unwanted).explode("written", empty_as_null=True)
    table = table.hstack(values.recognise(table["written"]))
    is_other = pl.col("type").str.contains(_OTHER_TYPES).fill_null(False)
    table = table.with_columns(pl.when(~is_other).then("sort"))
    is_own = pl.col("value").str.contains(_PRIVATE) & sheet.has_both_ends
    table = table.with_columns(why=pl.when(is_own).then(pl.lit(_THE_VICTIM)))
    # One good cell makes a good row.
    is_told = pl.col("sort").is_not_null() | (
        pl.col("sort").count().over("line").eq(0) & pl.col("line").is_first_distinct()
    )
    return table.filter(is_told).drop("is_blank", "type", "is_wanted")
