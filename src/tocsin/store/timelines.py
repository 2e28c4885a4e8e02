"""What one host or user did, in order: from a store's cases, or from any inputs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

import polars as pl

from tocsin.records.allowing import Suppression, names_match
from tocsin.records.batch import TIME, Batch, column_or_null
from tocsin.records.errors import InputError
from tocsin.store.documents import ticks
from tocsin.store.gathering import with_lines
from tocsin.store.queue import Query
from tocsin.store.raw import RawRecord, raw_records
from tocsin.store.store import Store

_HOSTS = ("src_ip", "dst_ip", "src_mac", "origin", "host", "entity")
_USERS = ("user", "target_user", "entity", "sender", "recipient")


@dataclass(frozen=True)
class Step:
    """A record, or the start of a finding, which has an `action`."""

    time: datetime | None
    record: RawRecord | None = None
    action: str | None = None
    case: str | None = None


@dataclass(frozen=True)
class Timeline:
    """The first steps, and how many there are in all."""

    steps: tuple[Step, ...]
    total: int


@dataclass(frozen=True)
class Pivot:
    """Whose timeline, and when. `host` may be a network; `until` is excluded."""

    host: str | None = None
    user: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    limit: int = 1000

    def __post_init__(self) -> None:
        if bool(self.host) == bool(self.user):
            raise InputError("a timeline is of one host or one user")
        for edge in ("since", "until"):
            if time := getattr(self, edge):
                object.__setattr__(
                    self, edge, time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC)
                )
        if "*" in self.name:
            raise InputError("a timeline takes a name or a network, and no wildcard")

    @property
    def name(self) -> str:
        spelled = Suppression(host=self.host, user=self.user)
        return spelled.host or spelled.user or ""

    @property
    def columns(self) -> tuple[str, ...]:
        return _HOSTS if self.host else _USERS

    def is_in_time(self, time: datetime | None) -> bool:
        if time is None:
            return not (self.since or self.until)
        return (not self.since or self.since <= time) and (not self.until or time < self.until)


def stored_timeline(store: Store, pivot: Pivot) -> Timeline:
    """The findings that name it, and their kept records that do."""
    name, steps, total = pivot.name, list[Step](), 0
    query = Query((), subject=name, since=pivot.since, until=pivot.until, limit=None)
    for line in store.queue(query).cases:
        own = [
            Step(f.start, action=f"{f.actor or ''} {f.action}".strip(), case=line.id)
            for f in store.case(line.id).whole.timeline
            if _names(name, [f.actor, *f.targets, *f.scope.get("user", ())])
        ]
        own += [
            Step(record.time, record, case=line.id)
            for record in store.records(line.id)
            if _names(name, map(record.fields.get, pivot.columns))
        ]
        own = [step for step in own if pivot.is_in_time(step.time)]
        steps, total = _first([*steps, *own], pivot.limit), total + len(own)
    return Timeline(tuple(steps), total)


def read_timeline(batches: Iterable[Batch], pivot: Pivot) -> Timeline:
    """Every record that names it."""
    steps, total = list[Step](), 0
    for batch in batches:
        rows = batch.table.filter(_is_named(batch.table, pivot), *_is_timely(batch.table, pivot))
        total += len(rows)
        if rows.schema.get("time") == TIME:
            rows = rows.sort("time", maintain_order=True)
        records = raw_records(Batch(batch.layout, rows.head(pivot.limit)))
        steps = _first([*steps, *(Step(r.time, r) for r in records)], pivot.limit)
    lined = with_lines([step.record for step in steps if step.record])
    return Timeline(tuple(Step(record.time, record) for record in lined), total)


def _is_named(table: pl.DataFrame, pivot: Pivot) -> pl.Series:
    name, found = pivot.name, pl.repeat(False, len(table), eager=True)
    for column in pivot.columns:
        if table.schema.get(column) == pl.String:
            meant = [value for value in table[column].unique() if _names(name, [value])]
            found |= table[column].is_in(meant).fill_null(False)
    return found


def _is_timely(table: pl.DataFrame, pivot: Pivot) -> Iterator[pl.Expr]:
    time = column_or_null(table, "time", TIME)
    if pivot.since:
        yield time >= pivot.since
    if pivot.until:
        yield time < pivot.until


def _names(name: str, values: Iterable[object]) -> bool:
    return any(isinstance(value, str) and names_match(name, value) for value in values)


def _first(steps: list[Step], most: int) -> list[Step]:
    """A finding comes before its first record."""
    return sorted(steps, key=lambda step: (ticks(step.time) or 0, step.record is not None))[:most]
