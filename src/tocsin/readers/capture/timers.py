"""The meter's clock, and a timer wheel that says which flows to look at as it advances.

The clock only decides when a silent flow is handed on. Which flow a packet belongs to depends on
the packet's own time. A flow is not moved on the wheel for each packet: when its second comes
round and it has been active since, it is put back further on.
"""

from tocsin.compiled import Array, Record, inlined
from tocsin.readers.capture.frames import SECOND
from tocsin.readers.capture.index import NO_SLOT
from tocsin.readers.capture.state import WHEEL_SECONDS, State

TICK_PACKETS = 32
PATIENCE_PACKETS = 1024


@inlined
def observe(counters: Record, time: int) -> None:
    """Moves the clock to the earliest time in each run of packets, which no stray can raise."""
    if counters.packets % TICK_PACKETS == 0:
        counters.tick_earliest = counters.tick_latest = time
    counters.tick_earliest = min(counters.tick_earliest, time)
    counters.tick_latest = max(counters.tick_latest, time)
    counters.packets += 1
    if counters.packets % TICK_PACKETS:
        return
    earliest = counters.tick_earliest // SECOND
    is_behind = counters.tick_latest // SECOND < counters.clock
    counters.packets_behind_clock = counters.packets_behind_clock + TICK_PACKETS if is_behind else 0
    if earliest > counters.clock:
        counters.swept = counters.clock
        counters.seconds_to_sweep = min(earliest - counters.clock, WHEEL_SECONDS)
        counters.clock = earliest
    # Coming forward again may visit every open flow, so going back takes as many packets.
    elif counters.packets_behind_clock > max(PATIENCE_PACKETS, counters.open_flows):
        counters.clock, counters.packets_behind_clock = earliest, 0


@inlined
def _deadline(flow: Record) -> int:
    return int(flow.last_time // SECOND + flow.idle_seconds + 1)


@inlined
def has_expired(flow: Record, counters: Record) -> bool:
    """A flow far in the clock's future has a wrong time, unless its packets are still coming."""
    seconds_left = _deadline(flow) - counters.clock
    is_silent = counters.packets - flow.last_seen > PATIENCE_PACKETS
    return bool(seconds_left <= 0 or (seconds_left > WHEEL_SECONDS and is_silent))


@inlined
def _head(state: State, second: int) -> int:
    return len(state.flows) + second % WHEEL_SECONDS


@inlined
def _due_head(state: State, slot: int) -> int:
    return _head(state, max(_deadline(state.flows[slot]), state.counters[0].clock + 1))


@inlined
def _chain(links: Array, earlier: int, later: int) -> None:
    links[earlier].next, links[later].previous = later, earlier


@inlined
def schedule(state: State, slot: int) -> None:
    head = _due_head(state, slot)
    _chain(state.links, state.links[head].previous, slot)
    _chain(state.links, slot, head)


@inlined
def cancel(links: Array, slot: int) -> None:
    _chain(links, links[slot].previous, links[slot].next)


@inlined
def next_due(state: State) -> int:
    """A flow whose second has come, or `NO_SLOT`. It comes again until it is cancelled."""
    links, counters = state.links, state.counters[0]
    due = len(links) - 1
    while links[due].next == due:
        if counters.seconds_to_sweep == 0:
            return NO_SLOT
        counters.seconds_to_sweep -= 1
        counters.swept += 1
        head = _head(state, counters.swept)
        if links[head].next != head:
            _chain(links, due, links[head].next)
            _chain(links, links[head].previous, due)
            _chain(links, head, head)
    return int(links[due].next)


@inlined
def soonest(state: State) -> int:
    """The open flow that is nearest to its timeout. There must be one."""
    second = state.counters[0].clock + 1
    while True:
        head = _head(state, second)
        slot = int(state.links[head].next)
        if slot == head:
            second += 1
        elif _due_head(state, slot) == head:
            return slot
        else:
            cancel(state.links, slot)
            schedule(state, slot)
