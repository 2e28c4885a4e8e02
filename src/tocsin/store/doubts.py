"""Two queues of single records: those that each model is least sure of, and its spot checks."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from sqlite3 import Row

from tocsin.store.database import Connection, Database, NotFoundError
from tocsin.store.documents import plain
from tocsin.store.raw import RawRecord, read_record, write_record
from tocsin.store.spot_checks import Misses

# For each model and queue, of those that await a verdict.
DOUBTS_KEPT = 100
_COLUMNS = "id, model, doubt, score, threshold, label, threat, is_threat, record, version, lot"
_ORDER = "lot, doubt DESC, id"


@dataclass(frozen=True)
class Doubt:
    """A record that a model is unsure of, or one that it cleared and that was drawn by lot.

    Attributes:
        doubt: As in its verdicts, from 0 to 1.
        threshold: None where all classes are threats.
        label: Its likeliest class; `threat` is the likeliest that is not benign.
        is_threat: The verdict on it, if there is one.
        version: Tells the model from others that had its name.
        lot: From 0 to 1, for a spot check.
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
    version: str = ""
    lot: float | None = None


def add_doubts(db: Connection, doubts: Iterable[Doubt]) -> None:
    """One that is there already stays, unless the new one is less sure and it has no verdict.

    What waits from an earlier model of the same name goes.
    """
    doubts = list(doubts)
    models = {(plain(doubt.model), doubt.version) for doubt in doubts}
    db.executemany(
        "DELETE FROM doubts WHERE model = ? AND version != ? AND is_threat IS NULL", models
    )
    for doubt in doubts:
        query = "SELECT 1 FROM doubts WHERE id = ? AND (is_threat NOT NULL OR doubt >= ?)"
        if db.execute(query, [doubt.id, doubt.doubt * (1 - 1e-5)]).fetchone():
            continue
        about = (doubt.doubt, doubt.score, doubt.threshold, doubt.label, doubt.threat)
        drawn = write_record(doubt.record), doubt.version, doubt.lot
        db.execute(
            f"INSERT OR REPLACE INTO doubts ({_COLUMNS}) VALUES (?,?,?,?,?,?,?,NULL,?,?,?)",
            [doubt.id, plain(doubt.model), *about, *drawn],
        )
    db.executemany(
        "DELETE FROM doubts WHERE id IN (SELECT id FROM doubts WHERE model = ? AND is_threat "
        f"IS NULL AND (lot IS NULL) = ? ORDER BY {_ORDER} LIMIT -1 OFFSET ?)",
        [(model, is_unsure, DOUBTS_KEPT) for model, _ in models for is_unsure in (True, False)],
    )


class Doubts:
    def __init__(self, database: Database) -> None:
        self._database = database

    def waiting(self) -> list[Doubt]:
        """The unsure without a verdict. The models take turns, each with its least sure first."""
        return self._where("is_threat IS NULL AND lot IS NULL")

    def spot_checks(self) -> list[Doubt]:
        """The drawn without a verdict, in an order of which every start is a random sample."""
        return self._where("is_threat IS NULL AND lot NOT NULL")

    def judged(self) -> list[Doubt]:
        """Of both queues."""
        return self._where("is_threat NOT NULL")

    def has(self, doubt_id: str) -> bool:
        with self._database.reading() as db:
            query = "SELECT 1 FROM doubts WHERE id = ?"
            return bool(db.execute(query, [plain(doubt_id)]).fetchone())

    def misses(self) -> list[Misses]:
        """For the latest model of each name, if any of its spot checks has a verdict."""
        with self._database.reading() as db:
            rows = db.execute(
                "SELECT model, count(is_threat), sum(is_threat), "
                "sum(is_skipped AND is_threat IS NULL) FROM doubts "
                "WHERE lot NOT NULL AND (model, version) IN (SELECT model, version FROM "
                "(SELECT model, version, max(rowid) FROM doubts GROUP BY model)) "
                "GROUP BY model HAVING count(is_threat) ORDER BY model"
            )
            return [Misses(*row) for row in rows]

    def mark(self, doubt_id: str, is_threat: bool | None) -> None:
        """None takes the verdict back."""
        with self._database.writing() as db:
            query = "UPDATE doubts SET is_threat = ? WHERE id = ?"
            if not db.execute(query, [is_threat, plain(doubt_id)]).rowcount:
                raise NotFoundError(f"there is no record {doubt_id[:40]!r} to review")
            # Of those that wait now: one that is drawn later was not passed over.
            db.execute(
                "UPDATE doubts AS own SET is_skipped = 1 WHERE is_threat IS NULL AND lot < (SELECT "
                "lot FROM doubts WHERE id = ? AND model = own.model AND is_threat NOT NULL)",
                [plain(doubt_id)],
            )

    def _where(self, condition: str) -> list[Doubt]:
        with self._database.reading() as db:
            rows = db.execute(
                f"SELECT {_COLUMNS} FROM doubts WHERE {condition} "
                f"ORDER BY row_number() OVER (PARTITION BY model ORDER BY {_ORDER}), model"
            )
            return list(map(_doubt, rows))


def _doubt(row: Row) -> Doubt:
    is_threat = None if row["is_threat"] is None else bool(row["is_threat"])
    return replace(Doubt(**dict(row)), is_threat=is_threat, record=read_record(row["record"]))
