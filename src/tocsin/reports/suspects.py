"""Suspect training records, as sentences and as a list to review."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import polars as pl

from tocsin.records import wording
from tocsin.records.suspects import DROP, REVIEW, Group, Suspects
from tocsin.reports import files
from tocsin.reports.escaping import for_spreadsheet

_MOST_GROUPS = 8
# The action comes first, so that no source can turn its line into a comment.
_COLUMNS = pl.Schema(
    {"action": pl.String(), "source": pl.String(), "record": pl.Int64()}
    | {"label": pl.String(), "looks_like": pl.String(), "group": pl.Int64(), "why": pl.String()}
)


def as_csv(suspects: Suspects) -> str:
    """Every suspect, in the form that `train --drop` reads."""
    groups = {group.number: group for group in suspects.groups}
    rows = [
        (group.action, row.source, row.record, row.label, row.looks_like, row.group, group.why)
        for row in suspects.rows
        for group in [groups[row.group]]
    ]
    return for_spreadsheet(pl.DataFrame(rows, _COLUMNS, orient="row")).write_csv()


@contextmanager
def list_file(
    path: str | os.PathLike[str] | None, *others: str | os.PathLike[str] | None
) -> Iterator[Callable[[Suspects | None], object]]:
    """A writer to `path`, if there is one. It may not be one of the `others`, nor lie in one."""
    if path is None:
        yield lambda _: None
        return
    files.refuse_within(path, *others)
    with files.replacing(path) as file:
        yield lambda suspects: file.write(as_csv(suspects or Suspects()).encode())


def described(group: Group) -> str:
    label = f" labelled {wording.file_name(group.label)}" if group.label is not None else ""
    like = f", like {wording.file_name(group.looks_like)}" if group.looks_like else ""
    return f"{wording.count(group.count, 'record')}{label}{like}: {group.why}"


def listed(suspects: Suspects, action: str) -> Iterator[str]:
    groups = [group for group in suspects.groups if group.action == action]
    yield from (f"{described(group)}." for group in groups[:_MOST_GROUPS])
    if others := groups[_MOST_GROUPS:]:
        records = sum(group.count for group in others)
        yield f"{records:,} in {wording.count(len(others), 'more group')}."


def cleaning(suspects: Suspects | None) -> Iterator[str]:
    """What `--clean` did."""
    if suspects is None:
        return
    if suspects.why_not:
        yield f"Nothing was cleaned: {suspects.why_not}."
        return
    searched = wording.count(suspects.searched, "record")
    if dropped := suspects.count(DROP):
        yield f"Dropped {dropped:,} of {searched} as poisoned or mislabelled:"
        yield from (f"  {line}" for line in listed(suspects, DROP))
        yield "If benign ones among them were harmless after all, their like will raise alerts."
    else:
        yield f"Dropped none of {searched}: none is clearly poisoned or mislabelled."
    if leads := suspects.count(REVIEW):
        yield f"Kept {leads:,} that only stand out, as some do in sound data. --dropped lists them."
    if not suspects.has_threats:
        yield (
            "Without labels, injected attacks cannot be told from rare harmless records. "
            "`tocsin audit --training` compares the records with known threats."
        )
