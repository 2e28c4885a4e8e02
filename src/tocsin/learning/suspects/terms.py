"""The values that might be a backdoor's trigger.

Rows with a trigger are the threats' nearest benign neighbours, and always differ from them in the
same way. So the values in which such pairs differ are put to the vote.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tocsin.learning.suspects.space import Marks, Places, Space, drawn

MOST_TERMS = 3

_THREATS, _BENIGN, _NEIGHBOURS, _MISSES = 600, 8_000, 5, 2_000
_VALUES_OF_A_FIELD, _EXACT_SEEDS, _RANGE_SEEDS = 4, 6, 2
# A term is part of a trigger if at least this share of its pairs differ in it.
_TELLING, _FEW = 0.3, 0.02
# Fractions that are this close are one value.
_CLOSE = 2e-4
_MANY_VALUES, WELL_PAST = 10, 0.1


class Term(NamedTuple):
    """A field's value lies from `low` to `high`. `value` is set if they stand for just one."""

    field: int
    low: float
    high: float
    value: float | None = None

    def holds(self, space: Space, rows: Places) -> Marks:
        values = space.values[self.field, rows]
        return np.asarray((values >= self.low) & (values <= self.high))


def holding(space: Space, terms: Sequence[Term], rows: Places) -> Places:
    for term in terms:
        rows = rows[term.holds(space, rows)]
    return rows


def way_beyond(own: NDArray[np.float32], others: NDArray[np.float32]) -> float:
    """How far all these numbers lie past the others, in their ranges; 0 if those hardly vary."""
    others = np.unique(others[np.isfinite(others)]).astype(np.float64)
    if len(others) < _MANY_VALUES:
        return 0
    return float(max(own.min() - others[-1], others[0] - own.max()) / np.ptp(others))


def candidates(
    space: Space, benign: Places, threats: Places, least: int, random: np.random.Generator
) -> list[tuple[Term, ...]]:
    """Sets of terms that about `least` of the benign rows meet, or more."""
    asked, pool = drawn(space.distinct(threats), _THREATS, random), drawn(benign, _BENIGN, random)
    found: dict[tuple[Term, ...], None] = {}
    for pairs in (_neighbours(space, asked, pool), *_near_misses(space, asked, pool)):
        for terms in _elected(space, *pairs, asked, pool, least * len(pool) / len(benign)):
            found[tuple(sorted(terms))] = None
    return list(found)


def _neighbours(space: Space, threats: Places, benign: Places) -> tuple[Places, Places]:
    near = space.nearest(threats, space.distinct(benign), _NEIGHBOURS)
    return near.ravel(), threats.repeat(near.shape[1])


def _near_misses(space: Space, threats: Places, benign: Places) -> Iterator[tuple[Places, Places]]:
    """A trigger can be a long way, so here the widest gaps do not count: a few, and then half."""
    rows = benign[:_MISSES]
    origins = space.nearest(rows, threats, 1)[:, 0]
    gaps = np.sort(space.gaps(rows, origins), axis=0)
    for spared in sorted({MOST_TERMS, max(len(space.fields) // 2, MOST_TERMS)}):
        nearest = np.argsort(gaps[:-spared].sum(0), kind="stable")[: len(rows) // 4 + 1]
        yield rows[nearest], origins[nearest]


def _elected(
    space: Space, rows: Places, origins: Places, threats: Places, benign: Places, least: float
) -> Iterator[list[Term]]:
    differs = space.values[:, rows] != space.values[:, origins]
    terms = [t for f in space.fields for t in _terms(space, f, rows[differs[f]], threats)]
    terms += [t for f in space.fields for t in _islands(space, f, np.r_[benign, threats])]
    # A range is no trigger if threats lie in it anyway.
    terms = [t for t in terms if t.value is not None or t.holds(space, threats).mean() <= _FEW]
    if not terms:
        return
    fields = np.array([term.field for term in terms])
    has, in_benign, in_threats = (
        np.array([term.holds(space, some) for term in terms]) for some in (rows, benign, threats)
    )
    telling, weights = has & differs[fields], 1 / np.sqrt(np.bincount(rows)[rows])

    def worth(chosen: list[int]) -> NDArray[np.float64]:
        """Of each term, as one more."""
        pairs = has[chosen].all(0)
        votes = telling[:, pairs] @ weights[pairs]
        sizes = in_benign[:, in_benign[chosen].all(0)].sum(1)
        rarity = 1 - in_threats[:, in_threats[chosen].all(0)].sum(1) / len(threats)
        is_fit = (sizes >= least) & (votes >= _TELLING * (has[:, pairs] @ weights[pairs]))
        is_fit &= ~np.isin(fields, fields[chosen])
        return np.asarray(is_fit * votes * rarity * np.sqrt(np.minimum(votes / (sizes + 1), 1)))

    first = worth([])
    ranked = np.argsort(-first, kind="stable")[: np.count_nonzero(first)]
    is_exact = np.array([term.value is not None for term in terms])[ranked]
    for seed in (*ranked[is_exact][:_EXACT_SEEDS], *ranked[~is_exact][:_RANGE_SEEDS]):
        chosen = [int(seed)]
        yield [terms[seed]]
        while len(chosen) < MOST_TERMS and (further := worth(chosen)).any():
            chosen.append(int(further.argmax()))
            yield [terms[place] for place in chosen]


def _terms(space: Space, field: int, rows: Places, threats: Places) -> Iterator[Term]:
    """The rows' commonest values, and the fullest stretch in which no threat lies."""
    own, theirs = (v[np.isfinite(v)] for v in (space.values[field, r] for r in (rows, threats)))
    values, counts = np.unique(own, return_counts=True)
    for value in values[np.argsort(-counts, kind="stable")[:_VALUES_OF_A_FIELD]].tolist():
        slack = 0 if value.is_integer() else abs(value) * _CLOSE
        yield Term(field, value - slack, value + slack, value)
    if not space.is_category[field] and len(free := values[~np.isin(values, theirs)]):
        edges = np.r_[-np.inf, np.unique(theirs), np.inf].astype(np.float32)
        stretches = np.searchsorted(edges, free)
        fullest = np.bincount(stretches).argmax()
        if (stretches == fullest).sum() > _VALUES_OF_A_FIELD:
            low, high = edges[fullest - 1 : fullest + 1]
            yield Term(field, float(np.nextafter(low, high)), float(np.nextafter(high, low)))


def _islands(space: Space, field: int, rows: Places) -> Iterator[Term]:
    """Numbers at either end that a gap parts from all the others."""
    values = np.unique(space.values[field, rows]).astype(np.float64)
    values = values[np.isfinite(values)]
    if space.is_category[field] or len(values) <= _MANY_VALUES + _VALUES_OF_A_FIELD:
        return
    for sign, rising in ((1, values), (-1, -values[::-1])):
        below = rising[_MANY_VALUES - 1 : -_VALUES_OF_A_FIELD]
        ways = np.diff(below) / (below[:-1] - rising[0])
        if ways.max() > WELL_PAST:
            edge = float(below[ways.argmax() :][:2].mean())
            yield Term(field, edge, np.inf) if sign > 0 else Term(field, -np.inf, -edge)
