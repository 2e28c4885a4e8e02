"""Putting cases in the store, so that none is there twice and no verdict or note is lost."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import reduce
from itertools import count
from sqlite3 import Row

from tocsin.alerts.cases import Case
from tocsin.alerts.suppression import findings_of
from tocsin.records.evidence import Finding
from tocsin.store import standing
from tocsin.store.database import Connection
from tocsin.store.documents import as_json, now, read_case, ticks, write_case
from tocsin.store.gathering import Gathered
from tocsin.store.merging import Strand, digest, merged, step, strands
from tocsin.store.raw import write_record

# A case takes any of its records up to the first limit, and up to the second those pointed at.
RECORDS_SAMPLED, RECORDS_PER_CASE = 100, 500
# Until its transaction ends, a new case has no id but # and its number.
_KEEP_ID = (
    "INSERT OR REPLACE INTO former_ids SELECT id, ? FROM cases "
    "WHERE number = ? AND id NOT LIKE '#%'"
)


@dataclass
class Filed:
    """What became of some cases. `ids` has the store's id for each, in their order."""

    added: int = 0
    changed: int = 0
    known: int = 0
    withdrawn: int = 0
    ids: list[str] = field(default_factory=list)


class Filing:
    """One transaction's cases.

    A case is merged with the stored ones that tell of the same. Only a stream, which knows better
    than it did before, replaces what it alone has stored.
    """

    def __init__(
        self,
        db: Connection,
        records: Gathered,
        run: int | None,
        stream: str | None,
        withdrawn: Collection[str],
    ) -> None:
        self._db, self._records, self._run, self._stream = db, records, run, stream
        self._rules, self._now = standing.rules_in_force(db), now()
        self._withdrawn = {row["number"]: row for given in withdrawn for row in self._own(given)}
        self._heirs: dict[int, int] = {}
        self._wanted_ids: dict[int, str] = {}
        self._numbers: list[int] = []
        self._filed = Filed()

    def file(self, case: Case, *, is_over_budget: bool) -> None:
        own = strands(case, self._witnesses)
        rows = {n: self._row(n) for n in sorted({n for s in own for n in self._sharing(s)})}
        grown = {r["number"]: r for r in self._own(case.id) if self._has_grown(r, case, rows)}
        rows |= grown
        # What others added to a stream's case must stay, so that is merged like any other.
        alone = {n for n, row in rows.items() if not row["is_mixed"]}
        forebears = sorted(alone & (self._withdrawn.keys() - grown.keys()))
        kept = [n for n in rows if n not in forebears]
        others = [read_case(rows[n]["document"]) for n in kept if n not in alone or n not in grown]
        given = write_case(case)
        whole = reduce(merged, [*others, read_case(given)]) if others else case
        document = write_case(whole) if others else given

        before = rows[kept[0]] if len(kept) == len(rows) == 1 else None
        is_known = bool(before and before["document"] == document and not before["is_withdrawn"])
        if is_known:
            number = kept[0]
        else:
            number = self._rewrite(whole, document, kept, forebears)
            self._tie(number, whole, set() if grown else own)
        self._filed.known += is_known
        self._filed.added += not rows
        self._filed.changed += bool(rows) and not is_known
        if self._stream:
            self._db.execute(
                "UPDATE documents SET (stream, given_id, is_mixed) = (?1, ?2, ?3) "
                "WHERE number = ?4 AND (stream, given_id, is_mixed) IS NOT (?1, ?2, ?3)",
                [self._stream, case.id, document != given, number],
            )
        # A case that has been within the budget stays so, whatever a later scan finds beside it.
        if not (is_over_budget and others):
            self._db.execute(
                "UPDATE cases SET over_budget = ?1 WHERE number = ?2 AND over_budget != ?1",
                [is_over_budget, number],
            )
        self._add_records(number, case)
        self._withdrawn.pop(number, None)
        self._numbers.append(number)

    def finish(self) -> Filed:
        db = self._db
        for number, row in self._withdrawn.items():
            self._filed.withdrawn += 1
            is_touched = db.execute("SELECT 1 FROM entries WHERE number = ?", [number]).fetchone()
            if number in self._heirs:
                self._give_way(number)
            elif row["is_mixed"] or is_touched:
                db.execute(
                    "UPDATE documents SET stream = NULL, is_withdrawn = ? WHERE number = ?",
                    [not row["is_mixed"], number],
                )
                standing.settle(db, number, self._rules)
            else:
                standing.remove(db, number)
        self._filed.ids = [self._name(self._heir(number)) for number in self._numbers]
        return self._filed

    def _rewrite(self, whole: Case, document: str, kept: list[int], forebears: list[int]) -> int:
        db = self._db
        if kept:
            number = kept[0]
            db.execute(
                "UPDATE documents SET (document, run, last_stored, is_withdrawn, is_mixed) "
                "= (?, ?, ?, 0, stream NOT NULL) WHERE number = ?",
                [document, self._run, self._now, number],
            )
        else:
            number = self._next_number()
            db.execute("INSERT INTO cases (number, id) VALUES (?1, '#' || ?1)", [number])
            db.execute(
                "INSERT INTO documents (number, run, first_stored, last_stored, document) "
                "VALUES (?1, ?2, ?3, ?3, ?4)",
                [number, self._run, self._now, document],
            )
        for other in [*kept[1:], *forebears]:
            self._inherit(number, other, {step(*pair) for pair in findings_of(whole)})
            self._heirs.setdefault(other, number)
        for other in kept[1:]:
            db.execute("UPDATE OR IGNORE strands SET number = ? WHERE number = ?", [number, other])
            self._give_way(other)
            self._withdrawn.pop(other, None)
        self._wanted_ids[number] = whole.id
        standing.index(db, number, whole)
        standing.settle(db, number, self._rules, whole)
        return number

    def _next_number(self) -> int:
        (last,) = self._db.execute("SELECT ifnull(max(number), 0) FROM cases").fetchone()
        # One that gave way in this transaction is still known by its number.
        return int(max(last, max(self._heirs, default=0))) + 1

    def _tie(self, number: int, whole: Case, own: set[Strand]) -> None:
        """Witnesses are at hand only when a case first comes, so their strands stay."""
        placed = {strand for strand in strands(whole, lambda _: ()) if not strand.witnesses}
        self._db.execute("DELETE FROM strands WHERE number = ? AND witnesses = ''", [number])
        self._db.executemany(
            "INSERT OR IGNORE INTO strands VALUES (?, ?, ?, ?, ?)",
            [(number, *strand) for strand in placed | {s for s in own if s.witnesses}],
        )

    def _inherit(self, heir: int, forebear: int, steps: set[str]) -> None:
        self._db.execute(
            "INSERT OR IGNORE INTO entries (number, time, what, text, author, judged, is_undone) "
            "SELECT ?, time, what, text, author, judged, is_undone FROM entries WHERE number = ?",
            [heir, forebear],
        )
        self._db.execute(
            "INSERT OR IGNORE INTO records SELECT ?1, key, step, time, document FROM records "
            "WHERE number = ?2 AND step IN (SELECT value FROM json_each(?3)) "
            "LIMIT max(0, ?4 - (SELECT count(*) FROM records WHERE number = ?1))",
            [heir, forebear, as_json(list(steps)), RECORDS_PER_CASE],
        )

    def _give_way(self, number: int) -> None:
        """Its ids lead to its heir from now on."""
        both = [self._heir(number), number]
        self._db.execute("UPDATE former_ids SET number = ? WHERE number = ?", both)
        self._db.execute(_KEEP_ID, both)
        standing.remove(self._db, number)

    def _heir(self, number: int) -> int:
        while number in self._heirs:
            number = self._heirs[number]
        return number

    def _name(self, number: int) -> str:
        """A case has its own id, unless a different one had that first."""
        db = self._db
        (name,) = db.execute("SELECT id FROM cases WHERE number = ?", [number]).fetchone()
        if (wanted := self._wanted_ids.pop(number, name)) == name:
            return str(name)
        for attempt in count():
            free = digest(wanted, attempt)[: len(wanted)] if attempt else wanted
            if (
                free == name
                or not db.execute("SELECT 1 FROM cases WHERE id = ?", [free]).fetchone()
            ):
                break
        db.execute(_KEEP_ID, [number, number])
        db.execute("DELETE FROM former_ids WHERE id = ?", [free])
        db.execute("UPDATE cases SET id = ? WHERE number = ?", [free, number])
        return free

    def _row(self, number: int) -> Row:
        row: Row = self._db.execute("SELECT * FROM documents WHERE number = ?", [number]).fetchone()
        return row

    def _own(self, given_id: str) -> list[Row]:
        query = "SELECT * FROM documents WHERE stream = ? AND given_id = ?"
        return self._db.execute(query, [self._stream, given_id]).fetchall() if self._stream else []

    def _sharing(self, strand: Strand) -> Iterator[int]:
        query = "SELECT number, witnesses FROM strands WHERE key = ? AND end >= ? AND start <= ?"
        for number, witnesses in self._db.execute(query, strand[:3]):
            if witnesses.startswith(strand.witnesses) or strand.witnesses.startswith(witnesses):
                yield number

    def _has_grown(self, row: Row, case: Case, sharing: Collection[int]) -> bool:
        """Different cases without names or times can have one id."""
        if row["number"] in self._wanted_ids:  # another of this transaction's has just taken it
            return False
        if row["number"] in sharing:
            return True
        before, first = read_case(row["document"]).timeline[0], case.timeline[0]
        return (before.behaviour, before.pointers[:1]) == (first.behaviour, first.pointers[:1])

    def _witnesses(self, finding: Finding) -> list[object]:
        records = sorted(self._records.pointed_at(finding), key=lambda record: record.record)
        return [(record.record, record.content) for record in records]

    def _add_records(self, number: int, case: Case) -> None:
        if not (chosen := list(self._records.chosen(case))):
            return
        query = "SELECT key FROM records WHERE number = ?"
        keys, copies = {key for (key,) in self._db.execute(query, [number])}, Counter[str]()
        for record, its_step, is_pointed_at in chosen:
            copies[record.content] += 1  # a log may well say the same twice in one second
            key = f"{record.content}.{copies[record.content]}"
            has_room = len(keys) < (RECORDS_PER_CASE if is_pointed_at else RECORDS_SAMPLED)
            if has_room and key not in keys:
                keys.add(key)
                self._db.execute(
                    "INSERT INTO records VALUES (?, ?, ?, ?, ?)",
                    [number, key, its_step, ticks(record.time), write_record(record)],
                )
