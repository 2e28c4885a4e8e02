"""Rules, filters and correlations as Tocsin runs them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

from tocsin.records.evidence import Severity
from tocsin.rules.logs.sigma.conditions import Condition
from tocsin.rules.rule_files import Fault

PLACEHOLDER = re.compile(r"\{([^{}]+)\}")


class UnsupportedError(Exception):
    """Sound Sigma that cannot be run. The message is a plural phrase: "placeholders"."""


class LogSource(NamedTuple):
    product: str | None = None
    service: str | None = None
    category: str | None = None

    def __str__(self) -> str:
        return " ".join(filter(None, self))


@dataclass(frozen=True)
class Wording:
    """How a rule's hits are told, to follow the actor. `{field}` stands for a field's values.

    Attributes:
        did: For an event that did not fail; `tried` is for one that did.
        creates: The field with the account that the event creates.
        promotes: The field with the account that it makes an administrator.
        sequel: Stands for `did` where the same actor had created that account. "(it)" in it
            becomes "each" if there are several.
    """

    did: str = ""
    tried: str = ""
    creates: str = ""
    promotes: str = ""
    sequel: str = ""

    @property
    def placeholders(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(PLACEHOLDER.findall(self.did + self.tried + self.sequel)))


@dataclass(frozen=True)
class Heading:
    """What a finding says of the rule or correlation behind it.

    Attributes:
        names: By which others may refer to it. The first is its findings' behaviour.
        origin: The name of its file; None if it is bundled.
        shown: The fields whose values explain a hit.
    """

    title: str
    names: tuple[str, ...]
    origin: str | None
    severity: Severity
    description: str = ""
    techniques: tuple[str, ...] = ()
    shown: tuple[str, ...] = ()
    wording: Wording = Wording()


@dataclass(frozen=True, eq=False)
class Rule:
    """`routine` picks out the hits that are the system's own doing."""

    heading: Heading
    source: LogSource
    condition: Condition
    routine: Condition | None = None


@dataclass(frozen=True, eq=False)
class Filter:
    """A further condition on the `rules` of a log source, or on all of them if it names none."""

    title: str
    source: LogSource
    rules: tuple[str, ...]
    condition: Condition

    def applies_to(self, rule: Rule) -> bool:
        is_within = all(
            own in (None, its) for own, its in zip(self.source, rule.source, strict=True)
        )
        return is_within and (not self.rules or not set(self.rules).isdisjoint(rule.heading.names))


@dataclass(frozen=True, eq=False)
class Correlation:
    """Hits of `rules` that share `group_by` and, within `span`, number at least `least`.

    Attributes:
        kind: event_count, value_count (of `counted`), temporal or temporal_ordered.
        aliases: For a name in `group_by`, each rule's own field.
    """

    heading: Heading
    kind: str
    rules: tuple[str, ...]
    group_by: tuple[str, ...]
    span: timedelta
    least: int
    counted: str | None
    aliases: Mapping[str, Mapping[str, str]]


@dataclass
class RuleSet:
    """Everything in some files.

    Attributes:
        muted: Names of rules that serve only correlations, and are not told themselves.
        unsupported: The titles of what cannot be run, by why.
        faults: What is wrong with each file or rule that was skipped.
        usable: The files that have any sound Sigma.
    """

    rules: list[Rule] = field(default_factory=list)
    filters: list[Filter] = field(default_factory=list)
    correlations: list[Correlation] = field(default_factory=list)
    muted: set[str] = field(default_factory=set)
    unsupported: dict[str, list[str]] = field(default_factory=dict)
    faults: list[Fault] = field(default_factory=list)
    usable: set[Path] = field(default_factory=set)
