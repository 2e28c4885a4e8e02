"""Turns files into a scorer's inputs."""

from collections.abc import Mapping
from functools import cache
from itertools import accumulate, groupby
from typing import Any, Literal, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, model_validator

from tocsin.features.files import summaries
from tocsin.records import file_measures, files
from tocsin.records.file_measures import Measure

SUMMARY = "summary"
MEASURES: Mapping[str, tuple[Measure, ...]] = {
    files.STATISTICS: file_measures.STATISTICS,
    files.STRUCTURE: file_measures.STRUCTURE,
}

# Against a view of the plot: these are few, and were measured before any detail was averaged away.
_WEIGHTS = {files.STATISTICS: 3.0, files.STRUCTURE: 6.0}
_SIDES = {files.PLOT: files.PLOT_SIDE, files.HEAD: 16}
# The flag that says whether a group of measures applies.
_APPLIES = {file_measures.PE_HEADER: "is_pe", file_measures.ELF_HEADER: "is_elf"}


class FileEncoder(BaseModel):
    """It has seen no data.

    Attributes:
        picture: The column of bytes that a net reads as a square.
        is_summarised: The net also reads the plot's summary, followed by the `measured` columns.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    picture: Literal["plot", "head"] = "plot"
    is_summarised: bool = True
    measured: tuple[Literal["statistics", "structure"], ...] = ()

    @model_validator(mode="after")
    def _summarises_plots(self) -> Self:
        if self.picture != files.PLOT if self.is_summarised else self.measured:
            raise ValueError("only a plot has a summary, and measures are part of it")
        return self

    @property
    def names(self) -> tuple[str, ...]:
        return (self.picture, *self.measured)

    @property
    def rows_per_run(self) -> int:
        return 16 if self.picture == files.PLOT and not self.is_summarised else 64

    @property
    def measures(self) -> tuple[Measure, ...]:
        """What the summary holds after the views of the plot."""
        return tuple(measure for column in self.measured for measure in MEASURES[column])

    @property
    def views(self) -> dict[str, slice]:
        """The parts of the summary, each of which a file has or lacks as a whole."""
        groups = groupby(measure.group for measure in self.measures)
        widths = {**summaries.VIEWS, **{name: len(list(group)) for name, group in groups}}
        ends = accumulate(widths.values())
        return {
            name: slice(end - widths[name], end) for name, end in zip(widths, ends, strict=True)
        }

    @property
    def view_weights(self) -> list[float]:
        """What each view counts for when files are compared."""
        weights = {m.group: _WEIGHTS[c] for c in self.measured for m in MEASURES[c]}
        return [weights.get(view, 1.0) for view in self.views]

    def encode(self, table: pl.DataFrame) -> dict[str, NDArray[Any]]:
        """The scorer's inputs.

        Returns:
            plot or head: uint8 [rows, side, side].
            summary: float32 [rows, width], with each measure as log(1 + x), or NaN if missing.
        """
        pictures = squares(table[self.picture])
        if not self.is_summarised:
            return {self.picture: pictures}
        parts = [summaries.summarise(pictures), *(_measured(table[c]) for c in self.measured)]
        return {self.picture: pictures, SUMMARY: np.hstack(parts)}


def is_published(encoder: object) -> bool:
    """Whether it feeds one of the published nets for files, which read a picture alone."""
    return isinstance(encoder, FileEncoder) and not encoder.is_summarised


def squares(column: pl.Series) -> NDArray[np.uint8]:
    """[rows, side, side], from plots or heads. Short ones are filled up with zeros."""
    side = _SIDES[column.name]
    padded = np.array(column.fill_null(b"").to_list(), f"S{side * side}")
    return padded.view(np.uint8).reshape(-1, side, side)


def _measured(column: pl.Series) -> NDArray[np.float32]:
    values = np.full((len(column), len(MEASURES[column.name])), np.nan, np.float32)
    if column.null_count() < len(column):
        values[column.is_not_null().to_numpy()] = np.log1p(column.drop_nulls().to_numpy())
    for flag, places in _conditions(column.name):
        values[np.ix_(values[:, flag] == 0, places)] = np.nan
    return values


@cache
def _conditions(column: str) -> list[tuple[int, list[int]]]:
    names = [measure.name for measure in MEASURES[column]]
    return [
        (names.index(flag), [n for n, m in enumerate(MEASURES[column]) if m.group == group])
        for group, flag in _APPLIES.items()
        if flag in names
    ]
