"""Okta's System Log: https://developer.okta.com/docs/reference/system-log-query/"""

from collections.abc import Iterator

import polars as pl

from tocsin.readers.logs.outcomes import logon_if, outcome
from tocsin.readers.logs.structured import JsonFormat, as_events, values_at, without_versions
from tocsin.readers.logs.templates import without_ids
from tocsin.readers.tables.values import to_address
from tocsin.records import events

_PATHS = (
    *("eventType", "displayMessage", "actor.alternateId", "actor.displayName"),
    *("outcome.result", "outcome.reason", "client.ipAddress", "client.device"),
    *("client.userAgent.rawUserAgent", "client.geographicalContext.country"),
    *("authenticationContext.credentialType", "debugContext.debugData.factor"),
)
_TARGETS = {"target": ("type", "alternateId", "displayName")}
_PEOPLE = ["User", "AppUser"]
_UNKNOWN = "unknown"


class Okta(JsonFormat):
    name = events.OKTA
    marks = (r'"eventType"\s*:', r'"published"\s*:', r'"actor"\s*:')
    time_paths = ("published",)

    def complete(self, ordered: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        for records in ordered:
            found = values_at(records["fields"], *_PATHS, lists=_TARGETS)
            origin = to_address(found["client.ipAddress"])
            yield as_events(records, found.select(origin=origin, **_columns()))


def _columns() -> dict[str, pl.Expr]:
    result, actor = pl.col("outcome.result"), pl.col("actor.alternateId")
    method = pl.coalesce("authenticationContext.credentialType", "debugContext.debugData.factor")
    return {
        "program": pl.lit("okta"),
        "action": pl.col("eventType"),
        "user": pl.when(actor != _UNKNOWN)
        .then(actor.str.to_lowercase())
        .otherwise("actor.displayName"),
        "target_user": _target(is_person=True).str.to_lowercase(),
        "object": without_ids(_target(is_person=False)),
        "method": method,
        "channel": pl.col("client.device"),
        "agent": without_versions(pl.col("client.userAgent.rawUserAgent")),
        "place": pl.col("client.geographicalContext.country"),
        "status": without_ids(pl.coalesce("outcome.reason", result)),
        "outcome": outcome(result.is_in(["SUCCESS", "ALLOW"]), result.is_in(["FAILURE", "DENY"])),
        # The other events of a sign-in are its factors, its policies and the apps it opens.
        "category": logon_if(pl.col("eventType") == "user.session.start"),
        "message": pl.col("displayMessage"),
    }


def _target(*, is_person: bool) -> pl.Expr:
    field = pl.element().struct.field
    name = pl.when(field("alternateId") != _UNKNOWN).then(field("alternateId"))
    wanted = pl.when(field("type").is_in(_PEOPLE) == is_person)
    names = pl.col("target").list.eval(wanted.then(name.otherwise(field("displayName"))))
    return names.list.drop_nulls().list.first()
