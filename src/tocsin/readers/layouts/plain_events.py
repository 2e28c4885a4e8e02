"""Plain tables of events. Every column is kept, and what rules need is added beside them."""

import re
from collections.abc import Callable
from dataclasses import replace

import polars as pl

from tocsin.readers.layouts import plain_logons as logons
from tocsin.readers.layouts.known import free_name
from tocsin.readers.layouts.planning import LABEL, Column, Plan, mostly
from tocsin.readers.layouts.survey import Tally
from tocsin.readers.logs.templates import templates_of
from tocsin.readers.tables import values
from tocsin.readers.tables.table import Table
from tocsin.records import events
from tocsin.records.batch import PROVENANCE, Layout
from tocsin.records.columns import CLASH_PREFIX, column_key, find_column
from tocsin.records.errors import InputError
from tocsin.records.reading import ReadOptions

NAME = "plain table of events"

TIME_NAMES = (
    "time_created|time_generated|created_at|created|created_date_time|creation_time|creation_date"
    "|occurred_at|logged_at|published|event_date|event_timestamp|log_time|utc_time|time_utc"
    "|date_utc|date_and_time|login_time|when"
)
# Beside a `username`, the `user` is a full name, which two people can share.
_USER = (
    "username|user_principal_name|upn|user|account|account_name|src_user|source_user|actor"
    "|principal|login|user_email|user_id|actor_name|actor_email|employee|employee_id|email"
)
_ORIGIN = (
    "origin|src_ip|source_ip|client_ip|remote_ip|ip|ip_address|ip_addr|src_addr|source_address"
    "|source_ip_address|client_address|client_ip_address|remote_addr|remote_address|rhost"
)
_MAYBE_ORIGIN = "src|source|client|from|address"
_HOST = "host|hostname|computer|computer_name|machine|machine_name|device|device_name|pc|server"
_MESSAGE = "message|msg|log_message|event_message|log|raw|description|details"

# These are matched against `column_key`.
_ID = re.compile(
    r"unnamed\d*|index|idx|row|rownum(ber)?|no|seq(uence)?(no|num(ber)?)?|line(no|number)?|offset"
    r"|p?pid|tid|.*(process|thread|session|request|correlation|trace|span|record|logon|row)"
    r"(id|guid|pid)|(src|source|client|remote)port|sport|idorigp"
)
_MAYBE_ID = re.compile(r".*(id|ids|number|port)|record")
_DISTINCT_SHARE = 0.9


class EventPlan(Plan):
    def __init__(self, table: Table, tallies: dict[str, Tally], options: ReadOptions) -> None:
        super().__init__(table, tallies)
        # Without a header, nothing but its cells can show which column is the time.
        dated = (name for name in tallies if not table.has_header and self._holds_times(name))
        self._map_time(options, next(dated, TIME_NAMES))
        self.columns = dict(self.mapped)
        self._entity = self._find_entity(options.entity)
        if self._entity:
            self._verbatim.add(self._entity)
            self.columns["entity"] = Column(self._entity, _as_text)
        used = {column.origin for column in self.mapped.values()}
        for origin in tallies:
            if origin not in used:
                self._keep(origin)
        self._derive()
        self._add_templates()

    def layout(self) -> Layout:
        return Layout(NAME, events.KIND, passengers=self.passengers() | {"line"}, is_plain=True)

    def _find_entity(self, wanted: str | None) -> str | None:
        if wanted is None:
            return self._filled(f"entity|{_USER}") or self._filled(_HOST) or self._origin()
        if found := find_column(self._tallies, wanted.removeprefix(CLASH_PREFIX)):
            return found
        raise InputError(no_such_entity(wanted, list(self._tallies)))

    def _filled(self, spellings: str) -> str | None:
        found = self._names.every(spellings)
        return next((name for name in found if self._tallies[name].filled), None)

    def _origin(self) -> str | None:
        maybe, sample = self._filled(_MAYBE_ORIGIN), self._table.sample
        is_address = maybe and mostly(values.is_address(sample[maybe]), sample[maybe])
        return self._filled(_ORIGIN) or (maybe if is_address else None)

    def _keep(self, origin: str) -> None:
        """A column with a name from the schema of events has that type, or else makes way."""
        is_passenger = origin == self._entity or self._is_passenger(origin)
        name, column = origin, self.kept(origin, is_passenger)
        has_schemas_type = events.SCHEMA.get(origin) == pl.String and origin != "entity"
        if has_schemas_type or origin == self._entity:
            self._verbatim.add(origin)
            column = Column(origin, _as_text, is_passenger=is_passenger)
        if not has_schemas_type and (origin in PROVENANCE or origin in events.SCHEMA):
            name = free_name(CLASH_PREFIX + origin, self.columns, self._tallies)
        self.columns[name] = column

    def _is_passenger(self, name: str) -> bool:
        key = column_key(name.removeprefix(CLASH_PREFIX))
        if name in PROVENANCE and list(self._tallies)[:2] == list(PROVENANCE):
            return True
        if _ID.fullmatch(key) or LABEL.fullmatch(key):
            return True
        if _MAYBE_ID.fullmatch(key) and name in self._table.sample:
            # `event_id` is a code in one log, and a serial number in the next.
            cells = self._table.sample[name].drop_nulls()
            if cells.n_unique() >= len(cells) * _DISTINCT_SHARE > 0:
                return True
        return self._is_row_index(name) or self._holds_times(name)

    def _derive(self) -> None:
        """Copies under the schema's names. They are passengers, so that nothing counts twice."""
        self._add("user", self._filled(_USER), _as_text)
        self._add("origin", self._origin(), values.to_address)
        self._add("host", self._filled(_HOST), _as_text)
        self._add_outcomes()

    def _add_outcomes(self) -> None:
        sample = self._table.sample
        actions = self._names.every(logons.ACTION)
        marker = next((name for name in actions if logons.to_category(sample[name]).count()), None)
        for name in filter(None, [*self._names.every(logons.RESULT), marker]):
            read = logons.outcome_reader(name)
            if read(sample[name]).count():
                self._add("outcome", name, read)
        result = self.columns["outcome"].origin if "outcome" in self.columns else None
        if marker:
            self._add_category(marker, logons.to_category)
        elif result and self._are_all_logons(result):
            self._add_category(result, logons.all_logons)

    def _add_category(self, origin: str, parse: Callable[[pl.Series], pl.Series]) -> None:
        if "category" in self.columns:
            other = free_name(f"{CLASH_PREFIX}category", self.columns, self._tallies)
            self.columns[other] = self.columns.pop("category")
        self._add("category", origin, parse)

    def _are_all_logons(self, result: str) -> bool:
        if self._names.has(logons.LOGON_RESULT):
            return True
        user, origin = self._filled(_USER), self._origin()
        if not (user and origin) or self._filled(logons.ACTION):
            return False
        told = {user, origin, result, self._filled(_HOST), self._entity}
        others = (
            column.origin
            for name, column in self.columns.items()
            if not (column.is_passenger or name == "time" or column.origin in told)
            if self._tallies[column.origin].filled
        )
        return logons.speak_of_logons(self._tallies) or logons.are_circumstances(others)

    def _add_templates(self) -> None:
        """Free text hardly ever repeats, so its template is the feature in its place."""
        origin = self._filled(_MESSAGE)
        if not origin or origin == self._entity or self._tallies[origin].dtype() != pl.String:
            return
        self._add("message", origin, _as_text)
        self.columns[origin] = replace(self.columns[origin], is_passenger=True)
        name = free_name("template" if "action" in self.columns else "action", self.columns)
        self.columns[name] = Column(
            origin, lambda cells: templates_of(_as_text(cells)), is_derived=True
        )

    def _add(self, name: str, origin: str | None, parse: Callable[[pl.Series], pl.Series]) -> None:
        if origin and name not in self.columns:
            self.columns[name] = Column(origin, parse, is_passenger=True, is_derived=True)


def no_such_entity(wanted: str, columns: list[str]) -> str:
    return f"it has no column {wanted!r} for --entity; it has {', '.join(columns):.500}"


def _as_text(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.String)
