"""A model's alerts over a whole stream, in bounded memory."""

from collections import Counter
from typing import Any

import numpy as np
import polars as pl
import polars.selectors as cs

from tocsin.alerts.reasons import explain
from tocsin.model.model import Model, Scored
from tocsin.records import limits
from tocsin.records.batch import TIME, column_or_null
from tocsin.records.evidence import POINTERS_KEPT
from tocsin.records.horizon import Horizon

_CELL = ("actor", "target", "is_shared", "threat", "minute")
_NAMES = ("actor", "target", "origin", "user")
_VOLUME_SLOTS = 1 << 20
_UNTIMED = 2**31 - 1
# A stream is asked about the same cells again and again.
_REASONS_KEPT = 10_000
_INPUT = "input:"


class Ledger:
    """Alerts, merged into cells of one actor, target, class and minute.

    A cell keeps its count, times and first pointers, and its highest-scoring record. Beside the
    cells, a sketch counts each host's records by the hour, to tell many alerts from many records.
    Where a value that many took up is why a record stands out, that value is the actor.
    """

    NOT_STATE = ("model", "_judges", "_reasons")

    def __init__(self, model: Model) -> None:
        self.model = model
        self.records = 0
        self.alerts = 0
        self.with_user = 0
        self._unscored = self._dropped = self._left_over = 0
        self._judges = [model]
        self._cells: list[pl.DataFrame] = []
        self._volume = np.zeros(_VOLUME_SLOTS, np.int64)
        # For each slot, the last hour of the batch that it was last counted in.
        self._hours = np.zeros(_VOLUME_SLOTS, np.int32)
        self._reasons: dict[tuple[object, ...], tuple[str, ...]] = {}

    def add(self, table: pl.DataFrame, scored: Scored, judge: Model | None = None) -> None:
        """`judge` gave the scores, if not the ledger's own model but one like it."""
        kind, judge = self.model.kind, judge or self.model
        if judge not in self._judges:
            self._judges.append(judge)
        about = table.select(
            "source",
            "record",
            succeeded=kind.succeeded(table),
            actor=column_or_null(table, kind.actor, pl.String()),
            target=column_or_null(table, kind.target, pl.String()),
            time=column_or_null(table, "time", TIME),
            line=column_or_null(table, "line", pl.Int64()),
            is_shared=pl.lit(False),
        )
        if scored.shared is not None and scored.shared.count():
            about = about.with_columns(
                is_shared=scored.shared.is_not_null(),
                actor=pl.coalesce(scored.shared, "actor"),
                target=pl.when(scored.shared.is_null()).then("target").otherwise("actor"),
            )
        is_scored = scored.verdicts["score"].is_not_null()
        self.records += int(is_scored.sum())
        self.with_user += table["user"].count() if "user" in table else 0
        self._unscored += scored.verdicts["score"].null_count()
        counted = about.filter(is_scored)
        actors, targets = (_slots(counted, side, pl.col("time")) for side in ("actor", "target"))
        np.add.at(self._volume, actors, 1)
        np.add.at(self._volume, targets[targets != actors], 1)
        latest = counted["time"].dt.epoch("s").max()
        self._hours[actors] = self._hours[targets] = (
            latest // 3600 if isinstance(latest, int) else _UNTIMED
        )
        flagged = scored.verdicts["alert"]
        if not flagged.any():
            return
        self.alerts += int(flagged.sum())
        alerts = (
            about.hstack(scored.verdicts.select("score", "threat"))
            .hstack(scored.inputs.select(pl.all().name.prefix(_INPUT)))
            .hstack(table.select(c for c in kind.scope if c in table.columns and c != "time"))
            .filter(flagged)
            .with_columns(
                minute=pl.col("time").dt.truncate("1m"),
                pointers=pl.concat_list(pl.struct("source", "record", "line")),
                start="time",
                end="time",
                alerts=pl.lit(1, pl.Int64),
                margin=pl.col("score") - judge.manifest.calibrations[0].margin_base,
                judge=pl.lit(self._judges.index(judge)),
                masked=pl.lit("\n".join(scored.masked)),
            )
        )
        # Copies, because selected text would keep its whole batch's text alive.
        self._cells.append(_merge(alerts.with_columns(cs.string() + "", cs.binary() + b"")))
        if sum(map(len, self._cells)) > 1.25 * limits.ALERT_CELLS:
            self._cells = [self.cells()]
            self._dropped, self._left_over = self._dropped + self._left_over, 0

    @property
    def remarks(self) -> Counter[str]:
        dropped = self._dropped + self._left_over
        return +Counter(
            {
                "flows not scored, as they carried no payload": self._unscored,
                "of the weakest alerts left out of cases to bound memory": dropped,
            }
        )

    def cells(self) -> pl.DataFrame:
        """A row per cell, highest score first; empty if nothing was flagged."""
        if not self._cells:
            return pl.DataFrame()
        cells = _merge(pl.concat(self._cells, how="diagonal_relaxed"))
        self._cells = [cells]
        self._left_over = int(cells["alerts"][limits.ALERT_CELLS :].sum())
        return cells.head(limits.ALERT_CELLS)

    def retire(self, horizon: Horizon) -> None:
        """Also frees the sketch's old hours, which would swell the counts of new ones."""
        is_old = self._hours < horizon.before.timestamp() // 3600
        if self._cells:
            cells = pl.concat(self._cells, how="diagonal_relaxed")
            names = (name for name in _NAMES if cells.schema.get(name) == pl.String)
            cells = cells.filter(~horizon.has_passed(pl.col("end"), *names))
            self._cells = [cells] if len(cells) else []
            for host in ("actor", "target"):
                is_old[_slots(cells, host, pl.col("start"))] = False
        self._volume[is_old & (self._hours != 0)] = 0
        self._hours[is_old & (self._hours != 0)] = 0

    def volume(self, cells: pl.DataFrame, host: str) -> pl.Series:
        """For each cell, the records in its hour of the host in the column `host`."""
        return pl.Series(self._volume[_slots(cells, host, pl.col("start"))])

    def reasons(self, cell: dict[str, Any]) -> tuple[str, ...]:
        """Why a cell's highest-scoring record was flagged."""
        key = tuple(cell[name] for name in ("source", "record", "start", "score"))
        if key not in self._reasons:
            if len(self._reasons) >= _REASONS_KEPT:
                self._reasons.clear()
            self._reasons[key] = self._explain(cell)
        return self._reasons[key]

    def _explain(self, cell: dict[str, Any]) -> tuple[str, ...]:
        judge, masked = self._judges[cell["judge"]], cell["masked"].split("\n")
        kept = [name.removeprefix(_INPUT) for name in cell if name.startswith(_INPUT)]
        names = (name for name in (*judge.features, *kept) if name not in masked)
        return explain(judge, {name: cell.get(_INPUT + name) for name in names})


def _slots(table: pl.DataFrame, host: str, time: pl.Expr) -> np.ndarray[tuple[int], np.dtype]:
    hour = (time.dt.epoch("s") // 3600).fill_null(0)
    slot = (pl.col(host).hash() ^ hour.hash()) % _VOLUME_SLOTS
    return table.select(slot.cast(pl.Int64)).to_series().to_numpy()


def _merge(cells: pl.DataFrame) -> pl.DataFrame:
    totals = cells.group_by(_CELL).agg(
        pl.col("alerts").sum(),
        pl.col("start").min(),
        pl.col("end").max(),
        pl.col("succeeded").max(),
        pl.col("pointers").explode().head(POINTERS_KEPT),
    )
    return (
        cells.drop(totals.drop(_CELL).columns)
        .sort("score", descending=True, maintain_order=True)
        .unique(_CELL, keep="first", maintain_order=True)
        .join(totals, on=_CELL, nulls_equal=True, maintain_order="left")
    )
