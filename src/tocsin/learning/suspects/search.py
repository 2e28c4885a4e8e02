"""All the checks in turn, from encoded rows to groups of suspects."""

from collections.abc import Iterator, Mapping, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tocsin.features.files.encoder import SUMMARY
from tocsin.features.mail.encoder import TOKENS
from tocsin.learning.suspects.apart import groups_apart, outlandish
from tocsin.learning.suspects.labels import Chances, chances_by_others, doubted
from tocsin.learning.suspects.space import Marks, Places, Space
from tocsin.learning.suspects.terms import Term
from tocsin.learning.suspects.tokens import chances_by_tokens
from tocsin.learning.suspects.triggers import triggers

LEAST_ROWS = 50
# Mere leads fill the list up to this share of the rows.
_MOST_LISTED = 0.095


class Reason(Enum):
    TRIGGER = auto()
    OUTLANDISH = auto()
    COPY = auto()
    CONTRADICTED = auto()
    APART = auto()


class Found(NamedTuple):
    """Rows that are suspect for one reason.

    Attributes:
        looks_like: Each one's likelier class, if there are classes.
        is_sure: They are safe to drop. The others are leads.
    """

    reason: Reason
    rows: Places
    looks_like: Places | None
    is_sure: bool
    terms: tuple[Term, ...] = ()


def can_search(inputs: Mapping[str, NDArray[Any]], *, has_labels: bool) -> bool:
    return "numbers" in inputs or (has_labels and (SUMMARY in inputs or TOKENS in inputs))


def search(
    inputs: Mapping[str, NDArray[Any]],
    classes: Places,
    benign: Sequence[bool],
    *,
    seed: int,
    known: int = 0,
    wants_leads: bool = True,
) -> list[Found]:
    """The sure groups, and then leads. No row is in two. Without labels, give one benign class.

    Args:
        known: So many of the last rows only serve for comparison.
    """
    random, is_benign, rows = np.random.default_rng(seed), np.array(benign), len(classes) - known
    space = Space(inputs) if "numbers" in inputs else None
    if space:
        found = list(_in_table(space, classes, is_benign, random))
    else:
        found = list(_in_others(inputs, classes, is_benign, random))
    found = [_cut(group, group.rows < rows) for group in found]
    groups = [group for group in found if group.is_sure]
    room = int(_MOST_LISTED * rows) - sum(len(group.rows) for group in groups)
    for group in found if wants_leads else ():
        if not group.is_sure and (not group.terms or len(group.rows) <= room):
            groups.append(_cut(group, np.arange(len(group.rows)) < room))
            room -= len(groups[-1].rows)
    if space and wants_leads:
        groups += _apart(space, classes, is_benign, groups, room, random)
    return [group for group in groups if len(group.rows)]


def _in_table(
    space: Space, classes: Places, benign: Marks, random: np.random.Generator
) -> Iterator[Found]:
    if benign.all() or np.ptp(classes) == 0:
        for term, rows, is_sure in outlandish(space, random):
            yield Found(Reason.OUTLANDISH, rows, None, is_sure, (term,))
        return
    left, leads = np.arange(len(classes)), []
    for trigger in triggers(space, classes, benign, random):
        group = Found(
            Reason.TRIGGER, trigger.rows, trigger.looks_like, trigger.is_sure, trigger.terms
        )
        if trigger.is_sure:
            left = np.setdiff1d(left, trigger.rows)
            yield group
        else:
            leads.append(group)
    chances = chances_by_others(space, left, classes[left], len(benign), random)
    is_listed = np.zeros(len(classes), bool)
    for group in _contradicted(left, chances, classes[left], benign, space.points[left]):
        is_listed[group.rows] = True
        yield group
    yield from (_cut(group, ~is_listed[group.rows]) for group in leads)


def _in_others(
    inputs: Mapping[str, NDArray[Any]], classes: Places, benign: Marks, random: np.random.Generator
) -> Iterator[Found]:
    rows = np.arange(len(classes))
    if np.ptp(classes) == 0:
        return
    if TOKENS in inputs:
        chances, points = chances_by_tokens(inputs[TOKENS], classes, len(benign), random), rows
    else:
        space = Space({"numbers": inputs[SUMMARY], "categories": np.zeros((len(rows), 0), int)})
        chances, points = chances_by_others(space, rows, classes, len(benign), random), space.points
    yield from _contradicted(rows, chances, classes, benign, points)


def _contradicted(
    rows: Places, chances: Chances, classes: Places, benign: Marks, points: Places
) -> Iterator[Found]:
    """A group for each label, the least likely rows first."""
    is_listed, is_wrong, looks_like = doubted(chances, classes, benign)
    is_copy = np.isin(points * len(benign) + looks_like, points * len(benign) + classes)
    order = np.argsort(chances[np.arange(len(rows)), classes], kind="stable")
    for is_sure in (True, False):
        chosen = order[(is_listed & (is_wrong == is_sure))[order]]
        for label in np.unique(classes[chosen]):
            for reason, has_it in ((Reason.COPY, is_copy), (Reason.CONTRADICTED, ~is_copy)):
                own = chosen[(classes[chosen] == label) & has_it[chosen]]
                yield Found(reason, rows[own], looks_like[own], is_sure)


def _apart(
    space: Space,
    classes: Places,
    benign: Marks,
    listed: Sequence[Found],
    room: int,
    random: np.random.Generator,
) -> Iterator[Found]:
    is_left = np.ones(len(classes), bool)
    for group in listed:
        is_left[group.rows] = False
    usual, threats = (np.flatnonzero(is_left & (benign[classes] == b)) for b in (True, False))
    for rows in groups_apart(space, usual, threats, room, random):
        looks_like = None
        if len(threats):
            nearest = space.nearest(
                rows[:: len(rows) // 20 + 1], random.permutation(threats)[:2000], 1
            )
            looks_like = np.full(len(rows), np.bincount(classes[nearest[:, 0]]).argmax())
        yield Found(Reason.APART, rows, looks_like, False, _marks(space, rows, usual))


def _marks(space: Space, rows: Places, usual: Places) -> tuple[Term, ...]:
    """Up to three values that most of the rows have, and few others."""
    ranked = []
    for field in space.fields:
        values, counts = np.unique(space.values[field, rows], return_counts=True)
        term = Term(field, *[float(values[counts.argmax()])] * 3)
        lift = term.holds(space, rows).mean() - term.holds(space, usual).mean()
        ranked.append((-lift, term))
    return tuple(term for lift, term in sorted(ranked, key=lambda r: r[0])[:3] if -lift > 0.5)


def _cut(group: Found, is_kept: Marks) -> Found:
    looks_like = None if group.looks_like is None else group.looks_like[is_kept]
    return group._replace(rows=group.rows[is_kept], looks_like=looks_like)
