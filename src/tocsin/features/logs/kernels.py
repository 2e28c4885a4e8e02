"""The compiled loops behind counts and traces. Keys are well mixed, and 0 is no key."""

import numpy as np

from tocsin.compiled import Array, Bytes, entry_point, inlined, prefetch

WAYS = 4
_AHEAD = 12


@entry_point
def hash_texts(content: Bytes, lengths: Array, keys: Array) -> None:
    """64-bit FNV-1a of texts that lie end to end. Models store keys, so it must never change."""
    start = 0
    for row in range(len(lengths)):
        key = np.uint64(0xCBF29CE484222325)
        for at in range(start, start + lengths[row]):
            key = (key ^ np.uint64(content[at])) * np.uint64(0x100000001B3)
        keys[row] = key if lengths[row] else np.uint64(0)
        start += lengths[row]


@inlined
def _home(cells: Array, key: np.uint64) -> int:
    return int(np.int64(key >> np.uint64(32)) * len(cells) >> 32)


@inlined
def _probe(cells: Array, keys: Array, row: int) -> int:
    """The cell of a key, or the empty one where it belongs. The table is never full."""
    prefetch(cells, _home(cells, keys[min(row + _AHEAD, len(keys) - 1)]))
    at = _home(cells, keys[row])
    while cells[at].key != keys[row] and cells[at].key != 0:
        at = at + 1 if at + 1 < len(cells) else 0
    return at


@entry_point
def add_counts(
    cells: Array, keys: Array, weights: Array, kinds: Array, times: Array, is_new: Array
) -> None:
    for row in range(len(keys)):
        if keys[row] == 0:
            continue
        cell = cells[_probe(cells, keys, row)]
        is_new[row] = cell.key == 0
        if is_new[row] or times[row] < cell.first:
            cell.first = times[row]
        cell.key = keys[row]
        cell.weight += weights[row]
        cell.kinds += kinds[row]


@entry_point
def find_counts(cells: Array, keys: Array, weights: Array, kinds: Array, times: Array) -> None:
    for row in range(len(keys)):
        cell = cells[_probe(cells, keys, row)]
        weights[row], kinds[row], times[row] = cell.weight, cell.kinds, cell.first


@inlined
def _set_of(cells: Array, key: np.uint64) -> int:
    return _home(cells, key) & -WAYS


@inlined
def _way(cells: Array, key: np.uint64) -> int:
    """The cell of a key, or else the one of its set that was used longest ago."""
    first = chosen = _set_of(cells, key)
    for at in range(first, first + WAYS):
        if cells[at].key == key:
            return at
        if cells[at].used < cells[chosen].used:
            chosen = at
    return chosen


@entry_point
def seat(cells: Array, tick: int, keys: Array, seats: Array, is_first: Array) -> int:
    """Gives each key a cell, and says if it just took it. Returns the number of evictions."""
    evictions = 0
    for row in range(len(keys)):
        seats[row] = _way(cells, keys[row])
        cell = cells[seats[row]]
        is_first[row] = cell.key != keys[row]
        evictions += is_first[row] and cell.key != 0
        cell.key, cell.used = keys[row], tick + row + 1
    return evictions


@entry_point
def trace(
    cells: Array,
    tick: int,
    keys: Array,
    clocks: Array,
    amounts: Array,
    fade: float,
    totals: Array,
    firsts: Array,
    lasts: Array,
) -> int:
    """Keys are [columns, rows], and are taken row by row. Returns the number of evictions."""
    evictions, rows = 0, keys.shape[1]
    for row in range(rows):
        for column in range(len(keys)):
            key, clock = keys[column, row], clocks[row]
            if key == 0:
                continue
            prefetch(cells, _set_of(cells, keys[column, min(row + _AHEAD, rows - 1)]))
            cell = cells[_way(cells, key)]
            if cell.key != key:
                evictions += cell.key != 0
                cell.key, cell.total, cell.first = key, 0, clock
            else:
                lasts[column, row] = cell.last
                if fade:
                    cell.total *= np.exp(-fade * abs(clock - cell.last))
            cell.total += amounts[column, row]
            cell.last, cell.used = clock, tick + row + 1
            totals[column, row], firsts[column, row] = cell.total, cell.first
    return evictions


@entry_point
def follow(
    cells: Array,
    tick: int,
    entities: Array,
    tokens: Array,
    times: Array,
    clocks: Array,
    earlier: Array,
) -> int:
    """Gives each event its entity's clocks and earlier tokens. Returns the number of evictions."""
    evictions = 0
    for row in range(len(entities)):
        prefetch(cells, _set_of(cells, entities[min(row + _AHEAD, len(entities) - 1)]))
        cell = cells[_way(cells, entities[row])]
        if cell.key != entities[row]:
            evictions += cell.key != 0
            cell.key, cell.time = entities[row], np.nan
            cell.events = cell.elapsed = 0
            for back in range(len(earlier)):
                cell.tokens[back] = 0
        cell.used = tick + row + 1
        cell.events += 1
        if times[row] > cell.time:
            cell.elapsed += times[row] - cell.time
        if not np.isnan(times[row]):
            cell.time = times[row]
        clocks[0, row], clocks[1, row] = cell.events, cell.elapsed
        for back in range(len(earlier) - 1, -1, -1):
            earlier[back, row] = cell.tokens[back]
            cell.tokens[back] = cell.tokens[back - 1] if back else tokens[row]
    return evictions
