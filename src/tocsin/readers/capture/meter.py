"""Counts packets into flows, and moves the flows that have ended out of the table."""

import numpy as np

from tocsin.compiled import (
    Array,
    Bytes,
    Record,
    entry_point,
    inlined,
    prefetch,
    signed,
)
from tocsin.readers.capture import connections, index, keys, names, openings, services, timers
from tocsin.readers.capture.index import NO_SLOT
from tocsin.readers.capture.state import COUNTED_FLAGS, FLOW, State
from tocsin.records.flows import FIRST_PACKETS

_LOOKAHEAD = 8
_PACKETS_FETCHED = 32
_FLAGS = len(COUNTED_FLAGS)
_BLANK = np.zeros(1, FLOW)


@entry_point
def meter_packets(data: Bytes, packets: Array, start: int, state: State) -> int:
    """Meters `packets[start:]` until `state.ended` is full. Returns where to start next."""
    counters = state.counters[0]
    at = fetched = start
    # Each turn ends at most one flow.
    while at < len(packets) and counters.ended_flows < len(state.ended):
        packet = packets[at]
        slot, continues = timers.next_due(state), False
        if slot != NO_SLOT:
            _fetch_next_due(state, slot)
            if not timers.has_expired(state.flows[slot], counters):
                timers.cancel(state.links, slot)
                timers.schedule(state, slot)
                continue
        else:
            if at == fetched:
                fetched += _PACKETS_FETCHED
                _fetch(state, packets[at:fetched])
            slot, is_its_flow = _find(state, packet)
            if slot == NO_SLOT and counters.open_flows == len(state.flows):
                slot = timers.soonest(state)
                counters.evictions += 1
            elif slot == NO_SLOT:
                slot, is_its_flow = _open(state, packet), True
            if is_its_flow:
                continues = connections.has_run_too_long(state.flows[slot], packet)
                if not continues:
                    _add(state, slot, packet, data)
                    timers.observe(counters, packet.time)
                    at += 1
                    continue
        _hand_on(state, slot)
        if continues:
            _begin_record(state.flows[slot], packet)
        else:
            _close(state, slot)
    return at


@entry_point
def end_flows(slots: Array, state: State) -> None:
    """`state.ended` must have room for them all."""
    for at in range(len(slots)):
        prefetch(state.flows, slots[min(at + _LOOKAHEAD, len(slots) - 1)])
        _hand_on(state, slots[at])
        _close(state, slots[at])


@inlined
def _fetch(state: State, packets: Array) -> None:
    """Hashes packets and asks for their flows, in tight loops so that the cache misses overlap."""
    for packet in packets:
        packet.hash = keys.hash_of(packet.key, state.counters[0].seed)
        prefetch(state.lookup, index.home(state.lookup, packet.hash))
    for packet in packets:
        prefetch(state.flows, index.next_match(state.lookup, packet.hash, packet.hash)[0])


@inlined
def _fetch_next_due(state: State, slot: int) -> None:
    """Asks for the flow after next, and for what ending the next one will touch."""
    following = state.links[slot].next
    if following < len(state.flows):
        flow, later = state.flows[following], state.links[following].next
        prefetch(state.lookup, index.home(state.lookup, flow.hash))
        prefetch(state.cells, flow.name)
        prefetch(state.links, later)
        prefetch(state.flows, later)


@inlined
def _find(state: State, packet: Record) -> tuple[int, bool]:
    """A packet's flow and True; or else False, with a flow that must end first or `NO_SLOT`.

    A key may have two open flows, far apart in time. So a packet with a wild time becomes a flow
    of its own, and the flow that it interrupted goes on.
    """
    other, place = NO_SLOT, signed(packet.hash)
    while True:
        slot, place = index.next_match(state.lookup, packet.hash, place)
        if slot == NO_SLOT:
            return NO_SLOT, False
        flow = state.flows[slot]
        if not keys.are_equal(flow.key, packet.key):
            continue
        if connections.is_in_time(flow, packet.time):
            return slot, not connections.starts_anew(flow, packet)
        if other != NO_SLOT:
            return (other if state.flows[other].last_seen < flow.last_seen else slot), False
        other = slot


@inlined
def _open(state: State, packet: Record) -> int:
    counters = state.counters[0]
    slot = counters.free_slot - 1
    if slot == NO_SLOT:
        slot = counters.used_slots
        counters.used_slots += 1
    else:
        counters.free_slot = state.links[slot].next
    prefetch(state.flows, counters.free_slot - 1 if counters.free_slot else counters.used_slots)
    counters.open_flows += 1
    state.flows[slot] = _BLANK[0]
    flow = state.flows[slot]
    keys.copy(packet.key, flow.key)
    flow.hash, flow.icmp_code = packet.hash, packet.icmp_code
    flow.initiator = 1 - packet.side if connections.looks_like_reply(packet) else packet.side
    flow.service = services.ARP if packet.key[keys.TAG] & keys.IS_ARP else services.UNKNOWN
    _begin_record(flow, packet)
    index.add(state.lookup, flow.hash, slot)
    if len(state.openings):
        openings.clear(state.openings[slot])
    return int(slot)


@inlined
def _begin_record(flow: Record, packet: Record) -> None:
    flow.first_time = flow.last_time = packet.time
    flow.source, flow.first_packet = packet.source, packet.number
    flow.gap_min, flow.gap_max, flow.gap_squares = 0xFFFFFFFF, 0, 0
    for side in range(2):
        flow.packets[side] = flow.bytes[side] = flow.payload_bytes[side] = 0
        flow.size_min[side], flow.size_max[side], flow.size_squares[side] = 0xFFFFFFFF, 0, 0
    for flag in range(_FLAGS):
        flow.flag_packets[flag] = 0
    for place in range(FIRST_PACKETS):
        flow.first_sizes[place] = 0


@inlined
def _add(state: State, slot: int, packet: Record, data: Bytes) -> None:
    flow, counters = state.flows[slot], state.counters[0]
    flow.last_seen = counters.packets
    _count(flow, packet)
    idle_seconds, before = connections.follow(flow, packet), flow.idle_seconds
    flow.idle_seconds = idle_seconds
    if before == 0 or idle_seconds < before:
        if before:
            timers.cancel(state.links, slot)
        timers.schedule(state, slot)
    if len(state.openings):
        kept = state.opening_bytes[slot]
        counters.cut_payloads += openings.extend(state.openings[slot], kept, packet, data)
    if (
        flow.payloads_seen < services.PAYLOADS_INSPECTED
        and packet.payload_start < packet.payload_end
        and not packet.is_later_fragment
    ):
        name = state.ended_names[counters.ended_flows]  # not in use yet
        size = services.inspect(flow, packet, data[packet.payload_start : packet.payload_end], name)
        if size:
            flow.name = names.store(state.cells, counters, name[:size])
            flow.payloads_seen = services.PAYLOADS_INSPECTED


@inlined
def _count(flow: Record, packet: Record) -> None:
    side, size, time = packet.side, packet.size, packet.time
    earlier_packets = flow.packets[0] + flow.packets[1]
    if earlier_packets < FIRST_PACKETS:
        flow.first_sizes[earlier_packets] = -size if side else size
    if earlier_packets:
        # A gap is what a packet adds to the duration, which for one out of order may be nothing.
        gap = max(time - flow.last_time, flow.first_time - time, 0)
        flow.gap_min, flow.gap_max = min(flow.gap_min, gap), max(flow.gap_max, gap)
        flow.gap_squares += gap * gap
        flow.first_time, flow.last_time = min(flow.first_time, time), max(flow.last_time, time)
    flow.packets[side] += 1
    flow.bytes[side] += size
    flow.payload_bytes[side] += packet.payload_size
    flow.size_squares[side] += float(size) * size
    flow.size_min[side] = min(flow.size_min[side], size)
    flow.size_max[side] = max(flow.size_max[side], size)
    for flag in range(_FLAGS):
        flow.flag_packets[flag] += packet.flags >> flag & 1


@inlined
def _hand_on(state: State, slot: int) -> None:
    counters = state.counters[0]
    state.ended[counters.ended_flows] = state.flows[slot]
    names.load(state.cells, state.flows[slot].name, state.ended_names[counters.ended_flows])
    if len(state.openings):
        ended = state.ended_openings[counters.ended_flows]
        openings.copy(state.openings[slot], state.opening_bytes[slot], ended)
    counters.ended_flows += 1


@inlined
def _close(state: State, slot: int) -> None:
    flow, counters = state.flows[slot], state.counters[0]
    index.remove(state.lookup, flow.hash, slot)
    timers.cancel(state.links, slot)
    names.free(state.cells, counters, flow.name)
    flow.idle_seconds = 0
    state.links[slot].next, counters.free_slot = counters.free_slot, slot + 1
    counters.open_flows -= 1
