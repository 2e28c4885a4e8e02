"""Where each layout keeps the fields that rules name."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from tocsin.records import events
from tocsin.records.columns import find_column
from tocsin.rules.logs.columns import column
from tocsin.rules.logs.sigma import sudo
from tocsin.rules.logs.sigma.conditions import KEYWORDS
from tocsin.rules.logs.sigma.exposure import DERIVED
from tocsin.rules.logs.sigma.json_fields import (
    VALUES,
    all_text,
    as_values,
    derived,
    flat_field,
    nested_field,
)
from tocsin.rules.logs.sigma.logsources import PROGRAM

# Goes before the name of one of the schema's columns, which every layout has.
OWN = "tocsin."


@dataclass(frozen=True)
class Dialect:
    """How to draw a field from a layout's events.

    Attributes:
        bundled: The file of Tocsin's own rules for it.
        key: A cheap field by which most rules rule out most events.
        in_json: Reads a field from `fields`.
        json_names: Whether `fields` can have a field of that name.
        has_columns: Whether a field may be a column of that name.
        aliases: By a field's name in lower case, the names that have its values.
        spellings: Likewise, for the other fields.
    """

    bundled: str | None = None
    key: str | None = None
    in_json: Callable[[pl.Series, str], pl.DataFrame] | None = None
    json_names: Callable[[str], object] = lambda _: True
    has_columns: bool = False
    aliases: Mapping[str, Sequence[str]] = field(default_factory=dict)
    spellings: Callable[[str], Sequence[str]] = lambda name: (name,)

    def has(self, table: pl.DataFrame, name: str) -> bool:
        """Whether such events may have the field."""
        if name == KEYWORDS:
            return "message" in table.columns or self.in_json is not None
        return any(self._has(table, one) for one in self._names(name))

    def _has(self, table: pl.DataFrame, name: str) -> bool:
        if name.startswith(OWN) and name not in DERIVED:
            return name.removeprefix(OWN) in events.SCHEMA.keys() & table.columns
        is_column = self.has_columns and find_column(table.columns, name)
        return bool(name in sudo.FIELDS or is_column or (self.in_json and self.json_names(name)))

    def _names(self, name: str) -> Sequence[str]:
        return self.aliases.get(name.lower()) or self.spellings(name)

    def draw(self, table: pl.DataFrame, name: str) -> pl.DataFrame:
        if name == KEYWORDS:
            return as_values(table.with_columns(text=self._text(table))["text"])
        names = self._names(name)
        found = [values for one in names for values in self._drawn(table, one) if len(values)]
        if len(found) == 1:
            return found[0]
        return pl.concat([VALUES.to_frame(), *found]).sort("row", maintain_order=True)

    def _drawn(self, table: pl.DataFrame, name: str) -> Iterator[pl.DataFrame]:
        own = name.removeprefix(OWN)
        if own != name and own in events.SCHEMA:
            yield as_values(table.with_columns(column(table, own))[own])
        elif name in sudo.FIELDS:
            yield as_values(sudo.readings(table, name))
        elif self.has_columns and (found := find_column(table.columns, name)):
            dtype = table[found].dtype
            inner = dtype.inner if isinstance(dtype, pl.List) else dtype
            if not inner.is_nested() and inner not in (pl.Binary, pl.Duration, pl.Object):
                yield as_values(table[found])
        elif self.in_json and table.schema.get("fields") == pl.String:
            if name in DERIVED:
                yield derived(as_values(table["fields"]), DERIVED[name])
            else:
                yield self.in_json(table["fields"], name)

    def _text(self, table: pl.DataFrame) -> pl.Expr:
        parts = [column(table, "program"), column(table, "message")]
        if self.in_json and not self.has_columns:
            parts = [all_text(column(table, "fields"))]
        return pl.concat_str(parts, separator=": ", ignore_nulls=True)


def _in_entra(name: str) -> Sequence[str]:
    """Diagnostic settings put under `properties` what Graph has at the top."""
    path = name.removeprefix("properties.")
    return path, f"properties.{path}"


_JOURNAL_FIELD = re.compile("[A-Z_][A-Z0-9_]*")
_LINUX = Dialect("linux.yml", PROGRAM, has_columns=True)

COLUMNS = Dialect(has_columns=True)
DIALECTS: Mapping[str, Dialect] = {
    events.SYSLOG: _LINUX,
    events.JOURNAL: replace(_LINUX, in_json=flat_field, json_names=_JOURNAL_FIELD.fullmatch),
    events.WINDOWS: Dialect(
        "windows.yml",
        "EventID",
        flat_field,
        aliases={
            "computername": ("Computer", "ComputerName"),
        },
        spellings=lambda name: (name.replace(" ", ""),),
    ),
    events.ACCESS_LOG: Dialect(
        in_json=flat_field,
        json_names=lambda name: name in events.REQUEST_FIELDS,
        aliases={
            # Most public rules seek a path in the query, as some servers log the two together.
            "cs-uri-query": ("cs-uri-query", "cs-uri"),
            "c-uri": ("cs-uri",),
            "c-uri-query": ("cs-uri-query", "cs-uri"),
            "c-uri-stem": ("cs-uri-stem",),
            "c-useragent": ("cs-user-agent",),
            "cs-referrer": ("cs-referer",),
        },
        spellings=lambda name: (name.lower(),),
    ),
    events.CLOUDTRAIL: Dialect(
        "aws.yml",
        "eventName",
        nested_field,
        aliases={"eventname": (f"{OWN}action",), "eventsource": (PROGRAM,)},
    ),
    events.OKTA: Dialect(
        "okta.yml",
        "eventType",
        nested_field,
        aliases={"eventtype": (f"{OWN}action",)},
    ),
    events.ENTRA: Dialect(
        in_json=nested_field,
        aliases={
            "resulttype": (f"{OWN}status",),
            "resultdescription": ("resultDescription", *_in_entra("status.failureReason")),
            "clientapp": _in_entra("clientAppUsed"),
            "username": _in_entra("userPrincipalName"),
            "ipaddress": (f"{OWN}origin",),
            "location": (f"{OWN}place",),
            "status": (f"{OWN}outcome", *_in_entra("status")),
        },
        spellings=_in_entra,
    ),
}
