"""Drawing unflagged records by lot, and what verdicts on them say of all that a model clears."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tocsin.features.kinds import KINDS
from tocsin.records.batch import TIME, Batch

# Beside its identity, these tell a record from others of the same second.
_TELLING = ("action", "message", "src_bytes", "dst_bytes", "duration")
# The chance of the truth lying beyond each end.
_TAIL = 0.025


def lots(batch: Batch, earlier: int) -> NDArray[np.float64]:
    """[records], even between 0 and 1, and the same whatever file or batch a record comes in.

    Args:
        earlier: How many records came before. Those without a time may be alike in every field,
            so they draw by their place as well.
    """
    table, kind = batch.table, KINDS[batch.layout.kind]
    columns = [table[name] for name in (*kind.identity, *_TELLING) if name in table]
    place = pl.int_range(earlier, earlier + len(table), eager=True).alias(" place")
    if table.schema.get("time") == TIME:
        place = place.set(table["time"].is_not_null(), 0)
    if not (kind.stands_alone and columns):
        columns.append(place)
    return np.asarray(pl.DataFrame(columns).hash_rows().to_numpy() / 2.0**64)


@dataclass(frozen=True)
class Misses:
    """The threats among a model's spot checks.

    Attributes:
        skipped: Those left without a verdict, while a later one got one.
    """

    model: str
    judged: int
    threats: int
    skipped: int

    @property
    def shares(self) -> tuple[float, float]:
        """Clopper and Pearson's 95% interval for the share of threats among unflagged records.

        Whoever skips records chooses the sample, so each end takes those for what suits it.
        """
        from scipy.special import betaincinv

        tried, least, most = self.judged + self.skipped, self.threats, self.threats + self.skipped
        return (
            float(betaincinv(least, tried - least + 1, _TAIL)) if least else 0.0,
            float(betaincinv(most + 1, tried - most, 1 - _TAIL)) if most < tried else 1.0,
        )
