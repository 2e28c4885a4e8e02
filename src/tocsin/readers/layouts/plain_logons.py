"""Which rows of a plain table are attempts to log on, and how they ended."""

import re
from collections.abc import Callable, Iterable

import polars as pl

from tocsin.readers.tables import values
from tocsin.records import events
from tocsin.records.columns import column_key

LOGON_RESULT = (
    "login_result|logon_result|sign_in_result|auth_result|login_status|logon_status|sign_in_status"
    "|auth_status|login_outcome|login_success|login_successful"
)
RESULT = f"{LOGON_RESULT}|outcome|result|event_outcome|status|success|successful|succeeded"
ACTION = "action|event|event_type|event_name|event_action|activity|operation|orientation|type"

_SUCCESS = r"succe(ss(ful)?|eded)|ok|accept(ed)?|allow(ed)?|granted|pass(ed)?"
_FAILURE = r"fail(ed|ure)?|denied|deny|reject(ed)?|invalid|blocked"
_LOGON = r"(log[ _-]?[io]n|sign[ _-]?in|auth(enticat(e|ion))?)"
_JOINT = r"[ ._:-]?"

_ABOUT_A_LOGON = re.compile("(log[io]n|signin)(error|fail|attempt|type|method|time|date|url)")
# The words of columns that tell who tried, from where, with what, and why it failed.
_CIRCUMSTANCE = re.compile(
    "users?|username|name|display|first|last|full|email|account|department|role|tenant|domain|org"
    "|ip|address|src|source|remote|port|asn|isp|network|vpn|proxy|geo|location|country|region|state"
    "|city|lat|latitude|lon|longitude|app|application|service|client|device|os|operating|system"
    "|platform|browser|agent|useragent|version|protocol|auth|authentication|method|mfa|2fa|factor"
    "|multifactor|login|logon|failure|error|reason|code|status|result|risk|level|score|type|id"
    "|is|used|[0-9]+"
)
_WORD = re.compile(r"[0-9]?[A-Z]+(?![a-z])|[A-Z0-9]?[^\W_A-Z0-9]+|[0-9]+")


def speak_of_logons(columns: Iterable[str]) -> bool:
    """As "Sign-in error code" does, and "Last login time" does not."""
    return any(_ABOUT_A_LOGON.match(column_key(name)) for name in columns)


def are_circumstances(columns: Iterable[str]) -> bool:
    """If no column says what was done, what could a user fail at from an address but to log on?"""
    words = (word.lower() for name in columns for word in _WORD.findall(name))
    return all(map(_CIRCUMSTANCE.fullmatch, words))


def outcome_reader(column: str) -> Callable[[pl.Series], pl.Series]:
    return _flag_to_outcome if "succe" in column_key(column) else _to_outcome


def _to_outcome(cells: pl.Series) -> pl.Series:
    def meaning(word: str) -> str | None:
        bare = re.sub(rf"{_JOINT}(user{_JOINT})?{_LOGON}{_JOINT}", "", word.lower())
        if re.fullmatch(_SUCCESS, bare):
            return "success"
        return "failure" if re.fullmatch(_FAILURE, bare) else None

    return values.translate(cells.cast(pl.String), meaning, pl.String()).cast(events.OUTCOME)


def _flag_to_outcome(cells: pl.Series) -> pl.Series:
    is_success = values.to_boolean(cells.cast(pl.String), abbreviated=True)
    return is_success.replace_strict({True: "success", False: "failure"}, default=None).cast(
        events.OUTCOME
    )


def to_category(cells: pl.Series) -> pl.Series:
    result = f"({_SUCCESS}|{_FAILURE}|attempt)"
    pattern = rf"(?i)^({result}{_JOINT})?(user{_JOINT})?{_LOGON}({_JOINT}{result})?$"
    return values.only(all_logons(cells), cells.cast(pl.String).str.contains(pattern))


def all_logons(cells: pl.Series) -> pl.Series:
    return pl.repeat(events.LOGON, len(cells), eager=True)
