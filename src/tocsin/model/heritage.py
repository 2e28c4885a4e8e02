"""What a later training needs in order to go on from a model, and the updates that led to it."""

from typing import Any

import safetensors.numpy
from numpy.typing import NDArray

from tocsin.model.stored import Stored

# Among the stored weights, the arrays whose names start so are no part of the net.
PREFIX = "heritage."

Summary = dict[str, NDArray[Any]]


class Update(Stored):
    """One `train --from`.

    Attributes:
        parent: The SHA-256 of the weights that it went on from.
        was_worse: It was written with `--force`, against the comparison.
    """

    parent: str
    method: str
    records: int
    new_classes: tuple[str, ...] = ()
    was_worse: bool = False


class Heritage(Stored):
    """The summary itself is large, so it lies among the weights.

    Attributes:
        groups: How many groups of like records are summed up. None of them is a single record.
        lineage: Earliest first.
    """

    groups: int = 0
    lineage: tuple[Update, ...] = ()


def summary_in(weights: bytes) -> Summary:
    arrays = safetensors.numpy.load(weights)
    return {n.removeprefix(PREFIX): a for n, a in sorted(arrays.items()) if n.startswith(PREFIX)}


def with_summary(weights: bytes, summary: Summary) -> bytes:
    """The weights, with this summary in place of any other."""
    net = {n: a for n, a in safetensors.numpy.load(weights).items() if not n.startswith(PREFIX)}
    return safetensors.numpy.save(net | {PREFIX + name: array for name, array in summary.items()})
