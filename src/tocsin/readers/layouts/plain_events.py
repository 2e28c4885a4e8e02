"""Plain tables of events. Every column is kept, and what rules need is added beside them."""

import re
from collections.abc import Callable
from dataclasses import replace

import polars as pl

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
_USER = (
    "user|username|account|account_name|user_principal_name|upn|src_user|source_user|actor"
    "|principal|login|user_email|user_id|actor_name|actor_email|employee|employee_id|email"
)
_ORIGIN = (
    "origin|src_ip|source_ip|client_ip|remote_ip|ip|ip_address|ip_addr|src_addr|source_address"
    "|source_ip_address|client_address|client_ip_address|remote_addr|remote_address|rhost"
)
_MAYBE_ORIGIN = "src|source|client|from|address"
_HOST = "host|hostname|computer|computer_name|machine|machine_name|device|device_name|pc|server"
_LOGON_RESULT = "login_result|logon_result|auth_result|login_status|login_success|login_successful"
_RESULT = f"{_LOGON_RESULT}|outcome|result|event_outcome|status|success|successful|succeeded"
_MESSAGE = "message|msg|log_message|event_message|log|raw|description|details"
_ACTION = "action|event|event_type|event_name|event_action|activity|operation|orientation|type"

_SUCCESS = r"succe(ss(ful)?|eded)|ok|accept(ed)?|allow(ed)?|granted|pass(ed)?"
_FAILURE = r"fail(ed|ure)?|denied|deny|reject(ed)?|invalid|blocked"
_LOGON = r"(log[ _-]?[io]n|sign[ _-]?in|auth(enticat(e|ion))?)"
_JOINT = r"[ ._:-]?"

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
        found = filter(None, map(self._names.find, spellings.split("|")))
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
        sample = self._table.sample
        actions = list(filter(None, map(self._names.find, _ACTION.split("|"))))
        logons = next((name for name in actions if _to_category(sample[name]).count()), None)
        for name in filter(None, map(self._names.find, _RESULT.split("|"))):
            read = _flag_to_outcome if "succe" in column_key(name) else _to_outcome
            if read(sample[name]).count():
                self._add("outcome", name, read)
                if self._names.has(_LOGON_RESULT) or self._tells_only_who_and_whence(name):
                    self._add("category", name, _all_logons)
        if logons and _to_outcome(sample[logons]).count():
            self._add("outcome", logons, _to_outcome)
        self._add("category", logons, _to_category)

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

    def _tells_only_who_and_whence(self, result: str) -> bool:
        """What else could a user do from an address, with success or failure, but log on?"""
        user, origin = self._filled(_USER), self._origin()
        told = {user, origin, result, self._filled(_HOST), self._entity}
        others = [
            name
            for name, column in self.columns.items()
            if not (column.is_passenger or name == "time" or column.origin in told)
            if not re.search("country|city|location|agent|method|browser", column_key(name))
        ]
        return bool(user and origin) and not others

    def _add(self, name: str, origin: str | None, parse: Callable[[pl.Series], pl.Series]) -> None:
        if origin and name not in self.columns:
            self.columns[name] = Column(origin, parse, is_passenger=True, is_derived=True)


def no_such_entity(wanted: str, columns: list[str]) -> str:
    return f"it has no column {wanted!r} for --entity; it has {', '.join(columns):.500}"


def _as_text(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.String)


def _to_outcome(cells: pl.Series) -> pl.Series:
    def meaning(word: str) -> str | None:
        bare = re.sub(rf"{_JOINT}(user{_JOINT})?{_LOGON}{_JOINT}", "", word.lower())
        if re.fullmatch(_SUCCESS, bare):
            return "success"
        return "failure" if re.fullmatch(_FAILURE, bare) else None

    return values.translate(_as_text(cells), meaning, pl.String()).cast(events.OUTCOME)


def _flag_to_outcome(cells: pl.Series) -> pl.Series:
    is_success = values.to_boolean(_as_text(cells), abbreviated=True)
    return is_success.replace_strict({True: "success", False: "failure"}, default=None).cast(
        events.OUTCOME
    )


def _to_category(cells: pl.Series) -> pl.Series:
    result = f"({_SUCCESS}|{_FAILURE}|attempt)"
    pattern = rf"(?i)^({result}{_JOINT})?(user{_JOINT})?{_LOGON}({_JOINT}{result})?$"
    return values.only(_all_logons(cells), _as_text(cells).str.contains(pattern))


def _all_logons(cells: pl.Series) -> pl.Series:
    return pl.repeat(events.LOGON, len(cells), eager=True)
