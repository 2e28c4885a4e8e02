"""The compiled loops behind host context.

Each table is updated in a pass of its own, which lets the next rows' cells be prefetched. No two
passes share a table, so the result is that of handling one record at a time.
"""

import numpy as np

from tocsin.compiled import Array, Record, entry_point, inlined, prefetch

WAYS = 4
MINUTE, HOUR, DAY = 60.0, 3600.0, 86400.0
LATE_SECONDS = 15 * MINUTE
MOST_BEATS = 20

_AHEAD = 8
# Whether a key was already in its window, only in the one before, or in neither.
_SEEN, _CARRIED, _NEW = 0, 1, 2


@inlined
def _first_way(cells: Array, key: np.uint64) -> int:
    return int(np.int64(key >> np.uint64(32)) & (len(cells) - WAYS))


@inlined
def _look_ahead(cells: Array, keys: Array, row: int) -> None:
    first = _first_way(cells, keys[min(row + _AHEAD, len(keys) - 1)])
    prefetch(cells, first)
    prefetch(cells, first + WAYS // 2)


@inlined
def _find(cells: Array, first: int, tag: int, now: int) -> int:
    """The cell with this tag, or else the one to replace."""
    chosen, oldest = first, -1
    for at in range(first, first + WAYS):
        if cells[at].tag == tag:
            return at
        age = (now - cells[at].used) & 0xFFFFFFFF if cells[at].tag else 1 << 32
        if age > oldest:
            chosen, oldest = at, age
    return chosen


@inlined
def _tag(key: np.uint64, window: int) -> int:
    """Never 0. The low byte is the window's own, which shows whether a cell is still current."""
    scrambled = (np.int64(key) + (window >> 8) * 0x9E3779B1) & 0x7FFFFF
    return int(1 << 31 | scrambled << 8 | window & 0xFF)


@inlined
def _elapsed(now: int, then: int) -> int:
    """The signed difference of two readings of a 32-bit clock."""
    return ((now - then + (1 << 31)) & 0xFFFFFFFF) - (1 << 31)


@inlined
def _slide(
    cells: Array,
    progress: Record,
    keys: Array,
    times: Array,
    width: float,
    amounts: Array,
    kinds: Array,
    novelty: Array,
    totals: Array,
) -> None:
    """Sliding totals of each row's key: this window's, and what still overlaps of the last.

    `kinds` is a finer key's `novelty`, and so counts its distinct values. Rows whose key is 0 are
    left out. `totals` is (3, rows): flows, the sum of `amounts`, distinct kinds.
    """
    for row in range(len(keys)):
        _look_ahead(cells, keys, row)
        key, now = keys[row], progress.records + row
        novelty[row] = _SEEN
        if key == 0:
            totals[0, row] = totals[1, row] = totals[2, row] = np.nan
            continue
        position = times[row] / width
        window = int(np.floor(position))
        first, tag = _first_way(cells, key), _tag(key, window)
        cell = cells[_find(cells, first, tag, now)]
        if cell.tag != tag:
            tag_before = _tag(key, window - 1)
            before = cells[_find(cells, first, tag_before, now)]
            carried = before.tag == tag_before
            if cell.tag and cell.tag & 0xFF == window & 0xFF:
                progress.evictions += 1
            novelty[row] = _CARRIED if carried else _NEW
            cell.flows_before = before.flows if carried else 0
            cell.sum_before = before.sum if carried else 0
            cell.kinds_before = before.kinds if carried else 0
            cell.tag, cell.flows, cell.sum, cell.kinds = tag, 0, 0, 0
        cell.used = now
        cell.flows += 1
        cell.sum += amounts[row]
        cell.kinds += kinds[row] != _SEEN
        cell.kinds_before = max(cell.kinds_before - (kinds[row] == _CARRIED), 0)
        overlap = window + 1 - position
        totals[0, row] = cell.flows + overlap * cell.flows_before
        totals[1, row] = cell.sum + overlap * cell.sum_before
        totals[2, row] = max(cell.kinds + overlap * cell.kinds_before, 1)


@inlined
def _keep_time(
    cells: Array, progress: Record, keys: Array, times: Array, sizes: Array, out: Array
) -> None:
    """Running averages of each channel. `out` is (3, rows): beats, jitter, change in size."""
    for row in range(len(keys)):
        _look_ahead(cells, keys, row)
        key, now = keys[row], progress.records + row
        out[0, row] = out[1, row] = out[2, row] = np.nan
        if key == 0:
            continue
        tag, clock, size = _tag(key, 0), int(times[row] * 100), sizes[row]
        cell = cells[_find(cells, _first_way(cells, key), tag, now)]
        gap = _elapsed(clock, cell.last) / 100
        if cell.tag != tag or not -HOUR < gap < 6 * HOUR:
            if cell.tag and cell.tag != tag and abs(gap) < HOUR:
                progress.evictions += 1
            cell.tag, cell.last, cell.period, cell.beats, cell.size = tag, clock, 0, 0, size
            cell.jitter = cell.size_change = np.nan
        elif gap >= 1:  # less is the same burst, or out of order
            cell.last = clock
            _add_beat(cell, gap, size)
        cell.used = now
        out[0, row], out[1, row], out[2, row] = cell.beats, cell.jitter, cell.size_change


@inlined
def _add_beat(cell: Record, gap: float, size: float) -> None:
    cell.size_change = _average(cell.size_change, abs(size - cell.size) / max(size, cell.size, 1))
    cell.size = size
    if cell.period == 0:
        cell.period = gap
        return
    error = abs(gap - cell.period) / max(gap, cell.period)
    cell.jitter = _average(cell.jitter, error)
    if error < 0.4:
        cell.beats = min(cell.beats + 1, MOST_BEATS)
    else:
        cell.beats = max(cell.beats - 3, 0)
    # An established period outlives a missed beat.
    if cell.beats == 0:
        cell.period = gap
    elif error < 0.4:
        cell.period = _average(cell.period, gap)


@inlined
def _average(old: float, new: float) -> float:
    return new if np.isnan(old) else old + (new - old) / 4


@inlined
def _age_peers(
    cells: Array, progress: Record, keys: Array, times: Array, ends: Array, out: Array
) -> None:
    """Seconds for which each peer has been known, up to an hour; NaN in a stream's first hour."""
    for row in range(len(keys)):
        _look_ahead(cells, keys, row)
        key, now = keys[row], progress.records + row
        out[row] = np.nan
        if key == 0:
            continue
        _follow_clock(progress, ends[row])
        tag, clock = _tag(key, 0), int(times[row])
        cell = cells[_find(cells, _first_way(cells, key), tag, now)]
        quiet = _elapsed(clock, cell.last)
        if cell.tag != tag or abs(quiet) > DAY:
            if cell.tag and abs(quiet) < HOUR:
                progress.evictions += 1
            cell.tag, cell.first, cell.last = tag, clock, clock
        elif quiet > 0:
            cell.last = clock
        cell.used = now
        if times[row] - progress.since >= HOUR:
            out[row] = min(max(_elapsed(clock, cell.first), 0), HOUR)


@inlined
def _follow_clock(progress: Record, end: float) -> None:
    """Tracks the stream's time, and since when it has run unbroken. One record cannot move it."""
    agreed = min(end, progress.previous) if progress.clock else end
    progress.previous = end
    is_late = end < progress.clock - LATE_SECONDS
    progress.late += is_late
    progress.late_in_a_row = progress.late_in_a_row + 1 if is_late else 0
    if progress.clock == 0 or agreed > progress.clock + DAY or progress.late_in_a_row > 100:
        progress.clock = progress.since = agreed
    progress.clock = max(progress.clock, agreed)


@entry_point
def annotate(
    windows: Array,
    bounds: Array,
    rhythms: Array,
    peers: Array,
    progress_cell: Array,
    keys: Array,
    channel_keys: Array,
    peer_keys: Array,
    times: Array,
    ends: Array,
    plan: Array,
    amounts: Array,
    novelty: Array,
    totals: Array,
    rhythm: Array,
    ages: Array,
) -> None:
    """Adds a batch to the state, and fills in `totals`, `rhythm` and `ages`.

    Args:
        keys: (tables, rows), 0 where a row has no such key.
        plan: (tables, 3): seconds in a window, which row of `amounts` to sum, and the earlier
            table whose keys to count.
        amounts: (kinds, rows); the first is the bytes sent.
        novelty: (tables, rows), scratch.
        totals: (tables, 3, rows).
    """
    progress = progress_cell[0]
    for table in range(len(plan)):
        width, summed, counted = plan[table, 0], plan[table, 1], plan[table, 2]
        _slide(
            windows[bounds[table] : bounds[table + 1]],
            progress,
            keys[table],
            times,
            float(width),
            amounts[summed],
            novelty[counted],
            novelty[table],
            totals[table],
        )
    _keep_time(rhythms, progress, channel_keys, times, amounts[0], rhythm)
    _age_peers(peers, progress, peer_keys, times, ends, ages)
    progress.records += len(times)
