"""Whether one feature by itself gives the label away."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tocsin.assess.evaluation.matrix import Rows
from tocsin.features.cells import LARGEST_NUMBER
from tocsin.features.files import summaries
from tocsin.features.files.encoder import SUMMARY, FileEncoder
from tocsin.features.mail import fields
from tocsin.features.mail.encoder import TOKENS, TRICKS, MailEncoder
from tocsin.features.payloads import PayloadEncoder
from tocsin.model.model import Model
from tocsin.records.reading import PAYLOAD

Codes = NDArray[np.int64]
Line = NDArray[np.float64]

_MOST_ROWS, _MOST_LARGE_ROWS, _LEAST_CLASS_ROWS = 8000, 1500, 50
_FOLDS = 5
# The balanced accuracy that no honest feature reaches; for a counter, that none should.
_TOO_GOOD, _TOO_GOOD_FOR_A_COUNTER = 0.995, 0.75
_RISING_SHARE, _LEAST_STEPS = 0.95, 50
_PAYLOAD_BYTES = 64


@dataclass(frozen=True)
class Giveaway:
    """What one feature tells of the label.

    Attributes:
        accuracy: Balanced and cross-validated, of a guess from that feature alone.
        how: "values", or "order" if it rises through the input as a time or an id does.
    """

    feature: str
    accuracy: float
    how: str
    note: str


@dataclass(frozen=True)
class Giveaways:
    """`found` are those to warn of. `strongest` is the best single feature, honest or not."""

    found: tuple[Giveaway, ...]
    strongest: Giveaway | None
    note: str


def giveaways(model: Model, rows: Rows) -> Giveaways:
    is_large = model.kind.stands_alone or model.reads_payload
    rows = rows.thinned(_MOST_LARGE_ROWS if is_large else _MOST_ROWS)
    if rows.truth is None:
        return Giveaways((), None, "Without labels, no feature can give them away.")
    labels = pl.Series(rows.is_threat) if rows.has_both else rows.truth
    is_kept = labels.to_frame("label").select(pl.len().over("label") >= _LEAST_CLASS_ROWS)[:, 0]
    inputs, classes = rows.inputs.filter(is_kept), _codes(labels.filter(is_kept))
    if len(np.unique(classes)) < 2:
        why = f"It takes {_LEAST_CLASS_ROWS} records of each of two classes"
        return Giveaways((), None, f"{why} to tell whether one feature gives the label away.")
    folds = np.random.default_rng(0).permutation(len(classes)) % _FOLDS
    tried = [_tried(model, column, classes, folds) for column in _columns(model, inputs, classes)]
    if not tried:
        return Giveaways((), None, "A byte plot has no single features to give the label away.")
    tried.sort(key=lambda one: -one.accuracy)
    found = tuple(one for one in tried if one.how == "order" or one.accuracy >= _TOO_GOOD)
    best = f"The strongest is {tried[0].feature}, at {tried[0].accuracy:.1%} balanced accuracy."
    return Giveaways(found, tried[0], best if found else f"No feature gives the label away. {best}")


def _tried(model: Model, column: pl.Series, classes: Codes, folds: Codes) -> Giveaway:
    name, cells = column.name, _on_a_line(column)
    accuracy = _accuracy(cells, classes, folds)
    alone = f"{name} alone tells the label with {accuracy:.1%} balanced accuracy"
    is_own = name not in model.kind.context_features and column.dtype.is_numeric()
    if is_own and accuracy >= _TOO_GOOD_FOR_A_COUNTER and _counts_up(cells):
        advice = "and it counts up through the input like a time or an id. Train with --ignore"
        return Giveaway(name, accuracy, "order", f"{alone}, {advice} for it.")
    if accuracy >= _TOO_GOOD:
        alone += ". If it comes from how the data was labelled or collected, leave it out"
    return Giveaway(name, accuracy, "values", f"{alone}.")


def _accuracy(cells: Line, classes: Codes, folds: Codes) -> float:
    """Each row is guessed to be of the class that the nearest value has in the other folds."""
    sizes, guesses = np.bincount(classes), np.empty_like(classes)
    for fold in range(_FOLDS):
        is_asked = folds == fold
        values, places = np.unique(cells[~is_asked], return_inverse=True)
        votes = np.zeros((len(values), len(sizes)))
        np.add.at(votes, (places, classes[~is_asked]), 1)
        nearest = np.searchsorted((values[:-1] + values[1:]) / 2, cells[is_asked])
        guesses[is_asked] = (votes / sizes).argmax(1)[nearest]
    return float((np.bincount(classes, guesses == classes) / sizes).mean())


def _counts_up(cells: Line) -> bool:
    steps = np.diff(cells)
    least = max(_RISING_SHARE * np.count_nonzero(steps), _LEAST_STEPS)
    return bool(np.count_nonzero(steps > 0) >= least)


def _on_a_line(column: pl.Series) -> Line:
    """Numbers as they are, with the missing far from all others; texts in alphabetical order."""
    if not column.dtype.is_numeric():
        return _codes(column).astype(np.float64)
    values = column.cast(pl.Float64).to_numpy().clip(-LARGEST_NUMBER, LARGEST_NUMBER)
    return np.asarray(np.nan_to_num(values, nan=-2 * LARGEST_NUMBER))


def _codes(column: pl.Series) -> Codes:
    """Each value's place among the distinct ones. Being missing is a value too."""
    ranks = column.rank("dense").fill_null(0).to_numpy()
    return np.unique(ranks, return_inverse=True)[1].astype(np.int64)


def _columns(model: Model, inputs: pl.DataFrame, classes: Codes) -> Iterator[pl.Series]:
    encoder = model.encoder
    if isinstance(encoder, FileEncoder):
        if encoder.measured:
            measured = encoder.encode(inputs)[SUMMARY][:, summaries.WIDTH :]
            yield from map(pl.Series, (m.name for m in encoder.measures), measured.T)
    elif isinstance(encoder, PayloadEncoder):
        first = encoder.encode(inputs)[PAYLOAD][:, :_PAYLOAD_BYTES]
        yield from (pl.Series(f"payload byte {n}", values) for n, values in enumerate(first.T))
    elif isinstance(encoder, MailEncoder):
        encoded = encoder.encode(inputs)
        names = (f"the trick {trick.name!r}" for trick in fields.TRICKS)
        yield from map(pl.Series, names, encoded[TRICKS].T)
        yield from _lopsided_tokens(encoded[TOKENS], classes)
    else:
        yield from (inputs[name] for name in model.features if name in inputs)


def _lopsided_tokens(tokens: NDArray[Any], classes: Codes) -> Iterator[pl.Series]:
    """For each channel, which messages have the token that sets the first class apart most."""
    weights = np.where(classes == 0, 1 / (classes == 0).sum(), -1 / (classes != 0).sum())
    parts = np.split(tokens, np.cumsum(fields.WIDTHS)[:-1], axis=1)
    for channel, own in zip(fields.Channel, parts, strict=True):
        leans = np.bincount(own.ravel(), weights.repeat(own.shape[1]), minlength=2)
        token = np.abs(leans[1:]).argmax() + 1
        yield pl.Series(f"one token of the {channel.name.lower()}", (own == token).any(1))
