"""A sample of events, read by a model of streams as a stream of its own."""

import numpy as np
import polars as pl

from tocsin.assess.evaluation.matrix import Places, Rows
from tocsin.features.language.encoder import LanguageEncoder
from tocsin.features.language.variants import VARIANTS
from tocsin.features.streams import NOTE, Judged, RunNet
from tocsin.model.model import Model

# A model that reads characters takes far longer over an event.
_MOST_EVENTS, _MOST_SPELLED_EVENTS = 10_000, 1_000


def replayed(model: Model, events: pl.DataFrame, run: RunNet | None = None) -> Judged:
    assert model.knowledge
    return model.knowledge.new_memory(len(events)).judge(without_notes(events), run or model.fetch)


def without_notes(events: pl.DataFrame) -> pl.DataFrame:
    return events.select(pl.all().exclude(f"^{NOTE}.*$"))


def most_events(model: Model) -> int:
    encoder = model.encoder
    spells = isinstance(encoder, LanguageEncoder) and VARIANTS[encoder.variant].reads_characters
    return _MOST_SPELLED_EVENTS if spells else _MOST_EVENTS


def liveliest(model: Model, rows: Rows) -> Places:
    """The stretch with the most alerts, of a length that can be replayed a few times."""
    length = min(most_events(model), len(rows.inputs))
    before = np.cumsum([False, *map(model.exceeds, rows.scores)])
    start = int((before[length:] - before[:-length]).argmax())
    return np.arange(start, start + length)
