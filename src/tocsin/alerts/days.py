"""Each entity's days, ranked by the cases that they are in and then by their highest score."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

import polars as pl
import polars.selectors as cs

from tocsin.alerts.cases import Case
from tocsin.records import limits
from tocsin.records.batch import TIME, column_or_null
from tocsin.records.evidence import Finding, Severity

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
_SPAN = pl.Schema(
    {"entity": pl.String(), "first": pl.Date(), "last": pl.Date(), "level": pl.Int64()}
)


class Days:
    """Days are in UTC. Records without a time make one day."""

    def __init__(self) -> None:
        self.remarks: Counter[str] = Counter()
        self._parts = [pl.DataFrame(schema=SCHEMA)]

    def add(self, records: pl.DataFrame, actor: str, verdicts: pl.DataFrame) -> None:
        rows = records.select(
            column_or_null(records, actor, pl.String()).alias("entity"),
            *(column_or_null(records, n, SCHEMA[n]) for n in ("time", "source", "record", "line")),
            score=verdicts["score"],
            events=pl.lit(1, pl.Int64),
            alerts=verdicts["alert"].cast(pl.Int64),
        ).with_columns(day=pl.col("time").dt.date())
        # Copies, because selected text would keep its whole batch's text alive.
        self._parts.append(_merge(rows.drop_nulls("score")).with_columns(cs.string() + ""))
        if sum(map(len, self._parts)) > 1.5 * limits.ENTITY_DAYS:
            self._parts = [self._highest()]

    def ranked(self, cases: Sequence[Case]) -> pl.DataFrame:
        """A row for each entity and day, with the `severity` of the gravest case that it is in.

        The days of the Internet's failed guessing come last, however unusual each looks.
        """
        days = self._highest().with_row_index()
        spans = [
            (name, start and start.date(), finding.end and finding.end.date(), int(case.severity))
            for case in cases
            for finding in case.timeline
            for name, start in _involved(finding)
        ]
        first, last, day = pl.col("first"), pl.col("last"), pl.col("day")
        is_between = day.is_between(first, last) & (pl.col("alerts") > 0)
        levels = (
            days.join(pl.DataFrame(spans, _SPAN, orient="row"), on="entity")
            .filter(day.eq_missing(first) | day.eq_missing(last) | is_between)
            .group_by("index")
            .agg(pl.col("level").max())
        )
        guessers = [name for case in cases for f in case.timeline for name in _guessers(f)]
        level = pl.col("level").fill_null(
            -pl.col("entity").is_in(guessers).fill_null(False).cast(int)
        )
        names = {int(severity): str(severity) for severity in Severity}
        return (
            days.join(levels, on="index", how="left")
            .sort(-level, "index")
            .with_columns(
                severity=pl.col("level").replace_strict(names, default=None, return_dtype=pl.String)
            )
            .select(*SCHEMA.names()[:2], "severity", *SCHEMA.names()[2:])
        )

    def _highest(self) -> pl.DataFrame:
        days = _merge(pl.concat(self._parts))
        days = days.sort(-pl.col("score"), "day", "entity")
        if (dropped := len(days) - limits.ENTITY_DAYS) > 0:
            self.remarks["of the lowest-scoring days left out to bound memory"] += dropped
        return days.head(limits.ENTITY_DAYS)


def _involved(finding: Finding) -> Iterator[tuple[str, datetime | None]]:
    """Whose days a finding is in, and since when. An account is in it once somebody got in."""
    if finding.actor:
        yield finding.actor, finding.start
    for name in finding.scope.get("entity", ()):
        yield str(name), finding.start
    for name in finding.scope.get("user", ()) if finding.succeeded else ():
        yield str(name), finding.end


def _guessers(finding: Finding) -> Iterable[str]:
    is_crowd = finding.actor is None and finding.succeeded is False
    return map(str, finding.scope.get("origin", ()) if is_crowd else ())


def _merge(rows: pl.DataFrame) -> pl.DataFrame:
    top = pl.col("score", "time", "source", "record", "line").get(pl.col("score").arg_max())
    merged = rows.group_by("entity", "day").agg(top, pl.col("events", "alerts").sum())
    return merged.select(SCHEMA.names())
