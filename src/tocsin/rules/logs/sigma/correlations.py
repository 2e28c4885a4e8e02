"""Sigma correlations, over windows that slide."""

from collections.abc import Iterable
from datetime import timedelta

import polars as pl

from tocsin.records import wording
from tocsin.rules.logs.columns import kept
from tocsin.rules.logs.sigma.program import POSITION, Hits
from tocsin.rules.logs.sigma.rule import Correlation, Rule
from tocsin.rules.logs.sigma.tally import Cell, Standing, Tally, describe

_time, _GROUP = pl.col("time"), "group"


class Correlator:
    """Keeps the last `most` hits of a correlation's rules, and judges them at the end."""

    NOT_STATE = ("correlation", "_most")

    def __init__(self, correlation: Correlation, most: int) -> None:
        self.correlation, self._most = correlation, most
        self._hits: pl.DataFrame | None = None
        self.forgotten = self.unplaced = 0

    def steps_of(self, rule: Rule) -> list[int]:
        names = rule.heading.names
        return [step for step, name in enumerate(self.correlation.rules) if name in names]

    def is_fed_by(self, rules: Iterable[Rule]) -> bool:
        steps = {step for rule in rules for step in self.steps_of(rule)}
        is_count = self.correlation.kind.endswith("_count")
        return bool(steps) if is_count else len(steps) == len(self.correlation.rules)

    def add(self, found: Iterable[Hits]) -> None:
        """One batch's hits, of any rules."""
        parts = [
            self._rows(hits, step) for hits in found for step in self.steps_of(hits.placed.rule)
        ]
        if not parts:
            return
        rows = pl.concat(parts).sort(POSITION, "step")
        if self.correlation.kind.endswith("_count"):  # an event counts once, whatever it matches
            rows = rows.unique(POSITION, keep="first", maintain_order=True)
        self.unplaced += len(rows) - len(rows := rows.drop_nulls(["time", _GROUP]))
        rows = rows if self._hits is None else self._hits.vstack(rows)
        self.forgotten += max(len(rows) - self._most, 0)
        self._hits = rows.tail(self._most).rechunk()

    def _rows(self, hits: Hits, step: int) -> pl.DataFrame:
        wanted, events = self.correlation, hits.events

        def field(name: str) -> pl.Expr:
            own = wanted.aliases.get(name, {}).get(wanted.rules[step], name)
            return kept(pl.lit(hits.texts(str(own))))

        group = pl.concat_str([*map(field, wanted.group_by)] or [pl.lit("")], separator=", ")
        value = field(wanted.counted) if wanted.counted else pl.lit(str(step))
        return describe(events).with_columns(events[POSITION], group=group, value=value, step=step)

    def cells(self) -> Iterable[Cell]:
        if self._hits is None:
            return ()
        wanted = self.correlation
        rows = self._hits.sort("time", maintain_order=True).with_row_index()
        is_met = (
            _in_order(rows, wanted) if wanted.kind == "temporal_ordered" else _enough(rows, wanted)
        )
        next_met = pl.when("is_met").then(_time).backward_fill().over(_GROUP)
        rows = (
            rows.with_columns(is_met=is_met).filter(next_met - _time <= wanted.span).drop("index")
        )
        if rows.is_empty():
            return ()
        actor = pl.col(_GROUP) if wanted.group_by else pl.lit(None, pl.String)
        rows = rows.with_columns(
            actor=actor,
            # Counting failures is the rule's whole purpose, so they do not lower its level.
            standing=int(Standing.DONE),
            clue=pl.lit(_clue(wanted)),
        )
        tally = Tally(len(rows))
        tally.add(rows, lambda places: [()] * len(places))
        return tally.cells.values()


def _enough(rows: pl.DataFrame, wanted: Correlation) -> pl.Series:
    """A hit counts for one span; or, if distinct values are counted, until its value recurs."""
    weight, until = pl.col("repeats"), _time + wanted.span + timedelta(microseconds=1)
    if wanted.kind != "event_count":
        weight = pl.col("value").is_not_null().cast(pl.Int64)
        until = pl.min_horizontal(until, _time.shift(-1).over(_GROUP, "value"))
    # Each change comes just before the first hit that it bears on.
    successor = pl.col("index").shift(-1).over(_GROUP, "value")
    is_replaced = (until <= _time + wanted.span).fill_null(False)
    ends = rows.select(
        _GROUP,
        time=until,
        index=pl.when(is_replaced).then(successor),
        change=-weight,
        is_hit=False,
    )
    starts = rows.select(_GROUP, "time", "index", change=weight, is_hit=True)
    counts = (
        pl.concat([starts, ends])
        .sort("time", "index", "is_hit")
        .with_columns(count=pl.col("change").cum_sum().over(_GROUP))
        .filter("is_hit")
    )
    return counts["count"] >= wanted.least


def _in_order(rows: pl.DataFrame, wanted: Correlation) -> pl.Series:
    """Carries forward, step by step, the latest time at which a chain could have begun."""
    step, began = pl.col("step"), pl.col("began")
    rows = rows.with_columns(began=pl.when(step == 0).then(_time))
    for later in range(1, len(wanted.rules)):
        rows = rows.with_columns(
            began=pl.when(step == later).then(began.forward_fill().over(_GROUP))
        )
    return rows.select((_time - began <= wanted.span).fill_null(False)).to_series()


def _clue(wanted: Correlation) -> str:
    what = {
        "event_count": f"at least {wording.count(wanted.least, 'event')}",
        "value_count": f"at least {wording.count(wanted.least, 'value')} of {wanted.counted}",
        "temporal": ", ".join(wanted.rules),
        "temporal_ordered": ", then ".join(wanted.rules),
    }[wanted.kind]
    sharing = f", with the same {', '.join(wanted.group_by)}" if wanted.group_by else ""
    return f"{what} within {wording.span(wanted.span.total_seconds())}{sharing}"
