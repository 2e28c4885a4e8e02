"""The methods that `--method` names."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from tocsin.learning.loop import Schedule

_BATCH_ROWS = 256
_ROWS_FOR_FULL_STEPS = 10_000
_LEAST_STEPS = 200
_MOST_STEPS = 10_000


@dataclass(frozen=True)
class Method:
    """A table net's sizes, and how it is trained. `TableShape` and `Schedule` explain the names.

    Attributes:
        swapped_share: The fields that training without labels takes from another row.
        hidden_share: The fields that any training hides.
        steps: For 10,000 rows.
    """

    is_plain: bool
    shared_width: int
    members: int
    member_width: int
    anomaly_weight: float
    swapped_share: float
    hidden_share: float
    decay: float
    pieces: int = 10
    slots: int = 24
    prototypes: int = 48
    reconstruction_weight: float = 0.3
    peak_rate: float = 8e-3
    steps: int = 1000

    def schedule(self, rows: int) -> Schedule:
        """Steps grow with the square root of the rows."""
        steps = round(self.steps * (rows / _ROWS_FOR_FULL_STEPS) ** 0.5)
        return Schedule(
            min(max(steps, _LEAST_STEPS), _MOST_STEPS), _BATCH_ROWS, self.peak_rate, self.decay
        )


class Sizes(NamedTuple):
    with_labels: Method
    without_labels: Method


_DEFAULT = Method(
    is_plain=False,
    shared_width=96,
    members=4,
    member_width=24,
    anomaly_weight=2,
    swapped_share=0.1,
    hidden_share=0.15,
    decay=2,
)
_MLP = Method(
    is_plain=True,
    shared_width=128,
    members=1,
    member_width=64,
    anomaly_weight=0,
    swapped_share=0,
    hidden_share=0,
    decay=0,
)

BY_NAME: Mapping[str, Sizes] = {
    # Without labels, a far smaller net ranks as well and scans faster.
    "default": Sizes(
        _DEFAULT,
        replace(_DEFAULT, steps=400, shared_width=32, member_width=8, pieces=4, prototypes=24),
    ),
    "mlp": Sizes(_MLP, replace(_MLP, steps=400)),
}
