"""Which groups of features a model relies on: each is shuffled among the records in turn."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tocsin.alerts.file_ranges import with_pictures
from tocsin.alerts.standing import standing, threats_of
from tocsin.assess.evaluation.matrix import Places, Rows
from tocsin.assess.evaluation.replay import liveliest, replayed
from tocsin.features.files.encoder import SUMMARY, FileEncoder
from tocsin.features.mail import fields
from tocsin.features.mail.encoder import TOKENS, TRICKS, MailEncoder
from tocsin.features.streams import Arrays, StreamEncoder
from tocsin.features.tabular import TableEncoder
from tocsin.model.model import Model
from tocsin.records.reading import PAYLOAD, PAYLOAD_BYTES

Scores = NDArray[np.floating]

_MOST_ROWS, _MOST_LARGE_ROWS = 1024, 256
_PAYLOAD_EDGES = (0, 4, 8, 16, 32, 64, 128, 256, 512, PAYLOAD_BYTES)
_QUARTERS = ("first", "second", "third", "last")
_CHANNELS = ("words of the text", "subject and headers", "links", "form and markup")


@dataclass(frozen=True)
class Reliance:
    """What happens when one group's values are swapped among the records.

    Attributes:
        score_shift: How far a score moves, on average; `share` is its part of all groups'.
        auroc_drop: What the ranking loses. None unless some records are benign and some not.
    """

    name: str
    share: float
    score_shift: float
    auroc_drop: float | None


@dataclass(frozen=True)
class Importance:
    groups: tuple[Reliance, ...]
    rows: int
    note: str


def importance(model: Model, rows: Rows) -> Importance:
    from sklearn.metrics import roc_auc_score

    if model.knowledge:
        rows = rows.at(liveliest(model, rows))
    else:
        rows = rows.thinned(
            _MOST_ROWS if isinstance(model.encoder, TableEncoder) else _MOST_LARGE_ROWS
        )
    order = np.random.default_rng(0).permutation(len(rows.inputs))
    whole, shuffled = (_of_stream if model.knowledge else _of_arrays)(model, rows, order)
    shifts = {name: float(np.abs(scores - whole).mean()) for name, scores in shuffled.items()}
    total = sum(shifts.values()) or 1.0
    is_ranked = rows.has_both and model.manifest.calibrations[0].threshold is not None
    auroc = roc_auc_score(rows.is_threat, whole) if is_ranked else None

    def reliance(name: str) -> Reliance:
        drop = (
            None if auroc is None else float(auroc - roc_auc_score(rows.is_threat, shuffled[name]))
        )
        return Reliance(name, shifts[name] / total, shifts[name], drop)

    note = (
        f"Each group was shuffled among {len(order):,} records. Groups that say the same thing "
        "stand in for each other, so a small share does not prove one useless."
    )
    ranked = sorted(shifts, key=lambda name: -shifts[name])
    return Importance(tuple(map(reliance, ranked)), len(order), note)


def _of_stream(model: Model, rows: Rows, order: Places) -> tuple[Scores, dict[str, Scores]]:
    events = rows.inputs
    return replayed(model, events).scores, {
        name: replayed(model, events.with_columns(events[name][order])).scores
        for name in model.features
        if name in events
    }


def _of_arrays(model: Model, rows: Rows, order: Places) -> tuple[Scores, dict[str, Scores]]:
    assert not isinstance(model.encoder, StreamEncoder)
    arrays = model.encoder.encode(rows.inputs)
    threats = threats_of(model, arrays)
    return standing(model, arrays, threats), {
        name: standing(model, changed, threats) for name, changed in _shuffles(model, arrays, order)
    }


def _shuffles(model: Model, arrays: Arrays, order: Places) -> Iterator[tuple[str, Arrays]]:
    def swapped(**columns: Any) -> Arrays:
        changed = arrays | {name: arrays[name].copy() for name in columns}
        for name, own in columns.items():
            changed[name][:, own] = arrays[name][:, own][order]
        return changed

    encoder = model.encoder
    if isinstance(encoder, TableEncoder):
        groups: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        for name, columns in (("numbers", encoder.numbers), ("categories", encoder.categories)):
            for place, column in enumerate(columns):
                groups[column.group][name].append(place)
        yield from ((group, swapped(**own)) for group, own in groups.items())
    elif isinstance(encoder, MailEncoder):
        edges = pairwise(accumulate(fields.WIDTHS, initial=0))
        for name, (start, end) in zip(_CHANNELS, edges, strict=True):
            yield name, swapped(**{TOKENS: slice(start, end)})
        for place in np.flatnonzero(arrays[TRICKS].any(0)).tolist():
            yield f"trick: {fields.TRICKS[place].name}", swapped(**{TRICKS: place})
    elif isinstance(encoder, FileEncoder):
        quarters = np.split(np.arange(arrays[encoder.picture].shape[1]), len(_QUARTERS))
        for name, lines in zip(_QUARTERS, quarters, strict=True):
            pictures = swapped(**{encoder.picture: lines})[encoder.picture]
            yield f"{name} quarter of the {encoder.picture}", with_pictures(arrays, pictures)
        for group in dict.fromkeys(measure.group for measure in encoder.measures):
            yield group, swapped(**{SUMMARY: encoder.views[group]})
    else:
        for start, end in pairwise(_PAYLOAD_EDGES):
            yield f"payload bytes {start} to {end - 1}", swapped(**{PAYLOAD: slice(start, end)})
