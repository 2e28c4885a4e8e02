"""What a model supplies if a record's score depends on what it made of the records before it."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
import polars as pl
from numpy.typing import NDArray

Arrays = dict[str, np.ndarray[Any, Any]]
# Runs the stored net on some rows, and returns the outputs of these names.
RunNet = Callable[[Arrays, Sequence[str]], list[np.ndarray[Any, Any]]]

# Starts the names of a memory's own columns. Readers strip the spaces around an input's names.
NOTE = " "


class Judged(NamedTuple):
    """A memory's word on some records.

    Attributes:
        notes: What `Knowledge.explain` will need of each, in columns that start with `NOTE`.
        shared: Where a record stands out for a value that many have just taken up, that value.
        blamed: Where a record is not its entity's doing, whose it is.
    """

    scores: NDArray[np.float32]
    notes: pl.DataFrame
    shared: pl.Series | None = None
    blamed: pl.Series | None = None


class Memory(Protocol):
    """What one model remembers of one stream. It is bounded, and cuts change nothing."""

    def judge(self, records: pl.DataFrame, run: RunNet) -> Judged:
        """Scores the next records, which have their identity and those fields that they have."""

    def remarks(self) -> Counter[str]: ...


class Knowledge(Protocol):
    """What a model learned beside its net. Nothing changes it."""

    def new_memory(self, records: int | None = None) -> Memory:
        """A stream that will only ever have so many `records` may get a smaller one."""

    def explain(self, record: Mapping[str, Any]) -> tuple[str, ...]:
        """Why a record, given with its notes, scored as it did."""

    def named(self, record: Mapping[str, Any]) -> tuple[str, ...]:
        """The fields that those reasons speak of."""


@runtime_checkable
class StreamEncoder(Protocol):
    """The part of such a model that is stored in the manifest."""

    @property
    def names(self) -> tuple[str, ...]: ...

    @property
    def rows_per_run(self) -> int: ...

    def open(self, tensors: Arrays) -> Knowledge:
        """Takes what it needs from the model's tensors; `ValueError` if they do not fit."""

    def model_dump(self, *, mode: str) -> dict[str, Any]: ...
