"""Windows events, from the flat `fields` that `evtx` makes, in the schema of events."""

from collections.abc import Iterator

import polars as pl

from tocsin.readers.logs.outcomes import outcome
from tocsin.readers.logs.sids import NOBODY, Sids
from tocsin.readers.logs.structured import Format, as_events, values_at
from tocsin.readers.logs.templates import without_ids
from tocsin.readers.logs.windows_logons import CHECK, counted_once
from tocsin.readers.logs.windows_names import EVENT_NAMES, LOGON_TYPES, SECURITY, SERVICES
from tocsin.readers.tables.values import to_address
from tocsin.records import events

_LOGONS, _CHECKS = [4624, 4625], [4768, 4771, 4776]
# In these the "target" is the one who acts.
_BY_TARGET = [*_LOGONS, *_CHECKS, 4627, 4634, 4647, 4769, 4770, 4800, 4801, 4802, 4803]
# In these it is a group.
_ON_GROUPS = [*range(4727, 4736), 4737, *range(4744, 4765), 4799]
# Logons by a person or a tool, unlike those of services, tasks and `runas /netonly`.
_ATTEMPTED = ["2", "3", "7", "8", "10", "11", "12", "13"]
_NOT_PEOPLE = r"\$$|^(?:anonymous logon|system|(?:dwm|umfd)-\d+)$"

_NAMED_SIDS = {
    "SubjectUserSid": "SubjectUserName",
    "TargetUserSid": "TargetUserName",
    "TargetSid": "TargetUserName",
}
_NAMING = ("EventID", "Provider_Name", "UserID", "NewTargetUserName", "param7", "Data")
_OBJECTS = (
    *("ServiceName", "TaskName", "NewProcessName", "Image", "ShareName", "ObjectName", "ObjectDN"),
    *("ThreatName", "Data_Channel", "Application", "ProcessName"),
)
_MESSAGES = (
    *("CommandLine", "ImagePath", "ServiceFileName", "ScriptBlockText", "TargetFilename"),
    *("TargetObject", "QueryName", "RelativeTargetName", "Data"),
)
_ORIGINS = ("IpAddress", "ClientAddress", "Address", "WorkstationName", "Workstation", "ClientName")
_PATHS = dict.fromkeys(
    (
        *(*_NAMING, *_NAMED_SIDS, *_NAMED_SIDS.values(), *_OBJECTS, *_MESSAGES, *_ORIGINS),
        *("Computer", "Keywords", "User", "UserSid", "AccountName", "MemberSid", "MemberName"),
        *("LogonType", "AuthenticationPackageName", "Status", "SubStatus", "param1", "param2"),
        *("ElevatedToken", "TargetLinkedLogonId"),
    )
)
_ACTIONS = {
    f"{provider.lower()} {number}": f"{number} {name}"
    for provider, names in EVENT_NAMES.items()
    for number, name in names.items()
}
_PROVIDER = pl.col("Provider_Name")


class WindowsEvents(Format):
    name = events.WINDOWS

    def __init__(self) -> None:
        self._sids = Sids()

    def preview(self, records: pl.DataFrame) -> pl.DataFrame:
        found = _values(records, *_NAMING, *_NAMED_SIDS, *set(_NAMED_SIDS.values()))
        # The request to shut down is the one common event in System that has a SID and its name.
        is_shutdown = (_PROVIDER.str.to_lowercase() == "user32") & (pl.col("EventID") == "1074")
        asker = pl.coalesce("param7", pl.col("Data").str.extract(r'([^\\"]+)"\]$'))
        pairs = [
            *((pl.col(sid), pl.col(name)) for sid, name in _NAMED_SIDS.items()),
            (pl.col("TargetSid"), pl.col("NewTargetUserName")),
            (pl.when(is_shutdown).then("UserID"), asker),
        ]
        # A failed logon and a request for a ticket give the name as it was typed.
        found = found.filter(~_is_security([4625, *_CHECKS]))
        self._sids.learn(
            pl.concat(found.select("time", sid=sid, name=_account(name)) for sid, name in pairs)
        )
        return records

    def complete(self, ordered: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        return counted_once(map(self._events, ordered))

    def _events(self, records: pl.DataFrame) -> pl.DataFrame:
        found = _values(records, *_PATHS)
        subject = pl.when(pl.col("SubjectUserSid") != NOBODY).then("SubjectUserSid")
        found = found.with_columns(sid=pl.coalesce(subject, "UserSid", "UserID"))
        found = found.with_columns(
            sid_name=self._sids.names(found["sid"], found["time"]),
            member=self._sids.names(found["MemberSid"], found["time"]),
        )
        made = found.with_columns(user=_user()).select("user", **_columns())
        return as_events(records, made.with_columns(origin=to_address(made["origin"])))


def _values(records: pl.DataFrame, *names: str) -> pl.DataFrame:
    found = values_at(records["fields"], *names)
    return found.select(pl.when(pl.all() != "-").then(pl.all()), time=records["time"])


def _is_security(ids: list[int]) -> pl.Expr:
    return ((_PROVIDER == SECURITY) & pl.col("EventID").is_in(list(map(str, ids)))).fill_null(False)


def _account(name: pl.Expr) -> pl.Expr:
    """Without its domain, and in lower case: events spell both as they were typed."""
    return name.str.replace(r"^.*\\(.)", "${1}").str.to_lowercase()


def _user() -> pl.Expr:
    target = pl.col("TargetUserName")
    # The system acts under its machine's name.
    is_system = pl.col("sid") == "S-1-5-18"
    subject = pl.when(is_system).then("sid_name").otherwise("SubjectUserName")
    named = (
        pl.when(_is_security([4769, 4770]))
        .then(target.str.replace(r"@[^@]*$", ""))
        .when(_is_security(_BY_TARGET))
        .then(target)
        .when(_is_security([4778, 4779]))
        .then("AccountName")
        .otherwise(pl.coalesce("User", subject, "sid_name"))
    )
    return _account(named).fill_null(pl.when(~_is_security(_BY_TARGET)).then("sid"))


def _columns() -> dict[str, pl.Expr]:
    is_on_group, is_service = _is_security(_ON_GROUPS), _PROVIDER == SERVICES
    listed_name = pl.col("MemberName").str.extract(r"^(?i:cn)=((?:[^,\\]|\\.)+)")
    member = pl.coalesce("member", listed_name.str.to_lowercase(), "MemberSid")
    target = _account(pl.coalesce("NewTargetUserName", "TargetUserName"))
    thing = pl.coalesce(
        pl.when(is_on_group).then("TargetUserName"), *_OBJECTS, pl.when(is_service).then("param1")
    )
    is_substatus = pl.col("SubStatus") != "0x0"
    is_kerberos = _is_security([4768, 4769, 4770, 4771])
    package = (
        pl.when(is_kerberos)
        .then(pl.lit("Kerberos"))
        .when(_is_security([4776]))
        .then(pl.lit("NTLM"))
    )
    return {
        "host": pl.col("Computer"),
        "program": _PROVIDER,
        "action": (_PROVIDER.str.to_lowercase() + " " + pl.col("EventID")).replace_strict(
            _ACTIONS, default=pl.concat_str("EventID", _PROVIDER, separator=" ", ignore_nulls=True)
        ),
        "origin": _origin(),
        "target_user": pl.when(is_on_group)
        .then(member)
        .when(~_is_security(_BY_TARGET))
        .then(target),
        "object": without_ids(thing),
        "method": package.otherwise("AuthenticationPackageName"),
        "channel": pl.col("LogonType").replace(LOGON_TYPES),
        "status": pl.when(is_service)
        .then(without_ids(pl.col("param2")))
        .when(is_substatus)
        .then("SubStatus")
        .otherwise("Status"),
        "outcome": _outcome(),
        "category": _category(),
        "message": pl.coalesce(_MESSAGES),
    }


def _origin() -> pl.Expr:
    """A logon at the keyboard comes from nowhere else."""
    # Outside Remote Desktop's log, `Address` is anything at all.
    is_remote_desktop = _PROVIDER.str.contains("TerminalServices")
    places = (pl.when(is_remote_desktop).then(n) if n == "Address" else pl.col(n) for n in _ORIGINS)
    origin = pl.coalesce(places).str.strip_prefix("::ffff:").str.strip_chars_start("\\")
    machine = pl.col("Computer").str.extract(r"^([^.]*)").str.to_uppercase()
    is_local = origin.is_in(["127.0.0.1", "::1", "LOCAL", ""]) | (
        origin.str.to_uppercase() == machine
    )
    return pl.when(~is_local.fill_null(False)).then(origin)


def _outcome() -> pl.Expr:
    """Two bits of the keywords say whether what was audited succeeded."""
    audit = pl.col("Keywords").str.extract(r"^0x[0-9a-fA-F]{0,2}([12])[0-9a-fA-F]{13}$")
    is_refused = _is_security([4625, 4771]) | (_is_security(_CHECKS) & (pl.col("Status") != "0x0"))
    return outcome((audit == "2") | _is_security([4624]), (audit == "1") | is_refused)


def _category() -> pl.Expr:
    # An administrator's logon is written twice: once with the full token, once with the limited.
    is_twin = (pl.col("ElevatedToken") == "%%1843") & (pl.col("TargetLinkedLogonId") != "0x0")
    is_attempt = _is_security(_LOGONS) & pl.col("LogonType").is_in(_ATTEMPTED)
    return (
        pl.when(pl.col("user").str.contains(_NOT_PEOPLE) | is_twin)
        .then(None)
        .when(is_attempt)
        .then(pl.lit(events.LOGON))
        .when(_is_security(_CHECKS))
        .then(pl.lit(CHECK))
    )
