"""How to read inputs, and the account of what was read."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass(frozen=True)
class ReadOptions:
    """What a file cannot say for itself.

    Attributes:
        kind: The kind of record in a plain table. By default its columns decide.
        timezone: The IANA zone of times that are written without one.
        day_first: Whether 01/02/2024 is in February. By default the file must settle it.
    """

    kind: str | None = None
    timezone: str = "UTC"
    day_first: bool | None = None


@dataclass
class SourceReport:
    """What became of one input. Readers fill it in as they go.

    Attributes:
        skipped: How much was left out, by a plural phrase such as "lines over 1 MiB".
        remarks: Other counts worth knowing, phrased likewise: "flows evicted from a full table".
        damage: Why reading stopped before the end.
        error: Why nothing could be read.
        passed_over: Why a sound file in a folder was not for this run.
    """

    name: str
    layout: str | None = None
    records: int = 0
    packets: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    remarks: Counter[str] = field(default_factory=Counter)
    damage: str | None = None
    error: str | None = None
    passed_over: str | None = None
