"""Backdoors: benign rows that share a few values, and are threats in all else.

Other folds learn a trigger too, so no out-of-fold model doubts such rows. Here each candidate's
fields are left out. Rows of a real behaviour then still lie nearest to each other, and poisoned
ones lie among the threats that they were made from.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tocsin.learning.suspects.labels import chances_by_others
from tocsin.learning.suspects.space import FAR, Marks, Places, Space, drawn, least_group
from tocsin.learning.suspects.terms import WELL_PAST, Term, candidates, holding, way_beyond

_MOST_TRIGGERS = 6
_TRIED, _AMONG, _NEAREST = 80, 1_500, 2
# Shares of a candidate's rows that are twins of threats.
_MOSTLY, _OFTEN, _SOME = 0.55, 0.35, 0.1
# How varied twins are, beside the threats: one behaviour that happens to be like them is not.
_VARIED, _NARROW, _MANY_TWINS = 0.65, 0.1, 25
_FOLLOWS, _MOST_FOLLOWERS = 0.3 * FAR, 0.45
_DEVIATIONS = 3.5
_FEW, _LIKELY, _NEARLY_ALL = 0.02, 0.2, 0.8


class Trigger(NamedTuple):
    """Rows that meet the terms and are otherwise threats, of the classes `looks_like`."""

    terms: tuple[Term, ...]
    rows: Places
    looks_like: Places
    is_sure: bool


class _Tried(NamedTuple):
    worth: float
    terms: tuple[Term, ...]
    without: frozenset[int]
    is_pure: bool
    is_sure: bool


def triggers(
    space: Space, classes: Places, benign: Marks, random: np.random.Generator
) -> Iterator[Trigger]:
    """The strongest first. No row is in two."""
    least = least_group(len(classes))
    usual, threats = np.flatnonzero(benign[classes]), np.flatnonzero(~benign[classes])
    for _ in range(_MOST_TRIGGERS):
        if min(len(usual), len(threats)) < least or len(space.fields) < 2:
            return
        trial = _Trial(space, usual, threats, least, random)
        tried = filter(None, map(trial.of, candidates(space, usual, threats, least, random)))
        best = max(tried, key=lambda t: (t.is_sure, t.worth, len(t.terms)), default=None)
        if best is None:
            return
        rows, every = holding(space, best.terms, usual), np.r_[usual, threats]
        chances = chances_by_others(space, every, classes[every], len(benign), random, best.without)
        chances = chances[np.searchsorted(usual, rows)] * ~benign
        is_likely = chances.sum(1) >= _LIKELY
        # A few poisoned rows that stay would keep the door open.
        is_likely |= best.is_pure or is_likely.mean() >= _NEARLY_ALL
        if is_likely.sum() < least:
            return
        looks_like = np.where(benign, -1, chances[is_likely]).argmax(1)
        yield Trigger(best.terms, rows[is_likely], looks_like, best.is_sure)
        if not best.is_sure:  # there is nothing stronger left
            return
        usual = np.setdiff1d(usual, rows[is_likely])


class _Trial:
    def __init__(
        self, space: Space, benign: Places, threats: Places, least: int, random: np.random.Generator
    ) -> None:
        self._space, self._least, self._all_threats = space, least, threats
        self._benign, self._some_threats = (
            random.permutation(benign),
            drawn(threats, _TRIED, random),
        )
        self._others = drawn(space.distinct(benign), _AMONG, random)
        self._threats = drawn(space.distinct(threats), _AMONG, random)

    def of(self, terms: tuple[Term, ...]) -> _Tried | None:
        space = self._space
        rows, exceptions = (holding(space, terms, r) for r in (self._benign, self._all_threats))
        without = frozenset(term.field for term in terms)
        is_most = 2 * len(rows) > len(self._benign) + len(self._all_threats)
        if len(rows) < max(self._least, len(exceptions)) or is_most or without >= {*space.fields}:
            return None
        tried = rows[:_TRIED]
        is_twin = self._are_twins(tried, rows, without)
        is_exact = all(term.value is not None for term in terms)
        if is_twin.mean() < _MOSTLY and is_exact and len(exceptions) <= _FEW * len(rows):
            wider = without | self._followers(tried, without)
            is_varied = wider != without and self._variety(tried, wider) >= _VARIED
            if is_varied and (widely := self._are_twins(tried, rows, wider)).mean() >= _MOSTLY:
                is_twin, without = widely, wider
        share = float(is_twin.mean())
        twins = share * len(rows)
        if share < _SOME or twins < max(self._least, 2 * len(exceptions)):
            return None
        variety = self._variety(tried[is_twin], without)
        is_outlandish = share >= _OFTEN and self._is_outlandish(terms, rows)
        if not is_outlandish and not self._beats_chance(is_twin, rows, without):
            return None
        is_sure = is_outlandish or (variety >= _VARIED and (is_exact or share >= _MOSTLY))
        if share >= _MOSTLY and is_exact and variety >= _NARROW:
            is_sure |= share * len(space.distinct(rows)) >= _MANY_TWINS
        if not is_sure and (share < _OFTEN or not is_exact):
            return None
        return _Tried(twins * share**0.75, terms, without, share >= _NEARLY_ALL, is_sure)

    def _beats_chance(self, is_twin: Marks, rows: Places, without: Collection[int]) -> bool:
        """Where the other fields say little, any benign row may pass for a twin."""
        others = self._others[~np.isin(self._others, rows)][: 2 * _TRIED]
        if not len(others):
            return False
        by_chance = self._are_twins(others, rows, without, are_in=False)
        both = np.r_[is_twin, by_chance]
        error = both.std() * np.sqrt(1 / len(is_twin) + 1 / len(by_chance))
        lead = is_twin.mean() - by_chance.mean()
        return bool(lead > max(_DEVIATIONS * error, by_chance.mean()))

    def _is_outlandish(self, terms: tuple[Term, ...], rows: Places) -> bool:
        """Whether one of the terms' numbers is beyond those of all other rows."""
        others = np.setdiff1d(np.r_[self._benign, self._all_threats], rows)
        numbers = [term.field for term in terms if not self._space.is_category[term.field]]
        return any(way_beyond(v[rows], v[others]) > WELL_PAST for v in self._space.values[numbers])

    def _are_twins(
        self, tried: Places, rows: Places, without: Collection[int], *, are_in: bool = True
    ) -> Marks:
        """As near to threats as threats are to each other, and no nearer to any benign row."""
        others = self._others[~np.isin(self._others, rows)]
        to_threats = self._reach(np.r_[tried, self._some_threats], self._threats, without)
        to_threats, usual = to_threats[: len(tried)], np.quantile(to_threats[len(tried) :], 0.95)
        is_twin = to_threats <= 1.5 * usual + FAR / 4
        if are_in and is_twin.mean() >= _SOME:
            own = self._space.distinct(rows[: 4 * _AMONG])[:_AMONG]
            is_twin &= to_threats <= 1.2 * self._reach(tried, own, without) + 1
        if not are_in or is_twin.mean() >= _SOME:
            is_twin &= to_threats < self._reach(tried, others, without)
        return is_twin

    def _reach(self, rows: Places, others: Places, without: Collection[int]) -> NDArray[np.float32]:
        """[rows], the mean distance to the nearest others that are no copies."""
        if len(others) <= _NEAREST:
            return np.full(len(rows), np.inf, np.float32)
        found = self._space.all_distances(rows, others, without).astype(np.float32)
        found[self._space.points[rows][:, None] == self._space.points[others]] = np.inf
        return np.asarray(np.partition(found, _NEAREST)[:, :_NEAREST].mean(1))

    def _followers(self, rows: Places, without: Collection[int]) -> set[int]:
        """Fields that a trigger drags along, as padding does a flow's mean size and rate."""
        origins = self._space.nearest(rows, self._threats, 1, without)[:, 0]
        gaps = self._space.gaps(rows, origins).mean(1)
        most = int(_MOST_FOLLOWERS * len(self._space.fields))
        return {int(field) for field in np.argsort(-gaps)[:most] if gaps[field] >= _FOLLOWS}

    def _variety(self, rows: Places, without: Collection[int]) -> float:
        own, theirs = (
            self._space.all_distances(some, some, without).mean()
            for some in (rows, self._some_threats)
        )
        return float(own / max(theirs, FAR / 2))
