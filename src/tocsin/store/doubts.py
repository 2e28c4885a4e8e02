"""The second queue: the records that each model is least sure of."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from sqlite3 import Row

import numpy as np
import polars as pl

from tocsin.model.model import Model, Scored
from tocsin.records.batch import Batch
from tocsin.store.database import Connection, Database, NotFoundError
from tocsin.store.documents import plain
from tocsin.store.merging import digest
from tocsin.store.raw import RawRecord, raw_records, read_record, write_record

# For each model, of those that await a verdict.
DOUBTS_KEPT = 100
# Records that agree in these would teach the same lesson.
_LIKENESS = {
    "flows": ("src_ip", "dst_ip", "protocol", "dst_port"),
    "events": ("entity", "action"),
    "files": ("sha256",),
    "mail": ("sender",),
}


@dataclass(frozen=True)
class Doubt:
    """A record that a model is unsure of.

    Attributes:
        doubt: As in its verdicts, from 0 to 1.
        threshold: None where all classes are threats.
        label: Its likeliest class; `threat` is the likeliest that is not benign.
        is_threat: The verdict on it, if there is one.
    """

    id: str
    model: str
    doubt: float
    score: float
    threshold: float | None
    label: str | None
    threat: str | None
    is_threat: bool | None
    record: RawRecord


@dataclass
class Doubter:
    """An observer that keeps each model's doubts, in plain data."""

    least_sure: dict[str, dict[str, Doubt]] = field(default_factory=dict)

    def read(self, batch: Batch) -> None:
        pass

    def scored(self, batch: Batch, name: str, model: Model, scored: Scored) -> None:
        calibrations = model.manifest.calibrations
        used = next((c for c in calibrations if c.without == scored.masked), calibrations[0])
        scores = scored.verdicts["score"].cast(pl.Float64).to_numpy()
        doubts = scored.verdicts["doubt"].cast(pl.Float64).to_numpy()
        kept = self.least_sure.setdefault(name, {})
        bar = min(each.doubt for each in kept.values()) if len(kept) >= DOUBTS_KEPT else -np.inf
        rows = np.flatnonzero(doubts > bar)
        if not len(rows):
            return
        rows = rows[(-doubts[rows]).argsort(kind="stable")]
        kind = batch.layout.kind
        columns = [column for column in _LIKENESS[kind] if column in batch.table]
        # Records that name nobody are alike if their scores are.
        likeness = batch.table.select(columns)[rows] if columns else None
        if likeness is None or not set(columns) & {model.kind.actor, "sha256"}:
            likeness = pl.DataFrame({"score": scores[rows].round(3)})
        firsts = likeness.select(pl.struct(pl.all()).arg_unique().head(DOUBTS_KEPT)).to_series()
        rows, keys = rows[firsts.to_numpy()], likeness[firsts].rows()
        ids = [digest(kind, key)[:12] for key in keys]
        entering = [
            (row, key)
            for row, key in zip(rows.tolist(), ids, strict=True)
            if key not in kept or doubts[row] > kept[key].doubt
        ]
        if not entering:
            return
        records = raw_records(Batch(batch.layout, batch.table[[row for row, _ in entering]]))
        for (row, key), record in zip(entering, records, strict=True):
            label, threat = scored.verdicts["label"][row], scored.verdicts["threat"][row]
            numbers = float(doubts[row]), float(scores[row]), used.threshold
            kept[key] = Doubt(key, name, *numbers, label, threat, None, record)
        ranked = sorted(kept.values(), key=lambda each: (-each.doubt, each.id))
        self.least_sure[name] = {doubt.id: doubt for doubt in ranked[:DOUBTS_KEPT]}

    def doubts(self) -> list[Doubt]:
        return [doubt for kept in self.least_sure.values() for doubt in kept.values()]


def add_doubts(db: Connection, doubts: Iterable[Doubt]) -> None:
    """One that is there already stays, unless the new one is less sure and it has no verdict."""
    models = set()
    for doubt in doubts:
        query = "SELECT 1 FROM doubts WHERE id = ? AND (is_threat NOT NULL OR doubt >= ?)"
        if db.execute(query, [doubt.id, doubt.doubt * (1 - 1e-5)]).fetchone():
            continue
        models.add(plain(doubt.model))
        about = (doubt.doubt, doubt.score, doubt.threshold, doubt.label, doubt.threat)
        db.execute(
            "INSERT OR REPLACE INTO doubts VALUES (?, ?, ?, ?, ?, ?, ?, NULL, ?)",
            [doubt.id, plain(doubt.model), *about, write_record(doubt.record)],
        )
    db.executemany(
        "DELETE FROM doubts WHERE id IN (SELECT id FROM doubts WHERE model = ? "
        "AND is_threat IS NULL ORDER BY doubt DESC, id LIMIT -1 OFFSET ?)",
        [(model, DOUBTS_KEPT) for model in models],
    )


class Doubts:
    def __init__(self, database: Database) -> None:
        self._database = database

    def waiting(self) -> list[Doubt]:
        """Those without a verdict. The models take turns, each with its least sure first."""
        return self._where("is_threat IS NULL")

    def judged(self) -> list[Doubt]:
        return self._where("is_threat NOT NULL")

    def mark(self, doubt_id: str, is_threat: bool | None) -> None:
        """None takes the verdict back."""
        with self._database.writing() as db:
            query = "UPDATE doubts SET is_threat = ? WHERE id = ?"
            if not db.execute(query, [is_threat, plain(doubt_id)]).rowcount:
                raise NotFoundError(f"there is no unsure record {doubt_id[:40]!r}")

    def _where(self, condition: str) -> list[Doubt]:
        with self._database.reading() as db:
            rows = db.execute(
                f"SELECT * FROM doubts WHERE {condition} "
                "ORDER BY row_number() OVER (PARTITION BY model ORDER BY doubt DESC, id), model"
            )
            return list(map(_doubt, rows))


def _doubt(row: Row) -> Doubt:
    is_threat = None if row["is_threat"] is None else bool(row["is_threat"])
    return replace(Doubt(**dict(row)), is_threat=is_threat, record=read_record(row["record"]))
