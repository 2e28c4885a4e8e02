"""The queue: cases listed and counted from their lines alone."""

import json
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from sqlite3 import Row
from typing import Literal

import numpy as np

from tocsin.records.allowing import as_network
from tocsin.records.evidence import Severity
from tocsin.store.database import Connection
from tocsin.store.documents import as_json, moment, plain, ticks
from tocsin.store.standing import DAY_TICKS, SUBJECT, address_range
from tocsin.store.verdicts import Status

_ORDERS = {"worst": "place", "newest": "start DESC", "oldest": "start"}
_MOST_CHARACTERS, _LARGEST = 500, (1 << 63) - 1


@dataclass(frozen=True)
class Query:
    """Which cases to list. A filter that is empty lets all pass.

    Attributes:
        statuses: If empty, all but the withdrawn.
        subject: A host, network, user, sender or file hash that the case names.
        text: Words, or their starts, that are all in its subjects, steps or reasons.
        since: With `until`, which is excluded, a time in which the case was going on.
        day: The UTC day on which it began.
        over_budget: Only the cases that the daily budget cut, or only the others.
        limit: None for all.
    """

    statuses: Collection[Status] = (Status.OPEN,)
    severities: Collection[Severity] = ()
    kinds: Collection[str] = ()
    subject: str = ""
    text: str = ""
    since: datetime | None = None
    until: datetime | None = None
    day: date | None = None
    over_budget: bool | None = None
    order: Literal["worst", "newest", "oldest"] = "worst"
    limit: int | None = 50
    offset: int = 0


@dataclass(frozen=True)
class Listed:
    """A case's line in the queue. It tells of the findings that are not suppressed.

    Attributes:
        subjects: The first few.
        is_back: It had a verdict, and is open again for what that does not cover.
        gist: It changes when the case gains something that a verdict would not have covered.
    """

    id: str
    status: Status
    severity: Severity
    kind: str
    title: str
    start: datetime | None
    end: datetime | None
    records: int
    succeeded: bool | None
    subjects: tuple[str, ...]
    is_over_budget: bool
    is_back: bool
    notes: int
    gist: str


@dataclass(frozen=True)
class Page:
    """Some lines of the queue, and counts of all that the query finds.

    Attributes:
        statuses: With `severities` and `kinds`, each counted as if its own filter were not set.
        days: By the UTC day of their start, and by severity.
    """

    cases: tuple[Listed, ...]
    total: int
    statuses: Counter[Status]
    severities: Counter[Severity]
    kinds: Counter[str]
    days: dict[date, Counter[Severity]]


def page(db: Connection, query: Query) -> Page:
    where, values = _conditions(db, query)
    statuses = set(query.statuses) or set(Status) - {Status.WITHDRAWN}
    found = Page((), 0, Counter(), Counter(), Counter(), {})
    groups = db.execute(
        "SELECT status, severity, kind, day, count(*) FROM cases INDEXED BY cases_by_status "
        f"WHERE {where} GROUP BY 1, 2, 3, 4",
        values,
    )
    days: Counter[tuple[int, int]] = Counter()
    total = 0
    for status, severity, kind, day, count in groups:
        has_status = status in statuses
        has_severity = not query.severities or severity in query.severities
        has_kind = not query.kinds or kind in query.kinds
        if has_severity and has_kind:
            found.statuses[Status(status)] += count
        if has_status and has_kind:
            found.severities[Severity(severity)] += count
        if has_status and has_severity:
            found.kinds[kind] += count
        if has_status and has_severity and has_kind:
            total += count
            if day is not None:
                days[day, severity] += count
    for (day, severity), count in sorted(days.items()):
        found.days.setdefault(moment(day * DAY_TICKS).date(), Counter())[Severity(severity)] = count

    facets: dict[str, Collection[object]] = {
        "status": statuses,
        "severity": query.severities,
        "kind": list(map(plain, query.kinds)),
    }
    for column, allowed in facets.items():
        if allowed:
            where += f" AND {column} IN ({', '.join('?' * len(allowed))})"
            values += allowed
    index = "cases_by_place" if query.order == "worst" else "cases_by_start"
    offset = max(query.offset, 0)
    limit = min(total - offset, _LARGEST if query.limit is None else query.limit)
    numbers = db.execute(
        f"SELECT number FROM cases INDEXED BY {index} WHERE {where} "
        f"ORDER BY {_ORDERS[query.order]} LIMIT ? OFFSET ?",
        [*values, max(limit, 0), min(offset, total)],
    )
    cases = listed(db, [number for (number,) in numbers])
    return Page(cases, total, found.statuses, found.severities, found.kinds, found.days)


def listed(db: Connection, numbers: list[int]) -> tuple[Listed, ...]:
    rows = db.execute(
        "SELECT cases.*, (SELECT count(*) FROM entries WHERE number = value AND what = 'note') "
        "AS notes FROM json_each(?) JOIN cases ON number = value ORDER BY key",
        [as_json(numbers)],
    )
    return tuple(map(_listed, rows))


def _listed(row: Row) -> Listed:
    line = json.loads(row["line"])
    return Listed(
        id=row["id"],
        status=Status(row["status"]),
        severity=Severity(row["severity"]),
        kind=row["kind"],
        start=moment(row["start"]),
        end=moment(row["end"]),
        is_over_budget=bool(row["over_budget"]),
        notes=row["notes"],
        **line | {"subjects": tuple(line["subjects"])},
    )


def naming(subject: str) -> tuple[str, list[object]]:
    """A query for the numbers of the cases that name a subject."""
    if network := as_network(subject):
        return "SELECT number FROM names WHERE address BETWEEN ? AND ?", [*address_range(network)]
    query = "SELECT number FROM names WHERE role = ? AND name = ?"
    return query, [SUBJECT, plain(subject.casefold())]


def _conditions(db: Connection, query: Query) -> tuple[str, list[object]]:
    """Only these fixed phrases go into the SQL. All that was typed or scanned is a parameter."""
    conditions: list[tuple[str, list[object]]] = [("1", [])]
    if subject := query.subject.strip():
        conditions.append(_among(db, *naming(subject)))
    if words := plain(query.text)[:_MOST_CHARACTERS].replace('"', " ").split():
        # In quotes, nothing has a meaning to the search engine.
        phrases = " ".join(f'"{word}"*' for word in dict.fromkeys(words))
        conditions.append(_among(db, "SELECT rowid AS number FROM words(?)", [phrases]))
    if query.since:
        conditions.append(("end >= ?", [_ticks(query.since)]))
    if query.until:
        conditions.append(("start < ?", [_ticks(query.until)]))
    if query.day:
        first = _ticks(datetime.combine(query.day, time()))
        last = first + DAY_TICKS - 1
        conditions.append(("start BETWEEN ? AND ?", [first, last]))
    if query.over_budget is not None:
        conditions.append(("over_budget = ?", [query.over_budget]))
    where = " AND ".join(phrase for phrase, _ in conditions)
    return where, [value for _, values in conditions for value in values]


def _among(db: Connection, select: str, values: list[object]) -> tuple[str, list[object]]:
    """A byte for each case is several times quicker to make and to consult than `IN` is."""
    (joined,) = db.execute(f"SELECT group_concat(number) FROM ({select})", values).fetchone()
    numbers = np.fromstring(joined or "0", np.int64, sep=",")
    mask = np.zeros(numbers.max() + 1, np.uint8)
    mask[numbers] = 1
    return "substr(?, number + 1, 1) = x'01'", [mask.tobytes()]


def _ticks(given: datetime) -> int:
    return ticks(given.replace(tzinfo=given.tzinfo or UTC))
