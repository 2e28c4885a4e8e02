"""Suppressions for a person to read, and as a file that `--allow` reads back."""

import re
from collections.abc import Iterable, Iterator

import polars as pl

from tocsin.readers.allow_lists import ANY, LITERAL
from tocsin.records import wording
from tocsin.records.allowing import SCOPE, Suppression
from tocsin.reports.escaping import for_spreadsheet, for_terminal
from tocsin.reports.text import Line
from tocsin.store import StoredSuppression

# What would be read as several values, a comment or a formula.
_NEEDS_MARK = re.compile(r"[,;|\s]|\[\.\]|^['#/`=+@-]|\N{REPLACEMENT CHARACTER}")


def as_allow_list(rules: Iterable[Suppression]) -> str:
    rows = [
        [
            *(_cell(getattr(rule, part)) for part in SCOPE),
            LITERAL * rule.reason.startswith(LITERAL) + rule.reason or None,
            f"{rule.expires:%Y-%m-%dT%H:%M:%SZ}" if rule.expires else None,
        ]
        for rule in dict.fromkeys(rules)
    ]
    schema = dict.fromkeys([*SCOPE, "reason", "expires"], pl.String)
    return for_spreadsheet(pl.DataFrame(rows, schema, orient="row")).write_csv()


def _cell(value: str | int | None) -> str | None:
    if value is None:
        return None
    text = str(value)
    if _NEEDS_MARK.search(text) or text.casefold() in ANY:
        return LITERAL + text + LITERAL * text.endswith(LITERAL)
    return text


def suppression_lines(suppressions: Iterable[StoredSuppression]) -> Iterator[Line]:
    for each in suppressions:
        rule = each.rule
        until = f"until {rule.expires:%Y-%m-%d %H:%M} UTC" if rule.expires else "with no expiry"
        covered = (
            f"{wording.count(each.findings, 'finding')} in {wording.count(each.cases, 'case')}"
        )
        facts = [f"expired {until[6:]}" if each.has_expired else f"covers {covered}, {until}"]
        facts += [f"from {each.origin}"] if each.origin else []
        yield Line(f"{each.number:>4}  ", for_terminal(str(rule)), style="bold")
        yield Line(" " * 6, for_terminal("; ".join(filter(None, [rule.reason, *facts]))))
