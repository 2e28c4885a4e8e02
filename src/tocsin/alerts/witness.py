"""What a stream shows beside its findings: its sources, their hosts, and how busy those were."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from tocsin.alerts.names import HOUR, Ties, hour_of, spelled
from tocsin.features.kinds import KINDS
from tocsin.model.model import Model, Scored
from tocsin.records import events, wording
from tocsin.records.batch import TIME, Batch
from tocsin.records.columns import column_key
from tocsin.records.evidence import Finding, Role
from tocsin.records.horizon import Horizon

_MOST_INPUTS = 100_000
_MOST_CELLS = 1_000_000
# A source counts as there for so many hours after a record.
_SILENT_HOURS = 24
_CELL = ("source", "name", "hour")
_TOTALS = (pl.col("records", "alerts").sum(), pl.col("margin").max())
_NAMING = {"flows": ("src_ip",), events.KIND: ("entity", "host")}


class Activity(NamedTuple):
    """A host's or user's hour in one source. `margin` is the top score less its threshold."""

    records: int = 0
    alerts: int = 0
    margin: float | None = None


def source_of(batch: Batch) -> str:
    """Flows, mail and files are one source each, and so is each format of log."""
    layout = batch.layout
    if layout.kind != events.KIND:
        return layout.kind
    if not layout.is_plain:
        return events.SYSLOG if layout.name in events.SYSTEM_LOGS else layout.name
    columns = KINDS[layout.kind].candidates(Batch(layout, batch.table.clear())).columns
    return f"the table of {wording.listing(sorted(map(column_key, columns)), 3)}"


class Witness:
    """An observer of one stream.

    Args:
        counts: Also count each host's and user's records and alerts by the hour, for a ranking.

    Attributes:
        judged: The sources that some model scored.
    """

    NOT_STATE = ("_counts",)

    def __init__(self, *, counts: bool = False) -> None:
        self._counts = counts
        self.ties = Ties()
        self.judged: set[str] = set()
        self._logs: dict[str, str] = {}
        self._hours: dict[str, set[int]] = {}
        self._untimed: set[str] = set()
        self._cells: list[pl.DataFrame] = []

    def read(self, batch: Batch) -> None:
        table, source = batch.table, source_of(batch)
        if batch.layout.kind == events.KIND:
            self.ties.add(table)
            for name in table["source"].unique():
                self._logs[name] = min(self._logs.pop(name, source), source)
            while len(self._logs) > _MOST_INPUTS:
                del self._logs[next(iter(self._logs))]
        if not self._counts:
            return
        if table.schema.get("time") != TIME:
            self._untimed.add(source)
            return
        hours = table.select(HOUR.drop_nulls().unique()).to_series()
        self._hours.setdefault(source, set()).update(hours)
        self._count(batch, table.with_columns(records=1, alerts=0, margin=None))

    def scored(self, batch: Batch, name: str, model: Model, scored: Scored) -> None:
        if not self._counts:
            return
        self.judged.add(source_of(batch))
        if batch.table.schema.get("time") == TIME:
            margin = scored.verdicts["score"] - (model.manifest.calibrations[0].threshold or 0)
            alerts = scored.verdicts["alert"]
            self._count(batch, batch.table.with_columns(records=0, alerts=alerts, margin=margin))

    def placed(self, kind: str, findings: Iterable[Finding]) -> Iterable[Finding]:
        """The findings, each with the log that its first record is in."""
        if kind != events.KIND:
            return findings
        return (
            replace(f, log=self._logs.get(f.pointers[0].source, "")) if f.pointers else f
            for f in findings
        )

    def sources_at(self, hour: int | None) -> set[str]:
        """Those that were delivering then, whose silence about a host therefore says something."""
        if hour is None:
            return self._untimed | set(self._hours)
        recent = range(hour - _SILENT_HOURS, hour + 1)
        return self._untimed | {s for s, seen in self._hours.items() if not seen.isdisjoint(recent)}

    def activity(self, names: Collection[str]) -> dict[tuple[str, int], dict[str, Activity]]:
        """By name, as `spelled` has it, and hour; and then by source."""
        found: dict[tuple[str, int], dict[str, Activity]] = defaultdict(dict)
        if self._cells:
            own = pl.concat(self._cells).filter(pl.col("name").is_in(list(names)))
            for source, name, hour, *totals in own.group_by(_CELL).agg(_TOTALS).iter_rows():
                found[name, hour][source] = Activity(*totals)
        return dict(found)

    def retire(self, horizon: Horizon) -> None:
        oldest = min([horizon.before, *horizon.open_since.values()])
        self.ties.forget_before(oldest)
        hour = hour_of(oldest)
        for source, seen in self._hours.items():
            self._hours[source] = {each for each in seen if each >= hour - _SILENT_HOURS}
        self._cells = [cells.filter(pl.col("hour") >= hour) for cells in self._cells]

    def _count(self, batch: Batch, table: pl.DataFrame) -> None:
        naming = [c for c in _NAMING.get(batch.layout.kind, ()) if table.schema.get(c) == pl.String]
        for column in naming:
            rows, role = table, Role.HOST if column == "host" else None
            if column == "entity" and "host" in naming:  # a host's own events count once
                rows = table.filter(pl.col("entity").ne_missing(pl.col("host")))
            cells = rows.group_by(pl.col(column).alias("name"), HOUR).agg(_TOTALS)
            cells = cells.drop_nulls(["name", "hour"])
            name = pl.col("name") + ""
            if batch.layout.kind == events.KIND:
                keys = {each: spelled(each, role).key for each in cells["name"].unique()}
                name = pl.col("name").replace(keys)
            totals = pl.col("records", "alerts").cast(pl.Int64), pl.col("margin").cast(pl.Float32)
            source = pl.lit(source_of(batch)).alias("source")
            self._cells.append(cells.select(source, name, "hour", *totals))
        if len(self._cells) > 200 or sum(map(len, self._cells)) > 2 * _MOST_CELLS:
            cells = pl.concat(self._cells).group_by(_CELL).agg(_TOTALS)
            # Past the limit, the quiet hours of long ago go first.
            worth = [pl.col("alerts") > 0, "hour", "records", "name"]
            self._cells = [cells.top_k(_MOST_CELLS, by=worth)]
