"""Microsoft Entra sign-ins: https://learn.microsoft.com/graph/api/resources/signin

Diagnostic settings write the same record as Graph gives, under `properties`.
"""

from collections.abc import Iterator

import polars as pl

from tocsin.readers.logs.outcomes import logon_if, outcome
from tocsin.readers.logs.structured import JsonFormat, as_events, values_at, without_versions
from tocsin.readers.tables.values import to_address
from tocsin.records import events

_SIGN_IN = (
    *("userPrincipalName", "servicePrincipalName", "userDisplayName", "ipAddress"),
    *("appDisplayName", "resourceDisplayName", "clientAppUsed", "userAgent", "isInteractive"),
    *("deviceDetail.browser", "location.countryOrRegion", "authenticationRequirement"),
    *("authenticationProtocol", "status.errorCode", "status.failureReason", "resourceTenantId"),
)
_PATHS = (*_SIGN_IN, *(f"properties.{path}" for path in _SIGN_IN), "tenantId")

# The sign-in goes on in a later record, after a prompt for a second factor, consent or the like.
_INTERRUPTS = [
    *("16000", "50058", "50072", "50074", "50076", "50079", "50097", "50125", "50140"),
    *("50158", "50199", "65001", "81010"),
]
# A wrong password, a locked account, a disabled one and an unknown one.
_GUESSES = ["50126", "50053", "50057", "50034"]


class Entra(JsonFormat):
    name = events.ENTRA
    marks = (
        r'"createdDateTime"\s*:',
        r'"conditionalAccessStatus"\s*:|"errorCode"\s*:',
        '"ipAddress"',
    )
    time_paths = ("properties.createdDateTime", "createdDateTime")

    def complete(self, ordered: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        for records in ordered:
            either = {path: pl.coalesce(f"properties.{path}", path) for path in _SIGN_IN}
            found = values_at(records["fields"], *_PATHS).select("tenantId", **either)
            origin = to_address(found["ipAddress"])
            yield as_events(records, found.select(origin=origin, **_columns()))


def _columns() -> dict[str, pl.Expr]:
    code, protocol = pl.col("status.errorCode"), pl.col("authenticationProtocol")
    is_interactive = pl.col("isInteractive").ne_missing("false")
    is_over = ~code.is_in(_INTERRUPTS)
    person = pl.col("userPrincipalName").str.to_lowercase()
    return {
        "host": pl.coalesce("tenantId", "resourceTenantId"),
        "program": pl.col("appDisplayName"),
        "action": pl.when(person.is_null() & pl.col("servicePrincipalName").is_not_null())
        .then(pl.lit("service principal sign-in"))
        .when(is_interactive)
        .then(pl.lit("sign-in"))
        .otherwise(pl.lit("non-interactive sign-in")),
        "user": pl.coalesce(person, "servicePrincipalName", "userDisplayName"),
        "object": pl.col("resourceDisplayName"),
        "method": pl.when(protocol != "none").then(protocol).otherwise("authenticationRequirement"),
        "channel": pl.col("clientAppUsed"),
        "agent": without_versions(pl.coalesce("userAgent", "deviceDetail.browser")),
        "place": pl.col("location.countryOrRegion"),
        "status": code,
        "outcome": outcome(code == "0", (code != "0") & is_over),
        "category": logon_if((is_interactive & is_over) | code.is_in(_GUESSES)),
        "message": pl.when(code != "0").then("status.failureReason"),
    }
