"""The JSON of cases, verdicts and suppressions, from which the OpenAPI document is made."""

from datetime import UTC, date, datetime, timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from tocsin.records.allowing import DEFAULT_DAYS, Suppression
from tocsin.records.evidence import Severity
from tocsin.reports import block_lists
from tocsin.store.queue import Query
from tocsin.store.suppressions import StoredSuppression
from tocsin.store.verdicts import Status

SeverityName = Literal["low", "medium", "high", "critical"]
Author = Annotated[str | None, Field(max_length=100, description="Who says so. It is not checked.")]


def _in_reach(time: datetime) -> datetime:
    if not 1900 <= time.year < 9000:
        raise ValueError("the year must be from 1900 to 8999")
    return time


Time = Annotated[datetime, AfterValidator(_in_reach)]


class _Given(BaseModel):
    """A misspelled filter or field would otherwise widen what is asked for, unnoticed."""

    model_config = ConfigDict(extra="forbid")


class _Told(BaseModel):
    model_config = ConfigDict(from_attributes=True)


class CaseQuery(_Given):
    status: list[Status | Literal["all"]] = Field(
        [Status.OPEN], description="May be repeated, as may `severity` and `kind`."
    )
    severity: list[SeverityName] = []
    kind: list[Literal["incident", "flows", "events", "files", "mail"]] = []
    subject: str = Field("", max_length=4096, description="A host, network, user, sender or hash.")
    q: str = Field("", max_length=500, description="Words in its subjects, steps or reasons.")
    since: Time | None = Field(None, description="In UTC unless it has a zone, like `until`.")
    until: Time | None = None
    day: date | None = Field(None, description="The UTC day on which it began.")
    over_budget: bool | None = Field(None, description="Whether the daily budget cut it.")
    order: Literal["worst", "newest", "oldest"] = "worst"
    limit: int = Field(50, ge=1, le=1000)
    offset: int = Field(0, ge=0)

    def for_store(self) -> Query:
        return Query(
            statuses=() if "all" in self.status else list(map(Status, self.status)),
            severities=[Severity[name.upper()] for name in self.severity],
            kinds=self.kind,
            text=self.q,
            **self.model_dump(exclude={"status", "severity", "kind", "q"}),
        )


class CaseLine(_Told):
    """A case as the queue lists it."""

    id: str
    status: Status
    severity: Annotated[SeverityName, BeforeValidator(str)]
    kind: str
    title: str
    start: datetime | None
    end: datetime | None
    records: int
    succeeded: bool | None
    subjects: list[str] = Field(description="The first few.")
    is_over_budget: bool
    is_back: bool = Field(description="It is open again for what its verdict does not cover.")
    notes: int
    gist: str = Field(description="It changes with its deeds, targets and outcomes.")


class CasePage(_Told):
    total: int = Field(description="How many cases the query finds, on all pages.")
    cases: list[CaseLine]


class Entry(_Told):
    """A verdict or a note."""

    time: datetime
    what: Literal["true", "false", "open", "note"]
    text: str
    author: str | None
    is_undone: bool


class Scope(_Given):
    """A finding is covered if all that is given holds for it. In names, `*` is any text."""

    host: str | None = Field(None, description="Who acted: an address, a network or a name.")
    user: str | None = Field(None, description="Who acted, in logs.")
    sender: str | None = Field(None, description="A mail address or domain.")
    target: str | None = Field(None, description="Whom it dealt with.")
    port: int | None = Field(None, description="The destination port.")
    behaviour: str | None = Field(None, description="A behaviour, a rule or a trained class.")
    sha256: str | None = Field(None, description="A file's hash.")


class NewSuppression(Scope):
    reason: str
    expires: Time | None = Field(
        default_factory=lambda: datetime.now(UTC) + timedelta(DEFAULT_DAYS),
        description=f"In {DEFAULT_DAYS} days if it is left out, and never if it is null.",
    )
    author: Author = None

    def rule(self) -> Suppression:
        return Suppression(**self.model_dump(exclude={"author"}))


class LabelsQuery(_Given):
    kind: Literal["flows", "events", "files", "mail"] | None = None


class BlockListQuery(_Given):
    format: Literal["plain", "nftables", "suricata"] = "plain"
    days: float = Field(block_lists.DAYS, description="How long a block lasts from its verdict.")


class Preview(BaseModel):
    wording: str
    cases: int = Field(description="The stored cases that have a finding which it would cover.")


class KeptSuppression(_Told):
    number: int
    wording: str
    scope: dict[str, str | int]
    reason: str
    expires: datetime | None
    has_expired: bool
    created: datetime
    author: str | None
    origin: str | None = Field(description="The allow-list file that it came from.")
    cases: int
    findings: int

    @classmethod
    def of(cls, stored: StoredSuppression) -> Self:
        rule = stored.rule
        about = {"scope": rule.scope, "reason": rule.reason, "expires": rule.expires}
        return cls.model_validate(vars(stored) | about | {"wording": str(rule)})


class WholeCase(CaseLine):
    """A case as `scan --format jsonl` writes it, and all that has been said of it."""

    subjects: list[str]
    reasons: list[str]
    techniques: list[str]
    timeline: list[dict[str, Any]] = Field(description="Its findings, but for the suppressed.")
    history: list[Entry]
    suppressions: list[KeptSuppression]
    wireshark_filter: str | None

    model_config = ConfigDict(extra="allow")


class Record(_Told):
    """A flow, event, file or message, as it was read."""

    source: str
    record: int
    line: int | None
    time: datetime | None
    fields: dict[str, Any]
    context: dict[str, Any] = Field(description="What was worked out from earlier records.")
    text: str | None = Field(description="Its line, if it is from a text log.")


class Unsure(_Told):
    """A record that a model is unsure of, or a spot check."""

    id: str
    model: str
    doubt: float
    score: float
    threshold: float | None
    label: str | None
    record: Record


class Misses(_Told):
    """The threats among a model's spot checks."""

    model: str
    judged: int
    threats: int
    skipped: int
    shares: list[float] = Field(
        description="The 95% interval for the share of threats among the records that it clears."
    )


class SpotChecks(_Told):
    waiting: list[Unsure]
    misses: list[Misses]


class Judgement(_Given):
    verdict: bool | Literal["true", "false", "open"] = Field(
        description="True for a threat, false for a false alarm; `open` is no verdict."
    )

    @property
    def is_threat(self) -> bool | None:
        return None if self.verdict == "open" else self.verdict in (True, "true")


class Verdict(Judgement):
    note: str = ""
    severity: SeverityName | None = Field(
        None, description="As its giver saw it. If the case is graver now, the answer is 409."
    )
    gist: str | None = Field(None, description="Likewise. If it is another now, the answer is 409.")
    author: Author = None


class Note(_Given):
    text: str
    author: Author = None
