"""Holds invented table rows to what every real row obeys."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tocsin.attacks.inference import MOST_COLUMNS_RELATED, infer

Numbers = NDArray[np.float32]

_RETREATS = 6


class NumberRules:
    """Types, ranges, one-hot groups and derived columns, and which column never exceeds which."""

    def __init__(self, real: Numbers, names: Sequence[str]) -> None:
        self._validity = infer(real, names)
        varied = np.flatnonzero(self._validity.low < self._validity.high)[:MOST_COLUMNS_RELATED]
        compared = real[:, varied]
        self._never_above = {p: varied[~(real[:, [p]] > compared).any(axis=0)] for p in varied}

    def valid(self, drafts: Numbers, models: Numbers) -> Numbers:
        """Each draft, repaired. Cells beyond repair fall back to its model's, or at last all do.

        Args:
            models: For each draft, the real row that it was made from.
        """
        rows = models.copy()
        # A rule may fail in a few real rows, and that may be just what marks a rare class.
        pending = np.flatnonzero(self._validity.is_valid(models))
        drafts = drafts[pending]
        for _ in range(_RETREATS):
            repaired = self._repaired(drafts, models[pending])
            faults = self._faulty_cells(repaired, models[pending])
            is_done = self._validity.is_valid(repaired) & ~faults.any(axis=1)
            rows[pending[is_done]] = repaired[is_done]
            pending = pending[~is_done]
            drafts = np.where(faults[~is_done], models[pending], drafts[~is_done])
        return rows

    def _repaired(self, drafts: Numbers, models: Numbers) -> Numbers:
        leaning = drafts.copy()
        for places in self._validity.groups.values():  # where no flag is set, the model's wins
            leaning[:, places] += models[:, places] / 2
        return np.where(np.isinf(drafts), drafts, self._validity.repaired(leaning))

    def _faulty_cells(self, rows: Numbers, models: Numbers) -> NDArray[np.bool_]:
        """[rows, columns]: those out of range or out of order, and what they are derived from."""
        validity = self._validity
        # Stricter than an attack need be: even a derived column stays within its range.
        faults = np.isfinite(rows) & ((rows < validity.low) | (rows > validity.high))
        for place, others in self._never_above.items():
            is_above = rows[:, [place]] > rows[:, others]
            faults[:, others] |= is_above
            faults[:, place] |= is_above.any(axis=1)
        for place, formula in reversed(validity.formulas):
            now, before = (
                np.isfinite(validity.computed(place, formula, r)) for r in (rows, models)
            )
            faults[:, place] |= now != before  # a rate cannot follow a duration to or from zero
            faults[:, [validity.places[name] for name in formula.sources]] |= faults[:, [place]]
        return np.asarray(faults)


def real_combinations(
    drafts: NDArray[np.int64], models: NDArray[np.int64], real: NDArray[np.int64]
) -> NDArray[np.int64]:
    """Each draft's categories if some real row has them all together, or else its model's.

    So a port keeps its protocol, and a service its port.
    """
    seen = {row.tobytes() for row in real}
    is_real = np.array([row.tobytes() in seen for row in drafts])
    return np.where(is_real[:, None], drafts, models)
