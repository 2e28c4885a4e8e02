"""Records sent as JSON objects, as the table that the same lines in a file would be."""

import json
from collections.abc import Generator, Iterator, Sequence
from itertools import chain, repeat
from typing import Any

import polars as pl
from pydantic_core import from_json

from tocsin.readers.tables.table import (
    Chunk,
    Form,
    Pass,
    Table,
    check_width,
    distinct_names,
    positions,
    trim,
)
from tocsin.records.errors import InputError
from tocsin.records.limits import JSON_DEPTH
from tocsin.service.web import limits

Row = dict[str, Any]

_TOO_DEEP = f"a record is nested more than {JSON_DEPTH} deep"
_DTYPES: dict[frozenset[type], pl.DataType] = {
    frozenset(): pl.String(),
    frozenset({str}): pl.String(),
    frozenset({bool}): pl.Boolean(),
    frozenset({int}): pl.Int64(),
    frozenset({float}): pl.Float64(),
    frozenset({int, float}): pl.Float64(),
}


class TooManyError(InputError):
    """A request holds more than one request may."""


def parse_rows(body: bytes) -> list[Row]:
    """Takes `{"records": [...]}`, a bare list, or one record by itself."""
    try:
        given = from_json(body.removeprefix(b"\xef\xbb\xbf"))
    except ValueError as error:
        if "recursion limit" in str(error):
            raise InputError(_TOO_DEEP) from error
        raise InputError(
            f"the body is not one JSON document ({error}). "
            "JSON Lines, CSV and other files go to /api/v1/score/raw"
        ) from error
    rows = given.get("records", [given]) if isinstance(given, dict) else given
    if not (isinstance(rows, list) and set(map(type, rows)) == {dict} and all(rows)):
        raise InputError('send {"records": [...]} with one or more JSON objects, none empty')
    check_count(len(rows))
    return rows


def check_count(records: int) -> None:
    if records > limits.REQUEST_RECORDS:
        raise TooManyError(f"a request may hold {limits.REQUEST_RECORDS:,} records; send fewer")


def as_lines(rows: Sequence[Row]) -> str:
    return "".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows)


class Rows(Table):
    """A nested key is the column `outer.inner`, and a list stays JSON."""

    form = Form.JSON

    def __init__(self, rows: Sequence[Row]) -> None:
        columns: list[tuple[str, list[Any]]] = []
        for column in _columns(rows, "", 1):
            columns.append(column)
            check_width(len(columns))
            if len(columns) * len(rows) > limits.REQUEST_CELLS:
                raise TooManyError(
                    f"records times fields may come to {limits.REQUEST_CELLS:,}; send fewer"
                )
        names = distinct_names(name for name, _ in columns)
        cells = (values for _, values in columns)
        self._rows = trim(pl.DataFrame(list(map(_series, names, cells))))

    def chunks(self, this: Pass) -> Generator[Chunk]:
        places = positions(0, self._rows.height)
        yield Chunk(self._rows, places, places + 1)


def _columns(rows: Sequence[Row], prefix: str, depth: int) -> Iterator[tuple[str, list[Any]]]:
    if depth > JSON_DEPTH:
        raise InputError(_TOO_DEEP)
    for key in dict.fromkeys(chain.from_iterable(rows)):
        values = list(map(dict.get, rows, repeat(key)))
        if isinstance(next(filter(None, values), None), dict) and _types(values) == {dict}:
            yield from _columns([value or {} for value in values], f"{prefix}{key}.", depth + 1)
        else:
            yield prefix + key, values


def _types(values: list[Any]) -> frozenset[type]:
    return frozenset(map(type, values)) - {type(None)}


def _series(name: str, values: list[Any]) -> pl.Series:
    if (dtype := _DTYPES.get(_types(values))) is not None:
        try:
            return pl.Series(name, values, dtype)
        except (TypeError, OverflowError):  # a whole number past 64 bits
            pass
    text = [v if v is None or isinstance(v, str) else json.dumps(v) for v in values]
    return pl.Series(name, text, pl.String)
