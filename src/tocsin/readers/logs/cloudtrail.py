"""AWS CloudTrail.

https://docs.aws.amazon.com/awscloudtrail/latest/userguide/cloudtrail-event-reference-record-contents.html
"""

import re
from collections.abc import Iterator

import polars as pl

from tocsin.readers.logs.aws_roles import Sessions
from tocsin.readers.logs.outcomes import logon_if, outcome
from tocsin.readers.logs.structured import JsonFormat, as_events, values_at, without_versions
from tocsin.readers.logs.templates import without_ids
from tocsin.readers.sorting import KEY
from tocsin.readers.tables.values import to_address
from tocsin.records import events

DIGEST = re.compile(r'\s*\{[^\[]*"digest(StartTime|S3Bucket)"')
NO_RECORDS = re.compile(r'\s*\{\s*"Records"\s*:\s*\[\s*\]\s*\}\s*$')

_GRANT = r'"eventName":"AssumeRole(?:WithSAML|WithWebIdentity)?"'
# The parameters that name what a call acts on, the most telling first.
_OBJECTS = tuple(
    f"requestParameters.{name}"
    for name in (
        *("policyArn", "bucketName", "trailName", "functionName", "secretId", "roleArn"),
        *("roleName", "groupName", "logGroupName", "tableName", "dBSnapshotIdentifier"),
        *("dBInstanceIdentifier", "imageId", "snapshotId", "groupId", "instanceId", "detectorId"),
        *("keyId", "name"),
    )
)
_SHORT_NAMES = {
    "userIdentity.type": "type",
    "userIdentity.userName": "name",
    "userIdentity.arn": "session",
    "userIdentity.accessKeyId": "key",
    "userIdentity.accountId": "account",
    "userIdentity.principalId": "principal",
    "userIdentity.invokedBy": "service",
    "userIdentity.onBehalfOf.userId": "directory_user",
    "userIdentity.sessionContext.sourceIdentity": "source_identity",
    "userIdentity.sessionContext.sessionIssuer.userName": "issuer",
    "responseElements.credentials.accessKeyId": "granted_key",
    "responseElements.assumedRoleUser.arn": "granted_session",
    "responseElements.ConsoleLogin": "login",
    "additionalEventData.MFAUsed": "mfa",
    "requestParameters.userName": "target_user",
    "requestParameters.roleSessionName": "session_name",
}
_PATHS = (
    *("eventName", "eventSource", "eventType", "awsRegion", "sourceIPAddress", "userAgent"),
    *("errorCode", "errorMessage", "recipientAccountId", *_OBJECTS, *_SHORT_NAMES),
)


class CloudTrail(JsonFormat):
    name = events.CLOUDTRAIL
    # The backslashes are for records that `lookup-events` has put in a string.
    marks = (r'"eventSource\\?"\s*:', r'"eventName\\?"\s*:', r'"eventTime\\?"\s*:', '"awsRegion')
    time_paths = ("eventTime",)

    def __init__(self) -> None:
        self._sessions = Sessions()

    @classmethod
    def unwrapped(cls, texts: pl.Series) -> pl.Series:
        """From the output of `aws cloudtrail lookup-events`, and from EventBridge."""
        for mark, key in (('"CloudTrailEvent"', "CloudTrailEvent"), ('"detail-type"', "detail")):
            if texts.str.contains(mark, literal=True).any():
                is_wrapped = texts.str.json_path_match("$.eventTime").is_null()
                texts = (
                    texts.str.json_path_match(f"$.{key}")
                    .fill_null(texts)
                    .zip_with(is_wrapped, texts)
                )
        return texts

    def preview(self, records: pl.DataFrame) -> pl.DataFrame:
        """Times are whole seconds, and a role is often used in the second that it was assumed."""
        return records.with_columns(pl.col(KEY) + ~pl.col("fields").str.contains(_GRANT))

    def complete(self, ordered: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        for records in ordered:
            calls = values_at(records["fields"], *_PATHS).rename(_SHORT_NAMES)
            calls = calls.with_columns(time=records["time"], actor=_actor(), **_grant())
            columns = _columns(self._sessions.who_acted(calls))
            columns["origin"] = pl.lit(to_address(calls["sourceIPAddress"]))
            yield as_events(records, calls.select(**columns))


def _actor() -> pl.Expr:
    """As far as the record itself says. A caller chooses a session's name, unless SSO does."""
    kind, issuer = pl.col("type"), pl.col("issuer")
    role = issuer.fill_null(pl.col("session").str.extract(r":assumed-role/([^/]+)"))
    session = pl.col("session").str.extract(r"([^/]+)$")
    in_role = pl.when(role.str.starts_with("AWSReservedSSO_")).then(session).otherwise(role)
    return (
        pl.when(kind == "Root")
        .then(pl.lit("root"))
        .when(kind == "AssumedRole")
        .then(pl.coalesce("source_identity", in_role))
        .otherwise(pl.coalesce("name", issuer, session, "service", "directory_user", "account"))
    )


def _grant() -> dict[str, pl.Expr]:
    """The session that a call opened. A service that starts an instance does not then act in it."""
    is_grant = (
        pl.col("eventName").str.starts_with("AssumeRole")
        & pl.col("errorCode").is_null()
        & ~pl.col("type").is_in(["AWSService", "AWSAccount"])
    )
    role = pl.col("requestParameters.roleArn").str.replace(
        r"^arn:([^:]*):iam::(\d+):role/(?:.*/)?", "arn:${1}:sts::${2}:assumed-role/"
    )
    session = pl.col("granted_session").fill_null(role + "/" + pl.col("session_name"))
    return {
        "granted_key": pl.when(is_grant).then("granted_key"),
        "granted_session": pl.when(is_grant).then(session),
    }


def _columns(user: pl.Series) -> dict[str, pl.Expr]:
    is_login = pl.col("eventName") == "ConsoleLogin"
    has_failed = pl.col("errorCode").is_not_null() | (pl.col("login") == "Failure")
    in_role = pl.when(pl.col("type") == "AssumedRole").then("role " + pl.col("issuer"))
    with_mfa = pl.when(pl.col("mfa") == "Yes").then(pl.col("type") + " with MFA")
    return {
        "host": pl.coalesce("recipientAccountId", "account"),
        "program": pl.col("eventSource"),
        "action": pl.col("eventName"),
        "user": pl.lit(user),
        "target_user": pl.col("target_user"),
        "object": without_ids(pl.coalesce(_OBJECTS).str.replace(r"^arn:(?:[^:]*:){4}", "")),
        "method": pl.coalesce(in_role, with_mfa, "type"),
        "channel": pl.col("eventType"),
        "agent": without_versions(pl.col("userAgent")),
        "place": pl.col("awsRegion"),
        "status": pl.coalesce("errorCode", "login"),
        "outcome": outcome(pl.lit(True), has_failed),
        "category": logon_if(is_login),
        "message": pl.coalesce(
            "errorMessage", pl.concat_str("eventName", pl.coalesce(_OBJECTS), separator=" ")
        ),
    }
