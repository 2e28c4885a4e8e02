"""Training records that look poisoned or mislabelled."""

from dataclasses import dataclass

DROP, REVIEW = "drop", "review"
UNSEARCHABLE = (
    "Tocsin can search flows and tables for poison, and labelled mail and files, "
    "but not payloads, nor logs, mail or files without labels"
)


@dataclass(frozen=True)
class Suspect:
    """One record. `label` is None without labels, and `group` is the number of its `Group`."""

    source: str
    record: int
    label: str | None
    looks_like: str | None
    group: int


@dataclass(frozen=True)
class Group:
    """Records that are suspect for one reason.

    Attributes:
        action: `DROP`, or `REVIEW` for a lead such as sound data has too.
        is_trigger: They share values as the rows of a backdoor do.
        label: Their commonest, as is `looks_like`.
    """

    number: int
    action: str
    is_trigger: bool
    count: int
    label: str | None
    looks_like: str | None
    why: str


@dataclass(frozen=True)
class Suspects:
    """What a search of so many records found, with or without known threats; or why not."""

    searched: int = 0
    groups: tuple[Group, ...] = ()
    rows: tuple[Suspect, ...] = ()
    has_threats: bool = False
    why_not: str | None = None

    def count(self, action: str) -> int:
        return sum(group.count for group in self.groups if group.action == action)
