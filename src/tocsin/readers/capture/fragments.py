"""Gives later IP fragments, which carry no ports, the flow of their first fragment.

Nothing is reassembled. A later fragment that comes early waits a little for its first; if that
never comes, it goes to a flow without ports, so that a flood of fragments is still seen.
"""

from typing import NamedTuple

import numpy as np

from tocsin.compiled import Array, Record, inlined
from tocsin.readers.capture import keys
from tocsin.readers.capture.frames import SECOND
from tocsin.readers.capture.headers import PACKET

WAITING_ROOM = 64  # a 64 kB datagram is 45 fragments on Ethernet
WAIT_PACKETS = 256
_MEMORY = 30 * SECOND
_SETS, _WAYS = 1 << 12, 4

# `datagram` is a key whose ports are replaced by the fragment id.
_FIRST = np.dtype(
    [
        ("datagram", "i8", keys.WORDS),
        ("flow", "i8", keys.WORDS),
        ("time", "i8"),
        ("is_tunnelled", "i8"),
    ]
)
_EARLY = np.dtype([("datagram", "i8", keys.WORDS), ("arrival", "i8")])
_COUNTS = np.dtype([("packets", "i8"), ("waiting", "i8"), ("oldest", "i8")])


class Fragments(NamedTuple):
    """`early` and `packets` are one ring. `datagram` names the fragment being looked at."""

    firsts: Array
    early: Array
    packets: Array
    counts: Array
    datagram: Array


def new_fragments() -> Fragments:
    return Fragments(
        np.zeros(_SETS * _WAYS, _FIRST),
        np.zeros(WAITING_ROOM, _EARLY),
        np.zeros(WAITING_ROOM, PACKET),
        np.zeros(1, _COUNTS),
        np.zeros(keys.WORDS, np.int64),
    )


@inlined
def _place(firsts: Array, datagram: Array) -> int:
    """Where a datagram is remembered, or else the stalest place where it could be."""
    start = stalest = keys.hash_of(datagram, 0) % _SETS * _WAYS
    for place in range(start, start + _WAYS):
        if keys.are_equal(firsts[place].datagram, datagram):
            return place
        if firsts[place].time < firsts[stalest].time:
            stalest = place
    return stalest


@inlined
def remember_first(fragments: Fragments, time: int) -> int:
    """Returns a place, to be given its flow by `assign`."""
    place = _place(fragments.firsts, fragments.datagram)
    keys.copy(fragments.datagram, fragments.firsts[place].datagram)
    fragments.firsts[place].time = time
    return place


@inlined
def assign(first: Record, packet: Record, is_tunnelled: bool) -> None:
    keys.copy(packet.key, first.flow)
    first.is_tunnelled = is_tunnelled


@inlined
def _join(firsts: Array, datagram: Array, packet: Record) -> bool:
    first = firsts[_place(firsts, datagram)]
    if not keys.are_equal(first.datagram, datagram) or abs(packet.time - first.time) > _MEMORY:
        return False
    keys.copy(first.flow, packet.key)
    if first.is_tunnelled:  # the outer header is no part of the inner packet
        packet.size = packet.payload_size
    return True


@inlined
def join_or_hold(fragments: Fragments, packet: Record) -> bool:
    """Whether a later fragment found its flow. If not, `release` hands it back in time."""
    if _join(fragments.firsts, fragments.datagram, packet):
        return True
    counts = fragments.counts[0]
    place = (counts.oldest + counts.waiting) % WAITING_ROOM
    keys.copy(fragments.datagram, fragments.early[place].datagram)
    fragments.early[place].arrival = counts.packets
    packet.payload_start = packet.payload_end = 0  # its chunk may be gone when it is released
    fragments.packets[place] = packet
    counts.waiting += 1
    return False


@inlined
def release(fragments: Fragments, packets: Array, count: int, everything: bool) -> int:
    """Appends the fragments that need wait no longer to `packets[:count]`; returns the count."""
    counts = fragments.counts[0]
    while counts.waiting:
        early, packet = fragments.early[counts.oldest], fragments.packets[counts.oldest]
        must_go = counts.waiting == WAITING_ROOM or counts.packets - early.arrival >= WAIT_PACKETS
        if not (_join(fragments.firsts, early.datagram, packet) or must_go or everything):
            break
        packets[count] = packet
        count += 1
        counts.oldest, counts.waiting = (counts.oldest + 1) % WAITING_ROOM, counts.waiting - 1
    return count
