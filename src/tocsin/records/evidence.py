"""What a rule or a model has to say about some records."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum, IntEnum, auto
from typing import NamedTuple

POINTERS_KEPT = 20
TARGETS_KEPT = 5

Scope = Mapping[str, Sequence[str | int]]

# The behaviours of findings that come from a model.
ANOMALY, LEARNED_THREAT = "anomaly", "learned_threat"
# The actor of a finding about mail that has no From address.
NO_SENDER = "an unnamed sender"


class Severity(IntEnum):
    LOW = 1
    MEDIUM = 2
    HIGH = 3
    CRITICAL = 4

    def __str__(self) -> str:
        return self.name.lower()


class Role(Enum):
    """What a name in a log stands for."""

    USER = auto()
    HOST = auto()


class Pointer(NamedTuple):
    """Where a record can be found. `record` counts from 0, and `line`, if it has one, from 1."""

    source: str
    record: int
    line: int | None = None


class ByteRange(NamedTuple):
    """Bytes from `start` up to `end`, and what they add to a score or which rule they match."""

    start: int
    end: int
    effect: float | None = None
    rule: str | None = None


class Neighbour(NamedTuple):
    """A file that a model learned from. `similarity` is 1 for the same content."""

    sha256: str
    label: str
    similarity: float


@dataclass(frozen=True)
class Exhibit:
    """The file or attachment that a finding is about.

    Attributes:
        name: An attachment's.
        plot: Its byte plot, drawn from rows of `width` bytes.
    """

    sha256: str
    size: int
    name: str | None = None
    plot: bytes | None = field(default=None, repr=False)
    width: int | None = None
    ranges: tuple[ByteRange, ...] = ()
    nearest: tuple[Neighbour, ...] = ()


@dataclass(frozen=True)
class Finding:
    """One actor doing one thing, over one stretch of time.

    Attributes:
        behaviour: A stable name, such as "port_scan".
        actor: Who did it. None where the records name nobody.
        action: What was done, worded to follow the actor: "scanned 412 ports on 10.0.0.7".
        targets: To whom, the most affected first; at most `TARGETS_KEPT`.
        strength: Orders findings of one severity: 0 at a rule's threshold, and 1 more for each
            tenfold of evidence beyond it. In logs, a failed attempt's is negative.
        succeeded: None where the records cannot tell.
        reasons: Observed against usual values: "412 ports in a minute; usually 3".
        pointers: The first `POINTERS_KEPT` of its records.
        techniques: MITRE ATT&CK ids.
        threat: The trained class that a model took its records for.
        scope: With its times, what picks out its records: for some columns, the values that
            they may have. Empty if no such filter describes them.
        roles: In logs, what the actor and the targets are, where that is known.
        exhibit: The file, if it is about one. The actor is then its path, or its mail's sender.
        log: In logs, the format that its first record is in. Each counts as a source of its own.
    """

    behaviour: str
    actor: str | None
    action: str
    targets: tuple[str, ...]
    start: datetime | None
    end: datetime | None
    records: int
    severity: Severity
    strength: float
    succeeded: bool | None
    reasons: tuple[str, ...]
    pointers: tuple[Pointer, ...]
    techniques: tuple[str, ...] = ()
    threat: str | None = None
    scope: Scope = field(default_factory=dict)
    roles: Mapping[str, Role] = field(default_factory=dict)
    exhibit: Exhibit | None = None
    log: str = ""

    @property
    def is_learned(self) -> bool:
        """Whether a model found it, and no rule."""
        return self.behaviour in (ANOMALY, LEARNED_THREAT)
