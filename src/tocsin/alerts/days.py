"""Each entity's days, ranked by their highest score."""

from collections import Counter

import polars as pl
import polars.selectors as cs

from tocsin.records import limits
from tocsin.records.batch import TIME

SCHEMA = pl.Schema(
    {
        "entity": pl.String(),
        "day": pl.Date(),
        "score": pl.Float32(),
        "events": pl.Int64(),
        "alerts": pl.Int64(),
        # The record that has the score.
        "time": TIME,
        "source": pl.String(),
        "record": pl.Int64(),
        "line": pl.Int64(),
    }
)


class Days:
    """Days are in UTC. Records without a time make one day."""

    def __init__(self) -> None:
        self.remarks: Counter[str] = Counter()
        self._parts = [pl.DataFrame(schema=SCHEMA)]

    def add(self, records: pl.DataFrame, actor: str, verdicts: pl.DataFrame) -> None:
        def given(name: str, column: str) -> pl.Expr:
            is_there = records.schema.get(column) == SCHEMA[name]
            return (pl.col(column) if is_there else pl.lit(None, SCHEMA[name])).alias(name)

        rows = records.select(
            given("entity", actor),
            *(given(name, name) for name in ("time", "source", "record", "line")),
            score=verdicts["score"],
            events=pl.lit(1, pl.Int64),
            alerts=verdicts["alert"].cast(pl.Int64),
        ).with_columns(day=pl.col("time").dt.date())
        # Copies, because selected text would keep its whole batch's text alive.
        self._parts.append(_merge(rows.drop_nulls("score")).with_columns(cs.string() + ""))
        if sum(map(len, self._parts)) > 1.5 * limits.ENTITY_DAYS:
            self._parts = [self.ranked()]

    def ranked(self) -> pl.DataFrame:
        """A row for each entity and day, highest score first."""
        days = _merge(pl.concat(self._parts))
        days = days.sort(-pl.col("score"), "day", "entity")
        if (dropped := len(days) - limits.ENTITY_DAYS) > 0:
            self.remarks["of the lowest-scoring days left out to bound memory"] += dropped
        return days.head(limits.ENTITY_DAYS)


def _merge(rows: pl.DataFrame) -> pl.DataFrame:
    top = pl.col("score", "time", "source", "record", "line").get(pl.col("score").arg_max())
    merged = rows.group_by("entity", "day").agg(top, pl.col("events", "alerts").sum())
    return merged.select(SCHEMA.names())
