"""A list of training records to leave out: a CSV table that someone has reviewed."""

import os
import re
from collections.abc import Mapping
from itertools import islice, zip_longest
from typing import NamedTuple

from tocsin.readers.tables.dialect import SEPARATORS, Row, split_rows
from tocsin.readers.typed_files import typed_lines
from tocsin.records.columns import column_key
from tocsin.records.errors import InputError

_TITLE_ROWS, _MOST_LINES, _MOST_BYTES = 50, 300_000, 64 << 20
_HEADS = {
    "source": "source|sourcefile|file|filename|path|input",
    "record": "record|recordnumber|recordno",
    "action": "action|decision|drop",
}
_DROPS = re.compile(r"drop(ped)?|remove|delete|exclude|yes|y|true|x|1")
_KEEPS = re.compile(r"(keep|kept|review|no|n|false|0|-+|n/?a|#n/a|nan|null|none|\\n)?")
_WHOLE = re.compile(r"(\d{1,15}|\d{1,3}(?:[,.\s']\d{3}){1,4})(?:[.,]00?)?")


class DropList(NamedTuple):
    """For each source, the records to drop and the lines that say so. `kept` rows do not."""

    records: Mapping[str, Mapping[int, int]]
    kept: int


def read_drop_list(path: str | os.PathLike[str]) -> DropList:
    """Without a column `action`, every row is to be dropped. Other columns are passed over."""
    try:
        return _parsed(typed_lines(path, _MOST_LINES, _MOST_BYTES))
    except InputError as error:
        raise InputError(f"the list {os.fspath(path)}: {error}") from None


def _parsed(lines: list[str]) -> DropList:
    separator, header = _header(lines)
    heads = list(map(_head, header.cells))
    if twice := next((head for head in _HEADS if heads.count(head) > 1), None):
        raise InputError(f"line {header.first_line + 1}: two columns could be the {twice}")
    said: dict[tuple[str, int], tuple[bool, int]] = {}
    for row in split_rows(lines, separator):
        is_empty = not "".join(row.cells).strip("-=:+") or row.cells == header.cells
        if row.first_line <= header.first_line or is_empty:
            continue
        line = row.first_line + 1
        try:
            place, drops = _entry(row, heads)
            if said.setdefault(place, (drops, line))[0] != drops:
                raise InputError(f"line {said[place][1]} says otherwise of this record")
        except InputError as error:
            raise InputError(f"line {line}: {error}") from None
    records: dict[str, dict[int, int]] = {}
    for (source, record), (drops, line) in said.items():
        if drops:
            records.setdefault(source, {})[record] = line
    return DropList(records, sum(not drops for drops, _ in said.values()))


def _head(name: str) -> str | None:
    key = column_key(re.sub(r"\s*[(\[].*[)\]]$", "", name))
    return next((head for head, each in _HEADS.items() if re.fullmatch(f"({each})s?", key)), None)


def _header(lines: list[str]) -> tuple[str, Row]:
    for separator in SEPARATORS:
        for row in islice(split_rows(lines, separator), _TITLE_ROWS):
            if {"source", "record"} <= set(map(_head, row.cells)):
                return separator, row
    raise InputError(
        "its first row must name the columns source and record, as the lists of "
        "`audit --suspects` and `train --dropped` do"
    )


def _entry(row: Row, heads: list[str | None]) -> tuple[tuple[str, int], bool]:
    if any(row.cells[len(heads) :]):
        raise InputError("it has more cells than there are columns; put one with a comma in quotes")
    cells = dict(zip_longest(heads, row.cells, fillvalue=""))
    action = cells.get("action", "drop").removeprefix("'").casefold()
    if not (drops := bool(_DROPS.fullmatch(action))) and not _KEEPS.fullmatch(action):
        raise InputError(f"the action {action[:40]!r} is none of drop, keep and review")
    if not (number := _WHOLE.fullmatch(cells["record"].removeprefix("'"))):
        raise InputError(f"the record {cells['record'][:40]!r} is no whole number from 0 up")
    if not (source := cells["source"].removeprefix("'")):
        raise InputError("it names no source")
    return (source, int(re.sub(r"\D", "", number[1]))), drops
