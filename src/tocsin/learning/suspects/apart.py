"""Groups of usual rows that stand apart, and that no label contradicts."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from tocsin.learning.suspects.space import FAR, Places, Space, drawn, least_group
from tocsin.learning.suspects.terms import Term, way_beyond

_AMONG, _CENTRES, _MOST_GROUPS = 500, 300, 6
# A group cannot vouch for itself unless it is over this share of the usual rows.
_SHELTER = 0.2
_ODDER = 1.15
# A group's rows lie this close to its centre, as a share of their way to the usual rows.
_TIGHT = 0.65
_MOST_OUTLANDISH, _WELL_PAST, _FAR_PAST, _VARIED = 0.1, 0.3, 0.9, 0.6


def groups_apart(
    space: Space, usual: Places, threats: Places, room: int, random: np.random.Generator
) -> Iterator[Places]:
    """Tight groups, far from the other usual rows for how near they are to threats.

    A whole type of attack that was called benign is such a group, but so is many a rare, harmless
    behaviour. They hold up to `room` rows in all.
    """
    least = least_group(len(usual))
    if min(room, len(usual) * _SHELTER) < least:
        return
    reach = _reach(space, usual, drawn(usual, _AMONG, random))[0]
    oddness = reach.copy()
    if len(threats):
        oddness /= _reach(space, usual, drawn(space.distinct(threats), _AMONG, random))[1]
    oddest = np.argsort(-oddness, kind="stable")[:room]
    oddest = oddest[oddness[oddest] > _ODDER * np.median(oddness)]
    if len(oddest) < least:
        return
    rows, centres = usual[oddest], drawn(oddest, _CENTRES, random)
    parts = space.distances(rows, usual[centres])
    is_near = np.concatenate([part <= _TIGHT * reach[centres] for part in parts])
    for _ in range(_MOST_GROUPS):
        if (sizes := is_near.sum(0)).max() < least:
            return
        members = np.flatnonzero(is_near[:, sizes.argmax()])
        is_near[members] = False
        yield np.sort(rows[members])


def outlandish(space: Space, random: np.random.Generator) -> Iterator[tuple[Term, Places, bool]]:
    """Unlike rows that share one number beyond all others, and whether that is past doubt."""
    left = np.arange(len(space.points))
    for field in space.fields:
        values = space.values[field, left]
        if space.is_category[field] or not np.isfinite(values).any():
            continue
        end = float(values[np.isfinite(values)].max())
        rows, way = left[values == end], way_beyond(values[values == end], values[values != end])
        is_group = least_group(len(left)) <= len(space.distinct(rows))
        if is_group and len(rows) <= _MOST_OUTLANDISH * len(left) and way >= _WELL_PAST:
            # Shares end at 1 or 100, and counters at a power of two or just below.
            is_limit = end == 100 or any(n > 0 and np.log2(n).is_integer() for n in (end, end + 1))
            own, usual = (
                space.all_distances(some, some, [field]).mean()
                for some in (drawn(rows, _CENTRES, random), drawn(left, _CENTRES, random))
            )
            is_sure = way >= _FAR_PAST and not is_limit and own >= _VARIED * usual
            yield Term(field, end, end, end), rows, bool(is_sure)
            left = left[values != end]


def _reach(space: Space, rows: Places, others: Places) -> NDArray[np.float32]:
    """[2, rows]: how far it is to the last of the nearest others, and to them on average."""
    count = int(_SHELTER * len(others))
    nearest = (np.partition(part, count)[:, : count + 1] for part in space.distances(rows, others))
    found = [np.stack([part[:, -1], part.mean(1)]) for part in nearest]
    return np.concatenate(found, axis=1, dtype=np.float32) + FAR / 4
