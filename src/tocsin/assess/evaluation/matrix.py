"""An evaluation's sample of rows, and those rows as numbers that scikit-learn can learn from."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tocsin.assess.exam import Exam
from tocsin.features import cells
from tocsin.features.files.encoder import SUMMARY, FileEncoder
from tocsin.features.logs.lines import text_keys
from tocsin.features.mail.encoder import TOKENS, MailEncoder
from tocsin.features.mail.fields import BUCKETS
from tocsin.features.tabular import TableEncoder
from tocsin.model.model import Model
from tocsin.records.series import nulls

Places = NDArray[np.intp]

_COMMONEST_VALUES = 32


class Rows(NamedTuple):
    """Some records in the order of their stream. Each member has an entry for each.

    Attributes:
        truth: Its label, spelled as the model's class if it has that one. None without labels.
        labels: The model's likeliest class.
        weights: How many of all the records it stands for.
    """

    inputs: pl.DataFrame
    truth: pl.Series | None
    is_threat: NDArray[np.bool_] | None
    scores: NDArray[np.floating]
    labels: pl.Series
    weights: NDArray[np.floating]

    def at(self, places: Places) -> "Rows":
        return Rows(*(None if member is None else member[places] for member in self))  # type: ignore[arg-type]

    @property
    def has_both(self) -> bool:
        """Whether some are benign and some are threats."""
        return self.is_threat is not None and 0 < self.is_threat.sum() < len(self.is_threat)

    def thinned(self, most: int) -> "Rows":
        """At most about so many, evenly spaced in each class, with rare classes whole.

        A benign class has the room of all the threats, since false alarms are the rarer event.
        """
        if len(self.inputs) <= most:
            return self
        truth = nulls(len(self.inputs)) if self.truth is None else self.truth
        _, classes, sizes = np.unique(
            truth.fill_null("").rank("dense").to_numpy(), return_inverse=True, return_counts=True
        )
        are_threats = np.bincount(classes, self.is_threat) > 0
        parts = np.where(are_threats, 1, max(are_threats.sum(), 1))
        rooms = np.minimum(np.arange(1, most + 1)[:, None] * parts, sizes)
        room = rooms[max(int(np.searchsorted(rooms.sum(1), most, side="right")) - 1, 0)]
        kept = [spaced(np.flatnonzero(classes == n), room[n]) for n in range(len(sizes))]
        weights = self.weights * (sizes / room)[classes]
        return self._replace(weights=weights).at(np.sort(np.concatenate(kept)))


def rows_of(exam: Exam) -> Rows:
    sampled = exam.sampled
    has_labels = not sampled["truth"].has_nulls()
    return Rows(
        exam.inputs,
        sampled["truth"] if has_labels else None,
        sampled["is_threat"].to_numpy() if has_labels else None,
        sampled["score"].to_numpy(),
        sampled["label"],
        exam.weights,
    )


def spaced(places: Places, most: int) -> Places:
    count = min(len(places), most)
    return places[np.arange(count) * len(places) // max(count, 1)]


def as_numbers(model: Model, tables: Sequence[pl.DataFrame]) -> list[Any]:
    """[rows, columns] for each table, without NaN; sparse for mail. No label has a say in it."""
    encoder = model.encoder
    if isinstance(encoder, MailEncoder):
        return [_bag_of_tokens(encoder.encode(table)[TOKENS]) for table in tables]
    if isinstance(encoder, TableEncoder):
        encoded = [encoder.encode(table) for table in tables]
        numbers, categories = (
            np.vstack([e[n] for e in encoded]) for n in ("numbers", "categories")
        )
        joined = np.hstack([_levels(numbers), *map(_by_frequency, categories.T)])
    elif isinstance(encoder, FileEncoder):
        summarised = encoder if encoder.is_summarised else FileEncoder()
        name = SUMMARY if all(summarised.picture in table for table in tables) else encoder.picture
        encode = summarised.encode if name == SUMMARY else encoder.encode
        joined = np.vstack([encode(table)[name].reshape(len(table), -1) for table in tables])
    elif model.knowledge:
        fields = (
            np.concatenate([text_keys(t.get_column(name, default=nulls(len(t)))) for t in tables])
            for name in (model.kind.actor, *model.features)
        )
        actor = next(fields)
        # How common a value is, and how common it is for its entity.
        joined = np.hstack([_shares(keys) for own in fields for keys in (own, own ^ actor * 3)])
    else:
        joined = np.vstack([array for t in tables for array in encoder.encode(t).values()])  # type: ignore[union-attr]
    ends = np.cumsum([len(table) for table in tables])
    return np.split(np.nan_to_num(joined.astype(np.float32), nan=-100), ends[:-1])


def _levels(numbers: NDArray[np.float32]) -> NDArray[np.float32]:
    bounded = numbers.clip(-cells.LARGEST_NUMBER, cells.LARGEST_NUMBER)
    return np.asarray(np.copysign(np.log1p(np.abs(bounded)), bounded))


def _shares(values: NDArray[Any]) -> NDArray[np.float64]:
    """[rows, 1], the logarithm of each value's share of the rows."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray(np.log(counts / len(values))[places, None])


def _by_frequency(values: NDArray[np.int64]) -> NDArray[np.float64]:
    """[rows, columns], a flag for each of the commonest values, and then each value's share."""
    distinct, counts = np.unique(values, return_counts=True)
    commonest = distinct[np.argsort(-counts, kind="stable")[:_COMMONEST_VALUES]]
    return np.hstack([values[:, None] == commonest, _shares(values)])


def _bag_of_tokens(tokens: NDArray[np.int32]) -> Any:
    from scipy.sparse import csr_matrix

    rows, columns = np.nonzero(tokens > 0)
    ones = np.ones(len(rows), np.float32)
    return csr_matrix((ones, (rows, tokens[rows, columns])), (len(tokens), BUCKETS))
