"""Each record's label as it is spelled, from a column or from the folder that it lies in."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import polars as pl

from tocsin.features.kind import Kind
from tocsin.records.columns import column_key, find_column
from tocsin.records.errors import InputError
from tocsin.records.labels import MOST_CLASSES, label_text, refined

LABEL_BY_FOLDER = "folder"


class Labelling:
    """Reads what `--label` names.

    Args:
        folders: Gives the class of each source of files or mail.
    """

    def __init__(self, label: str, folders: Callable[[], dict[str, str]]) -> None:
        self._label, self._folders = label, cache(folders)

    def of(self, table: pl.DataFrame, kind: Kind) -> tuple[pl.Series, str | None]:
        """The labels, "" where a record has none, and the column that they were in."""
        if kind.stands_alone or self._label == LABEL_BY_FOLDER:
            names = {source: self._class_of(source, kind) for source in table["source"].unique()}
            return table["source"].replace_strict(names), None
        column = find_column(table.columns[2:], self._label)
        if column is None:
            likely = [name for name in table.columns if "label" in name.casefold()]
            raise InputError(
                f"{table['source'][0]} has no column {self._label!r}; "
                f"it has {', '.join(likely or table.columns[2:][:40])}"
            )
        labels, verdicts = label_text(table[column]), find_column(table.columns, "label")
        if verdicts and column_key(column) == "detailedlabel":
            labels = refined(label_text(table[verdicts]), labels)
        return labels, column

    def refuse_too_many(self, spellings: int) -> None:
        if spellings > MOST_CLASSES:
            raise InputError(
                f"the column {self._label} holds over {MOST_CLASSES} values, so it is not a label"
            )

    def _class_of(self, source: str, kind: Kind) -> str:
        if not kind.stands_alone:
            return Path(source).absolute().parent.name
        if self._label == LABEL_BY_FOLDER:
            return self._folders()[source]
        raise InputError(
            f"a {kind.noun} has no column {self._label!r}: put each class in a folder of its "
            f"own, and give --label {LABEL_BY_FOLDER}"
        )
