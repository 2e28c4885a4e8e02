"""The compiled loop that sorts flows into episodes. `tracker` describes its arrays.

Episodes are chained from a hash table; one key may have several, at different times. Their
samples are linked lists in a shared pool. Slot 0 of both is unused, so that 0 means none. When
either pool is full, a hand sweeps the episodes as in the CLOCK page replacement algorithm.
"""

import numpy as np

from tocsin.compiled import Array, Record, entry_point, inlined, prefetch

_LONGEST_CHAIN = 8
_FILTER_WAYS = 8
# An episode ends after this many of its own average intervals.
_QUIET_INTERVALS = 8
_AHEAD = 16
# A flow can close an episode for its chain, one for a slot and one for a sample.
_MOST_CLOSED_PER_FLOW = 3


@inlined
def _chain(heads: Array, key: np.uint64) -> int:
    return int(np.int64(key >> np.uint64(32)) & (len(heads) - 1))


@inlined
def _is_near(episode: Record, start: float, end: float) -> bool:
    return bool(start <= episode.deadline and end >= episode.start - episode.quiet)


@inlined
def _report(
    control: Record, episode: Record, samples: Array, links: Array, closed: Array, copies: Array
) -> None:
    """Copies out an episode that weighs enough to be judged."""
    if episode.weight >= 1:
        closed[control.closed] = episode
        sample = episode.first
        for place in range(copies.shape[1]):
            copies[control.closed, place] = samples[sample if place < episode.samples else 0]
            sample = links[sample]
        control.closed += 1


@inlined
def _release(control: Record, heads: Array, episodes: Array, links: Array, slot: int) -> None:
    episode = episodes[slot]
    chain = _chain(heads, episode.key)
    if heads[chain] == slot:
        heads[chain] = episode.next
    else:
        before = heads[chain]
        while episodes[before].next != slot:
            before = episodes[before].next
        episodes[before].next = episode.next
    if episode.samples:
        links[episode.tail], control.free_sample = control.free_sample, episode.first
    episode.key, episode.weight = 0, 0
    episode.next, control.free_slot = control.free_slot, slot


@inlined
def _victim(control: Record, episodes: Array, now: float, spared: int) -> int:
    """The next episode that has ended, or has used up the turns that its size earns it."""
    while True:
        control.hand = control.hand % control.slots_used + 1
        episode = episodes[control.hand]
        if episode.key == 0 or control.hand == spared:
            continue
        if episode.turns == 0 or now > episode.deadline:
            return int(control.hand)
        episode.turns -= 1


@inlined
def _find(heads: Array, episodes: Array, key: np.uint64, start: float, end: float) -> int:
    """The episode that a flow belongs to; else 0, or minus one that must leave a full chain."""
    slot, length, last, last_own = heads[_chain(heads, key)], 0, 0, 0
    while slot:
        if episodes[slot].key == key:
            if _is_near(episodes[slot], start, end):
                return int(slot)
            last_own = slot
        length, last, slot = length + 1, slot, episodes[slot].next
    return -int(last_own or last) if length >= _LONGEST_CHAIN else 0


@inlined
def _open(
    control: Record, heads: Array, episodes: Array, key: np.uint64, start: float, end: float
) -> int:
    slot = control.free_slot
    if slot:
        control.free_slot = episodes[slot].next
    else:
        slot = control.slots_used = control.slots_used + 1
    episodes[slot] = episodes[0]
    episode, chain = episodes[slot], _chain(heads, key)
    episode.next, heads[chain] = heads[chain], slot
    control.opened += 1
    episode.key, episode.serial = key, control.opened
    episode.start, episode.last, episode.end = start, start, end
    episode.deadline = np.inf
    return int(slot)


@inlined
def _times_seen(seen: Array, serial: int, item: np.uint64) -> int:
    """How often an item has come before in an episode, up to 15. The oldest are forgotten."""
    mixed = (item ^ np.uint64(serial)) * np.uint64(0x9E3779B97F4A7C15)
    first = np.int64(mixed >> np.uint64(40)) & (len(seen) - _FILTER_WAYS)
    tag = np.int64(mixed >> np.uint64(12)) & 0x7FFFFFF | 0x8000000
    for way in range(first, first + _FILTER_WAYS):
        if seen[way] >> 4 == tag:
            times = int(seen[way] & 15)
            seen[way] += times < 15
            return times
    for way in range(first + _FILTER_WAYS - 1, first, -1):
        seen[way] = seen[way - 1]
    seen[first] = tag << 4 | 1
    return 0


@inlined
def _count(control: Record, episode: Record, flow: Record, is_new: bool) -> None:
    episode.start = min(episode.start, flow.time)
    episode.last = max(episode.last, flow.time)
    episode.end = max(episode.end, flow.time + flow.duration)
    episode.records += 1
    episode.items += is_new
    episode.failed += flow.failed
    episode.answered += flow.answered
    episode.packets += flow.packets
    episode.sent += flow.sent if flow.sent > 0 else 0
    episode.received += flow.received if flow.received > 0 else 0
    episode.open_seconds += 0 if flow.failed else flow.duration
    episode.turns = 0 if episode.records == 1 else 2 + min(episode.records, 30)
    episode.quiet = control.longest_quiet
    if episode.items >= control.established:
        pace = (episode.last - episode.start) / episode.items
        episode.quiet = min(max(_QUIET_INTERVALS * pace, control.shortest_quiet), episode.quiet)
    earned = episode.deadline + control.seconds_per_flow + flow.duration
    episode.deadline = min(earned, episode.end + episode.quiet)


@inlined
def _keep(
    control: Record, episode: Record, samples: Array, links: Array, flow: Record, most: int
) -> int:
    """Adds a sample. Past the first few, which stay, the newest take the places of the oldest."""
    if episode.samples < most:
        sample = control.free_sample
        if sample:
            control.free_sample = links[sample]
        else:
            sample = control.samples_used = control.samples_used + 1
        if episode.samples:
            links[episode.tail] = sample
        else:
            episode.first = sample
        if episode.samples == control.first_kept:
            episode.ring = sample
        episode.tail = sample
        episode.samples += 1
    else:
        sample = episode.ring if episode.newest == episode.tail else links[episode.newest]
    episode.newest = sample
    samples[sample] = flow
    return int(sample)


@inlined
def _join(control: Record, heads: Array, episodes: Array, links: Array, slot: int) -> None:
    """Joins an episode to another of its key, if a flow that came late has bridged the two."""
    other = heads[_chain(heads, episodes[slot].key)]
    while other:
        one, two = episodes[slot], episodes[other]
        if other != slot and one.key == two.key:
            if two.start < one.start:
                one, two = two, one
            if two.start <= one.deadline:
                break
        other = episodes[other].next
    if other == 0:
        return
    if episodes[other].start < episodes[slot].start:
        slot, other = other, slot
    kept, gone = episodes[slot], episodes[other]
    kept.last, kept.end = max(kept.last, gone.last), max(kept.end, gone.end)
    kept.deadline = max(kept.deadline, gone.deadline)
    kept.records += gone.records
    kept.items += gone.items
    kept.failed += gone.failed
    kept.answered += gone.answered
    kept.marked += gone.marked
    kept.packets += gone.packets
    kept.sent += gone.sent
    kept.received += gone.received
    kept.open_seconds += gone.open_seconds
    kept.weight += gone.weight
    _release(control, heads, episodes, links, other)


@entry_point
def track(
    controls: Array,
    heads: Array,
    episodes: Array,
    samples: Array,
    links: Array,
    seen: Array,
    closed: Array,
    copies: Array,
    flows: Array,
    chosen: Array,
) -> int:
    """Adds the `chosen` flows until `closed` is nearly full, and returns how many it added."""
    control, most = controls[0], copies.shape[1]
    control.closed = 0
    for at in range(len(chosen)):
        if control.closed + _MOST_CLOSED_PER_FLOW > len(closed):
            return at
        if at + _AHEAD < len(chosen):
            prefetch(heads, _chain(heads, chosen[at + _AHEAD].key))
            prefetch(episodes, heads[_chain(heads, chosen[at + _AHEAD // 2].key)])
        choice = chosen[at]
        flow = flows[choice.row]
        start, end = flow.time, flow.time + flow.duration
        # The earlier of two flows, so that one wild time does not end every episode.
        now, control.previous = min(start, control.previous), start
        slot = _find(heads, episodes, choice.key, start, end)
        while True:
            if slot < 0:
                leaving, slot = -slot, 0
            elif (
                slot == 0 and not control.free_slot and control.slots_used + 1 == len(episodes)
            ) or (not control.free_sample and control.samples_used + 1 == len(samples)):
                leaving = _victim(control, episodes, now, slot)
                control.evictions += now <= episodes[leaving].deadline
            else:
                break
            _report(control, episodes[leaving], samples, links, closed, copies)
            _release(control, heads, episodes, links, leaving)
        slot = slot or _open(control, heads, episodes, choice.key, start, end)
        episode = episodes[slot]
        repeats = _times_seen(seen, episode.serial, choice.item) if choice.item else 0
        if repeats >= control.most_repeats:
            continue
        control.latest = max(control.latest, start)
        is_late = start < episode.start or start < control.latest - control.shortest_quiet / 2
        _count(control, episode, flow, repeats == 0)
        episode.weight += choice.weight
        episode.marked += choice.marked
        is_change = control.keeps_changes and choice.item != episode.last_item
        episode.last_item = choice.item
        is_wanted = choice.marked or is_change or control.keeps_all
        if is_wanted or episode.samples < control.first_kept:
            samples[_keep(control, episode, samples, links, flow, most)].marked = choice.marked
        if is_late and control.seconds_per_flow == np.inf:
            _join(control, heads, episodes, links, slot)
    return len(chosen)
