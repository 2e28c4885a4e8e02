"""Listed values in columns and in free text. Each distinct value is looked at once."""

import polars as pl

from tocsin.rules.signatures.lists import values
from tocsin.rules.signatures.lists.index import Index

_QUAD = r"[0-9]{1,3}(?:\.[0-9]{1,3}){3}"
# A match takes in what would make it something else: more digits, or the mark of a version.
_IPV4 = rf"(?:[A-Z][a-z][A-Za-z]*/|[Vv]ersion[\"=: ]{{1,4}}|[0-9.]*){_QUAD}(?:\.?[0-9]+)*"
_IPV6 = r"[0-9A-Fa-f:]*(?:::|(?::[0-9A-Fa-f]{1,4}){7})[0-9A-Fa-f:]*"
_NAME = r"(?:%[0-9A-Fa-f]{2}|(?:[\w-]+\.)+\p{L}[\w-]+)"
_PATTERNS = {
    values.DOMAIN: _NAME,
    values.URL: r"[A-Za-z]+://[^\s\"'<>`]*[^\s\"'<>`.,;)\]]",
    values.EMAIL: r"[\w.+=-]+@[\w.-]*\w",
    **dict.fromkeys(values.HASHES, r"[0-9A-Fa-f]{32,}"),
}
_JSON_ESCAPES = {"\\\\": " ", "\\n": " ", "\\r": " ", "\\t": " ", "\\/": "/", '\\"': '"'}
_NOTHING = pl.Schema({"row": pl.UInt32(), "entry": pl.UInt32(), "met": pl.String()})


def in_values(index: Index, cells: pl.Series) -> pl.DataFrame:
    """The `row` and `entry` of each cell that is listed, and what it `met` the list with."""
    return _rows(cells, index.find(cells))


def in_text(index: Index, cells: pl.Series, *, is_json: bool = False) -> pl.DataFrame:
    """As `in_values`, for whatever the cells have in them. A row can meet several entries."""
    distinct = cells.drop_nulls().unique().to_frame("text")
    text = pl.col("text")
    plain = distinct.select(text.str.replace_many(_JSON_ESCAPES) if is_json else text).to_series()
    patterns = {pattern for sort, pattern in _PATTERNS.items() if index.has(sort)}
    if index.has(values.ADDRESS, values.NETWORK):
        patterns |= {_IPV4, _IPV6} if index.has_ipv6 else {_IPV4}
    found = [pl.DataFrame(schema={"text": pl.String, "entry": pl.UInt32, "met": pl.String})]
    for pattern in sorted(patterns):
        words = plain.str.extract_all(pattern)
        tokens = words.explode().drop_nulls().unique()
        if pattern == _IPV4:
            tokens = tokens.filter(tokens.str.contains(rf"^\.*{_QUAD}$"))
        elif pattern == _NAME:
            tokens = tokens.filter(~tokens.str.starts_with("%"))
        if len(listed := index.find(tokens).rename({"text": "word"})):
            met = distinct.with_columns(word=words).explode("word").join(listed, on="word")
            found.append(met.select("text", "entry", "met"))
    return _rows(cells, pl.concat(found).sort("met").unique(["text", "entry"], keep="first"))


def _rows(cells: pl.Series, listed: pl.DataFrame) -> pl.DataFrame:
    if listed.is_empty():
        return pl.DataFrame(schema=_NOTHING)
    return cells.to_frame("text").with_row_index("row").join(listed, on="text").select(*_NOTHING)
