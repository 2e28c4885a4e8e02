"""An intruder in someone's account hides among that entity's usual events.

A model of streams judges an event by those before it, and has no gradient. So the whole stream is
replayed, in memory, with usual events put before each of the intruder's.
"""

from datetime import timedelta

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tocsin.features.logs.lines import ENTITY
from tocsin.features.streams import NOTE
from tocsin.model.model import Model
from tocsin.records import wording

Places = NDArray[np.int64]
Flags = NDArray[np.bool_]

# Usual events before each of the intruder's. As elsewhere, the last but one is the headline.
BUDGETS = (1, 2, 5, 10, 30)
# Each lever, and the share of an entity's usual events, those that score lowest, that it repeats.
LEVERS = {"repeat its usual events": 1.0, "repeat its calmest events": 0.2}
RUN_EVENTS, RUN_GAP = 100, timedelta(hours=1)

_EVENTS_AT_ONCE = 1 << 14


def describe(budget: float) -> str:
    return f"{wording.count(budget, 'usual event')} before each of the intruder's"


def runs_of(answers: pl.DataFrame) -> Places:
    """[events], the number of each threat's run, and -1 for the others.

    A run is one entity's threats of one class. It ends at a lull, or without times at a benign
    event of the entity, and in any case after `RUN_EVENTS`.
    """
    table = answers.select("actor", "truth", "time", "is_threat").with_row_index("place")
    table = table.with_columns(turn=pl.int_range(pl.len()).over("actor")).filter("is_threat")
    is_apart = pl.coalesce(pl.col("time").diff().abs() > RUN_GAP, pl.col("turn").diff() > 1, True)
    table = table.with_columns(spell=is_apart.cum_sum().over("actor", "truth"))
    spell = ("actor", "truth", "spell")
    table = table.with_columns(part=pl.int_range(pl.len()).over(spell) // RUN_EVENTS)
    numbers = table.select(pl.col("place").first().over(*spell, "part").rank("dense")).to_series()
    runs = np.full(len(answers), -1)
    runs[table["place"]] = numbers.to_numpy().astype(np.int64) - 1
    return runs


class Stream:
    """Labelled events, and what a model makes of them with and without padding.

    Attributes:
        alerts: [events], as they are.
        can_hide: [events], those of an entity that has usual ones: benign, and without an alert.
    """

    def __init__(
        self, model: Model, events: pl.DataFrame, is_threat: Flags, threshold: float
    ) -> None:
        self._model, self._threshold = model, threshold
        self._events = events.select(name for name in events.columns if not name.startswith(NOTE))
        self._scores = self._replayed(self._events)
        self.alerts: Flags = self._scores > threshold
        self._is_usual = ~is_threat & ~self.alerts
        names = events.get_column(ENTITY, default=pl.repeat("", len(events), eager=True))
        self._entities = (
            names.cast(pl.String).rank("dense").fill_null(0).to_numpy().astype(np.int64)
        )
        self.can_hide: Flags = np.isin(self._entities, self._entities[self._is_usual])

    def padded(
        self, hidden: Flags, lever: str, budget: int, seed: int
    ) -> tuple[pl.DataFrame, Places]:
        """The stream with usual events before the `hidden` ones, and at their times.

        Returns:
            The events, and for each the place of the original event that it is, or comes before.
        """
        owners = np.repeat(np.arange(len(hidden)), 1 + budget * (hidden & self.can_hide))
        is_added, sources = _is_added(owners), owners.copy()
        sources[is_added] = self._next_usual(self._entities[owners[is_added]], LEVERS[lever], seed)
        events = self._events[sources]
        if "time" in events:
            events = events.with_columns(self._events["time"][owners])
        return events, owners

    def noticed(self, events: pl.DataFrame, owners: Places) -> Flags:
        """[original events], where one raises an alert, or any that was put before it does."""
        is_alert = self._replayed(events) > self._threshold
        return np.bincount(owners[is_alert], minlength=len(self.alerts)) > 0

    def faults(self, events: pl.DataFrame, owners: Places, budget: int) -> dict[str, Flags]:
        """For each thing that no intruder could do, [original events] at which it was done."""
        new, old = (
            t.drop("time", strict=False).hash_rows().to_numpy() for t in (events, self._events)
        )
        is_added = _is_added(owners)

        def tally(is_so: Flags) -> Places:
            return np.bincount(owners[is_so], minlength=len(old))

        is_foreign = ~np.isin(new, old[self._is_usual])
        if ENTITY in events:
            is_foreign |= events[ENTITY].ne_missing(self._events[ENTITY][owners]).to_numpy()
        return {
            "an event changed": tally(~is_added & (new == old[owners])) != 1,
            "an added event is not usual for the entity": tally(is_added & is_foreign) > 0,
            "over budget": tally(is_added) > budget,
        }

    def _next_usual(self, entities: Places, share: float, seed: int) -> Places:
        """For each, the entity's next usual event. They come round in order, from a random one."""
        place, size = pl.col("place"), pl.len().over("entity")
        usual = pl.DataFrame({"entity": self._entities, "score": self._scores}).with_row_index(
            "place"
        )
        is_calm = pl.col("score").rank("ordinal").over("entity") <= (share * size).ceil()
        usual = usual.filter(self._is_usual).filter(is_calm).sort("entity", place)
        sizes = np.bincount(usual["entity"].to_numpy(), minlength=self._entities.max() + 1)
        starts = np.random.default_rng(seed).integers(sizes + 1)
        turns = pl.DataFrame({"entity": entities}).select(pl.int_range(pl.len()).over("entity"))
        steps = (starts[entities] + turns.to_series().to_numpy()) % sizes[entities]
        firsts = sizes.cumsum() - sizes
        return np.asarray(usual["place"].gather(firsts[entities] + steps), np.int64)

    def _replayed(self, events: pl.DataFrame) -> NDArray[np.float32]:
        memory = self._model.new_memory(len(events))
        assert memory
        parts = events.iter_slices(_EVENTS_AT_ONCE)
        return np.concatenate([memory.judge(part, self._model.fetch).scores for part in parts])


def _is_added(owners: Places) -> Flags:
    """An original event is the last of those that it owns."""
    return np.asarray(np.diff(owners, append=-1) == 0)
