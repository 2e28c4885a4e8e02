"""What a classifier takes and gives: as far as it says so itself, and as its user does."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from tocsin.records.errors import InputError
from tocsin.records.labels import label_key

if TYPE_CHECKING:
    from torch import Tensor

LAYOUTS = ("nchw", "nhwc")
TEXT = "str"

# For each input by name, a tensor, or an array of text.
Feeds = Mapping[str, Any]


@dataclass(frozen=True)
class Interface:
    """Whatever is left out is taken from the model and the data, if they leave no doubt.

    Attributes:
        columns: A table's columns, in the order in which the model takes them.
        classes: The labels, in the order of its scores.
        output: The name of the output that holds them.
        threshold: A single score above it means the second class. Of several scores, it is the
            probability of a threat above which the model alerts.
        layout: Whether it takes a picture's channels first or last.
        scale: The value of white, before `mean` is taken off and the rest is divided by `std`.
        mean: One number, or one for each channel; likewise `std`.
    """

    columns: Sequence[str] = ()
    classes: Sequence[str] = ()
    output: str | None = None
    threshold: float | None = None
    layout: str | None = None
    scale: float | None = None
    mean: Sequence[float] = ()
    std: Sequence[float] = ()

    def __post_init__(self) -> None:
        # People have these as arrays, tensors and indexes, or as one value.
        for name, sort in (("columns", str), ("classes", str), ("mean", float), ("std", float)):
            object.__setattr__(self, name, tuple(map(sort, np.ravel(getattr(self, name)))))
        if self.layout not in (None, *LAYOUTS):
            raise InputError(f"--layout is nchw or nhwc, and not {self.layout!r}")
        if len(set(map(label_key, self.classes))) < len(self.classes):
            raise InputError("--classes names a class twice")
        if not all(map(math.isfinite, (*self.mean, self.threshold or 0))):
            raise InputError("--mean and --threshold take plain numbers")
        if not all(0 < n < math.inf for n in (*self.std, 1 if self.scale is None else self.scale)):
            raise InputError("--scale and --std take numbers above zero")
        if not {len(self.mean), len(self.std)} <= {0, 1, 3}:
            raise InputError(
                "--mean and --std take one number, or one each for red, green and blue"
            )

    @property
    def given(self) -> list[str]:
        """The options that were used."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return [
            f"--{name}" for name, value in values.items() if value is not None and np.size(value)
        ]

    @property
    def states_pixels(self) -> bool:
        return bool(self.scale or self.mean or self.std)


class Port(NamedTuple):
    """An input. Its `shape` is that of one record, with None for what it leaves open."""

    name: str
    dtype: str
    shape: tuple[int | None, ...] | None = None

    def __str__(self) -> str:
        sizes = ("any" if size is None else str(size) for size in self.shape or ())
        return f"{self.name} [{', '.join(['records', *sizes])}]" if self.shape else self.name

    def takes(self, shape: Sequence[int]) -> bool:
        if self.shape is None:
            return True
        pairs = zip(self.shape, shape, strict=False)
        return len(self.shape) == len(shape) and all(own in (None, size) for own, size in pairs)


class Classifier(Protocol):
    """Calling it gives its own [records, scores], or a `ModelError`.

    Attributes:
        classes: The names that it has for its scores, if any. Known after the first call.
    """

    sort: str
    ports: tuple[Port, ...]
    classes: tuple[str, ...]

    def __call__(self, feeds: Feeds) -> "Tensor": ...

    def labels(self, feeds: Feeds) -> list[Any] | None:
        """Its own decisions, if it gives them beside its scores."""
