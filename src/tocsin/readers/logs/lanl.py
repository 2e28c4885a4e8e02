"""`auth.txt` of Los Alamos' multi-source events, https://csr.lanl.gov/data/cyber1/

It has no header, and its times are seconds from an undisclosed start.
"""

import polars as pl

from tocsin.readers.logs.outcomes import logon_if, outcome
from tocsin.readers.logs.tabular import EventTable
from tocsin.readers.tables.table import Table
from tocsin.readers.tables.times import TimeParser
from tocsin.records.reading import ReadOptions

_COLUMNS = (
    "time",
    "user",
    "target_user",
    "origin",
    "host",
    "method",
    "channel",
    "action",
    "result",
)
_UNKNOWN = "?"


class LanlAuth(EventTable):
    name = "LANL authentication log"

    def fits(self, table: Table) -> bool:
        if table.has_header or table.sample.width != len(_COLUMNS):
            return False
        has_domain = table.sample.to_series(1).str.contains("@")
        has_result = table.sample.to_series(-1).str.contains("(?i)^(success|fail)$")
        return (has_domain & has_result).sum() * 2 > table.sample.height

    def times(self, table: Table, rows: pl.DataFrame, options: ReadOptions) -> pl.Series:
        return TimeParser(options.timezone, options.day_first)(rows.to_series(0))

    def columns(self, rows: pl.DataFrame) -> pl.DataFrame:
        named = rows.rename(dict(zip(rows.columns, _COLUMNS, strict=True)))
        told, result = pl.col(_COLUMNS[1:-1]), pl.col("result")
        return named.select(
            pl.when(told != _UNKNOWN).then(told),
            outcome=outcome(_is(result, "Success"), _is(result, "Fail")),
            category=logon_if(_is(pl.col("action"), "LogOn")),
        )


def _is(column: pl.Expr, word: str) -> pl.Expr:
    return (column == word) | (column == word.lower()) | (column == word.upper())
