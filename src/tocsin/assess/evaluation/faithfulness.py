"""Whether a model's reasons are true: undoing what they name must matter, and the rest far less."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tocsin.assess.evaluation.matrix import Rows
from tocsin.assess.evaluation.trials import Part, Trial, trial_of
from tocsin.model.model import Model

_DRAWS, _LEAST_RECORDS = 4, 10
# The named parts must lower the score so many times as far as the others.
_FAR_MORE = 2


@dataclass(frozen=True)
class Faithfulness:
    """How far scores fall, on average over `records` that a model would explain.

    Attributes:
        named_drop: When what the reasons name is undone.
        other_drop: When as much else that is unusual is undone. A rise counts as 0.
        low: With `high`, the 95% interval of the difference between the two.
        wins: The share of records in which the first is the greater.
        is_faithful: The first is over twice the second, and surely greater. None without figures.
    """

    records: int
    note: str
    named_drop: float | None = None
    other_drop: float | None = None
    low: float | None = None
    high: float | None = None
    wins: float | None = None
    is_faithful: bool | None = None


def faithfulness(model: Model, rows: Rows) -> Faithfulness:
    return tried(trial_of(model, rows))


def tried(trial: Trial) -> Faithfulness:
    from scipy import stats

    pairs = list(map(_matched, trial.named, trial.unusual))
    counts = np.array([bool(named) for named, _ in pairs])
    if counts.sum() < _LEAST_RECORDS:
        return Faithfulness(
            0,
            f"Reasons were not tested: it takes {_LEAST_RECORDS} different alerts that are also "
            "unusual in something that their reasons do not name.",
        )
    random, whole = np.random.default_rng(0), trial.scores([()] * len(pairs))

    def drops(choice: list[list[Part]]) -> NDArray[np.float64]:
        return np.asarray((whole - trial.scores(choice))[counts], np.float64)

    named = drops([named for named, _ in pairs])
    others = np.mean([drops([drawn(*p, random) for p in pairs]) for _ in range(_DRAWS)], axis=0)
    others = others.clip(0)  # or reasons would gain from whatever raises a score
    gains = named - others
    reach = stats.t.ppf(0.975, len(gains) - 1) * gains.std(ddof=1) / np.sqrt(len(gains))
    low, high = float(gains.mean() - reach), float(gains.mean() + reach)
    is_faithful = bool(low > 0 and named.mean() > _FAR_MORE * others.mean())
    note = (
        f"{'Reasons hold' if is_faithful else 'Reasons are not shown to hold'}: in {len(gains)} "
        f"records, undoing what they name lowers the score by {named.mean():.2f}, and undoing as "
        f"much else that is unusual by {others.mean():.2f}."
    )
    means, wins = (float(named.mean()), float(others.mean())), float((gains > 0).mean())
    return Faithfulness(len(gains), note, *means, low, high, wins, is_faithful)


def _matched(named: list[Part], unusual: list[Part]) -> tuple[list[Part], list[Part]]:
    """The first of the named parts, for as long as there are others of their sort; and those."""
    others = [part for part in unusual if part not in named]
    return _as_many(named, others), others


def drawn(named: list[Part], among: list[Part], random: np.random.Generator) -> list[Part]:
    """As many of each sort as are named, by lot."""
    return _as_many([among[n] for n in random.permutation(len(among))], named)


def _as_many(parts: list[Part], like: list[Part]) -> list[Part]:
    """The first parts, with no more of any sort than `like` has."""
    spare, kept = Counter(part.sort for part in like), []
    for part in parts:
        if spare[part.sort]:
            spare[part.sort] -= 1
            kept.append(part)
    return kept
