"""What a training saw, in one form for every kind of record and sort of label."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tocsin.model.twins import Twin


class Experience(NamedTuple):
    """A training's rows.

    Attributes:
        table: Their features, in the order of their stream if they have one.
        classes: [rows], where each has a label of its own.
        is_usual: [rows], benign or taken to be. All are, if no class is benign.
        is_held: [rows], scored by a net that did not learn from them.
        held_scores: [held rows], where that net is not the stored one, or needs the stream.
        ordinary: The usual rows before repeats were counted once, and their times and hosts.
        thinning: How many records of the input each of those stands for.
        held_logits: [held rows, members, classes], of that net.
        class_sizes: [classes], the records that were given, if the table has only some.
        is_attack: [rows], found in windows or bags.
        twins: Of the stored net, which tried other rows than the held ones.
    """

    table: pl.DataFrame
    classes: NDArray[np.int64] | None
    is_usual: NDArray[np.bool_]
    is_held: NDArray[np.bool_]
    held_scores: NDArray[np.float32] | None = None
    ordinary: tuple[pl.DataFrame, pl.DataFrame] | None = None
    thinning: float = 1
    held_logits: NDArray[np.float32] | None = None
    class_sizes: NDArray[np.int64] | None = None
    is_attack: NDArray[np.bool_] | None = None
    twins: tuple[Twin, ...] = ()
