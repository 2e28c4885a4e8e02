"""List files to a table of entries."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from tocsin.records.errors import InputError
from tocsin.rules.rule_files import Fault, read_text
from tocsin.rules.signatures.lists import values
from tocsin.rules.signatures.lists.lines import from_lines
from tocsin.rules.signatures.lists.sheets import find_sheet, from_sheet

FILE_BYTES = 512 << 20
_LINES_JUDGED, _LINES_AT_ONCE, _FAULTS_KEPT = 200, 1 << 18, 20
_NOTE_CHARACTERS, _QUOTED_CHARACTERS = 200, 60

# `list` is the file's name. `tags` may hold ATT&CK ids, and `grade` a severity.
ENTRY = pl.Schema(
    {"list": pl.String(), "line": pl.Int64(), "sort": values.SORT, "value": pl.String()}
    | dict.fromkeys(("note", "tags", "grade"), pl.String())
)

# Lists made for an outer firewall have these, and feeds have the hash of nothing by mistake.
_WHOLE_RANGES = [
    values.blocks(network)[0]
    for network in (
        *("0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16"),
        *("172.16.0.0/12", "192.168.0.0/16", "224.0.0.0/4", "fc00::/7", "fe80::/10", "ff00::/8"),
    )
]
_OF_NOTHING = [hashlib.new(name).hexdigest() for name in ("md5", "sha1", "sha256")]


def looks_like_a_list(head: str) -> bool:
    """Whether half of its first lines are indicators, but for a title or two."""
    sorts = _parse(head.split("\n", 20 * _LINES_JUDGED)[:-1] or [head])["sort"][:_LINES_JUDGED]
    return sorts.count() > 0 and sorts.count() >= sorts.null_count() - 2


def read_lists(paths: Sequence[Path]) -> tuple[pl.DataFrame, set[Path], list[Fault]]:
    """The entries, the files that have any, and the faults."""
    tables, usable, faults = [pl.DataFrame(schema=ENTRY)], set(), []
    for path in paths:
        try:
            rows = _parse(read_text(path, FILE_BYTES).split("\n"))
        except InputError as error:
            faults.append(Fault(path, None, str(error)))
            continue
        rows = rows.with_columns(why=_objections(rows), list=pl.lit(path.name))
        faults += _faults(path, rows.drop_nulls("why"))
        tables.append(rows.filter(pl.col("why").is_null()).select(*ENTRY))
        if len(tables[-1]):
            usable.add(path)
        elif rows.is_empty():
            faults.append(Fault(path, None, "it is empty, or has only comments and headings"))
    return pl.concat(tables), usable, faults


def _parse(lines: list[str]) -> pl.DataFrame:
    if sheet := find_sheet(lines):
        parts = list(from_sheet(lines, sheet))
    else:
        texts = pl.Series("text", lines, pl.String).to_frame().with_row_index("line", 1)
        texts = texts.cast({"line": pl.Int64})
        parts = [from_lines(some) for some in texts.iter_slices(_LINES_AT_ONCE)]
        # A list of one column may have a header.
        is_header = pl.col("written").str.contains(r"^[A-Za-z][A-Za-z_]*(?:1|5|256|v[46])?$")
        is_header &= pl.col("sort").is_null() & (pl.int_range(pl.len()) == 0)
        parts[0] = parts[0].filter(~is_header.fill_null(False))
    empty = pl.DataFrame(schema={**ENTRY, "written": pl.String(), "why": pl.String()})
    note = pl.col("note").str.replace_all(r"\s+", " ").str.head(_NOTE_CHARACTERS)
    return pl.concat([empty, *parts], how="diagonal").with_columns(note)


def _objections(rows: pl.DataFrame) -> pl.Expr:
    networks = rows.filter(pl.col("sort") == values.NETWORK)["value"]
    wide = networks.filter(networks.str.contains(r"-|/(?:[0-9]|1[0-6])$"))
    swamping = pl.Series([one for one in wide if _holds_a_whole_range(one)], dtype=pl.String)
    return (
        pl.when(pl.col("sort").is_null())
        .then(pl.lit("is no address, network, domain, URL, mail address, MD5, SHA-1 or SHA-256"))
        .when(pl.col("value").is_in(swamping.implode()))
        .then(pl.lit("holds a whole private or multicast range, so would match everyday traffic"))
        .when(pl.col("value").is_in(_OF_NOTHING))
        .then(pl.lit("is the hash of every empty file"))
        .when(values.is_file_name(pl.lit(False)))
        .then(pl.lit("is a file's name, not a domain: list the file's hash"))
        .when(pl.col("sort") != values.URL, pl.col("written").str.contains("/.*#."))
        .then(pl.lit("has no path before its #, so would match the whole site"))
        .otherwise("why")
    )


def _holds_a_whole_range(network: str) -> bool:
    return any(
        bits >= its_bits and first >> bits == its_first >> bits
        for first, bits in values.blocks(network)
        for its_first, its_bits in _WHOLE_RANGES
    )


def _faults(path: Path, rows: pl.DataFrame) -> list[Fault]:
    written = pl.col("written").fill_null("").str.head(_QUOTED_CHARACTERS)
    first = rows.head(_FAULTS_KEPT).select("line", written, "why").rows()
    faults = [
        Fault(path, line, f"{text!r} {why}" if text else "it has no indicator")
        for line, text, why in first
    ]
    if faults:
        faults[-1] = faults[-1]._replace(times=len(rows) - len(faults) + 1)
    return faults
