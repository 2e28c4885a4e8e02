"""The ways to learn from logs without labels that `--method` names."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple, Self, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tocsin.features.language.variants import VARIANTS
from tocsin.features.logs.lines import ENTITY
from tocsin.features.streams import StreamEncoder
from tocsin.model.model import Model
from tocsin.records import wording
from tocsin.records.columns import find_column
from tocsin.records.errors import InputError
from tocsin.records.series import nulls

if TYPE_CHECKING:  # PyTorch takes seconds to import
    from tocsin.learning.fit import FittedScorer


@dataclass(frozen=True)
class Past:
    """A log's events in the order of their stream, with `time`, `entity` and the `fields`.

    Attributes:
        recent: The latest, as many as memory may hold.
        is_held: Those of them on which to calibrate: the last quarter, as far as that can be told.
        older: Reads the events before them.
        start: The model that has learned the log up to these events, if training goes on from one.
        earlier: The other quarters of the recent events, if a method that can should try them too.
    """

    fields: tuple[str, ...]
    recent: pl.DataFrame
    is_held: NDArray[np.bool_]
    older: Callable[[], Iterator[pl.DataFrame]]
    start: Model | None = None
    earlier: tuple[NDArray[np.bool_], ...] = ()

    def going_on_from(self, start: Model) -> Self:
        """The same events, with the fields of that model, under its names for them."""
        names = [name for name in start.features if name != ENTITY]
        found = {n: n if n in self.fields else find_column(self.fields, n) for n in names}
        lacking = [name for name, column in found.items() if not column]
        if lacking and (start.manifest.is_plain or lacking == names):
            raise InputError(
                f"the model of --from needs {wording.listing(lacking)}, which these lack"
            )

        def renamed(events: pl.DataFrame) -> pl.DataFrame:
            return events.with_columns(
                (events[column] if column else nulls(len(events))).alias(name)
                for name, column in found.items()
            )

        return replace(
            self,
            fields=tuple(names),
            recent=renamed(self.recent),
            older=lambda: map(renamed, self.older()),
            start=start,
        )


class Learned(NamedTuple):
    """A method's product.

    Attributes:
        is_held: [recent events], those that were scored before they were learned, if ever.
        held_scores: What they scored; the threshold's basis.
        repeats: For each of them, how often its line had then come in its period.
        is_routine: Those of them that were seen many times before, and so are no suspects.
        remarks: Counts worth knowing, by a plural phrase.
        earlier_scores: For each of `Past.earlier`, what it scored against all the other events.
    """

    encoder: StreamEncoder
    fitted: "FittedScorer"
    is_held: NDArray[np.bool_]
    held_scores: NDArray[np.float32]
    repeats: NDArray[np.floating]
    is_routine: NDArray[np.bool_]
    remarks: Mapping[str, int]
    earlier_scores: tuple[NDArray[np.float32], ...] = ()


# Takes the past, the method's name, a seed, and whom to tell the steps done and the steps in all.
Learner = Callable[[Past, str, int, Callable[[int, int], None]], Learned]

# The module in `learning` whose `learn` is the method's `Learner`.
BY_NAME: Mapping[str, str] = {"default": "logs.habits"} | dict.fromkeys(VARIANTS, "language.learn")


def check(method: str) -> None:
    if method not in BY_NAME:
        raise InputError(
            f"there is no method {method!r} for logs without labels; there is {', '.join(BY_NAME)}"
        )


def learner(method: str) -> Learner:
    check(method)
    return cast(Learner, import_module(f"tocsin.learning.{BY_NAME[method]}").learn)
