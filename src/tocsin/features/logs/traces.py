"""What a stream remembers of keys and of entities, in tables of fixed size.

Events are taken one at a time, so the result does not depend on how many come at once. When a
table is full, what was used longest ago gives way.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tocsin.features.logs.counts import Keys
from tocsin.records import limits

Floats = NDArray[np.float64]

TOKENS_REMEMBERED = 8
# So much room makes an eviction less likely than one in a million.
_CELLS_A_KEY = 256

_TRACE = np.dtype([("key", "u8"), ("used", "i8"), ("total", "f8"), ("first", "f8"), ("last", "f8")])
_TRAIL = np.dtype(
    [("key", "u8"), ("used", "i8")]
    + [(name, "f8") for name in ("time", "events", "elapsed")]
    + [("tokens", "u8", TOKENS_REMEMBERED)]
)


def room_for(keys: int | None, most_cells: int) -> int:
    """The cells for a stream of so many keys: blanking the most takes longer than a few events."""
    return min(most_cells, 1 << (_CELLS_A_KEY * keys).bit_length()) if keys else most_cells


class Traced(NamedTuple):
    """For each key, with the event itself counted. Key 0 has a total of 0, and no clocks.

    Attributes:
        first: The clock when the key was first seen.
        last: The clock when it was seen before this; NaN if it was not.
    """

    total: Floats
    first: Floats
    last: Floats


class Traces:
    """A running total for each key, which shrinks e-fold in `memory` units of its clock."""

    def __init__(self, cells: int = limits.TRACED_KEYS, memory: float = np.inf) -> None:
        self.evictions = 0
        self._cells = np.zeros(cells, _TRACE)
        self._fade = 1 / memory
        self._tick = 0

    def add(self, keys: Keys, clocks: Floats, amounts: ArrayLike = 1) -> Traced:
        """Keys are [..., events], and clocks [events]. Amounts are broadcast to the keys."""
        from tocsin.features.logs import kernels  # numba is slow to import

        columns = np.ascontiguousarray(keys.reshape(-1, len(clocks)))
        found = (np.zeros(columns.shape), *np.full((2, *columns.shape), np.nan))
        self.evictions += kernels.trace(
            self._cells,
            self._tick,
            columns,
            np.array(clocks),
            np.broadcast_to(amounts, keys.shape).astype(np.float64, "C").reshape(columns.shape),
            self._fade,
            *found,
        )
        self._tick += len(clocks)
        return Traced(*(part.reshape(keys.shape) for part in found))


class Trail(NamedTuple):
    """Where each event stands in its entity's stream.

    Attributes:
        events: Its place, from 1.
        elapsed_s: The time that has passed in that stream. Steps back count as none.
        earlier: [TOKENS_REMEMBERED, events], the tokens before it, latest first; 0 for none.
    """

    events: Floats
    elapsed_s: Floats
    earlier: Keys


class Trails:
    def __init__(self, cells: int = limits.FOLLOWED_ENTITIES) -> None:
        self.evictions = 0
        self._cells = np.zeros(cells, _TRAIL)
        self._tick = 0

    def follow(self, entities: Keys, tokens: Keys, times: Floats) -> Trail:
        from tocsin.features.logs import kernels

        clocks = np.empty((2, len(entities)))
        earlier = np.empty((TOKENS_REMEMBERED, len(entities)), np.uint64)
        self.evictions += kernels.follow(
            self._cells, self._tick, entities, tokens, times, clocks, earlier
        )
        self._tick += len(entities)
        return Trail(clocks[0], clocks[1], earlier)
