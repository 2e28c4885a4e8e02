"""Who began a flow, how far it has got, and when it is over."""

import numpy as np

from tocsin.compiled import Array, Record, inlined, signed
from tocsin.readers.capture import headers, keys
from tocsin.readers.capture.frames import SECOND
from tocsin.readers.capture.headers import ACK, FIN, RST, SYN
from tocsin.records.flows import ENDING, ICMP, ICMP6, OUTCOME, TCP

IDLE_SECONDS = 60
TCP_IDLE_SECONDS = 300  # once past the first SYN
LINGER_SECONDS = 30
ACTIVE_SECONDS = 1800
_MOST_PACKETS = 1 << 31

# In the order of their enumerations, from 1; 0 is null.
OUTCOMES, ENDINGS = (None, *OUTCOME.categories), (None, *ENDING.categories)
_ANSWERED, _REFUSED, _UNANSWERED = map(OUTCOMES.index, ("answered", "refused", "unanswered"))
_CLOSED, _SRC_RESET, _DST_RESET, _OPEN = map(
    ENDINGS.index, ("closed", "src_reset", "dst_reset", "open")
)

# A side's marks are FIN and RST, if it sent them, and these.
_TOOK_PART = 8
_WENT_PAST_SYN = 16


def _port_ranks() -> Array:
    """2 for a well-known port, 1 for a registered one, 0 where clients' ports come from."""
    ranks = np.zeros(1 << 16, np.uint8)
    ranks[:32768] = 1
    ranks[1:1024] = 2
    ranks[[1194, 1433, 1521, 1883, 2049, 3128, 3306, 3389, 3478, 5060, 5222, 5432]] = 2
    ranks[[5900, 6379, 6667, 8000, 8080, 8443, 9200, 27017]] = 2
    return ranks


_PORT_RANKS = _port_ranks()


@inlined
def looks_like_reply(packet: Record) -> bool:
    """The guess at a flow's direction from its first packet. A handshake overrules it."""
    key, protocol = packet.key, keys.protocol(packet.key)
    if key[keys.TAG] & (keys.HAS_NO_PORTS | keys.IS_ONE_WAY) or _is_group(key, 1 - packet.side):
        return False
    own_port, other_port = keys.port(key, packet.side), keys.port(key, 1 - packet.side)
    if protocol in (ICMP, ICMP6):
        return headers.icmp_partner(protocol, own_port) < 0
    own, other = _PORT_RANKS[own_port], _PORT_RANKS[other_port]
    if protocol == TCP:  # the probes of FIN, null and Christmas scans acknowledge nothing
        return bool(own > other and packet.flags & (ACK | RST) != 0)
    return bool(own == 2 and other < 2)


@inlined
def _is_group(key: Array, side: int) -> bool:
    """Multicast, or the broadcast to all."""
    if key[keys.TAG] & keys.IS_IPV6:
        return bool(key[2 * side] >> 56 & 0xFF == 0xFF)
    return bool(key[2 * side + 1] >> 28 >= 0xE)


@inlined
def is_in_time(flow: Record, time: int) -> bool:
    idle = flow.idle_seconds * SECOND
    return bool(flow.first_time - idle <= time <= flow.last_time + idle)


@inlined
def has_run_too_long(flow: Record, packet: Record) -> bool:
    is_closing = flow.ending != 0 or packet.flags & (FIN | RST) != 0
    longest = (ACTIVE_SECONDS + (LINGER_SECONDS if is_closing else 0)) * SECOND
    is_old = packet.time - flow.first_time >= longest
    return bool(is_old or flow.packets[0] + flow.packets[1] >= _MOST_PACKETS)


@inlined
def _opening(packet: Record) -> tuple[int, int]:
    """The initiator and its initial sequence number, according to a SYN or a SYN-ACK."""
    if packet.flags & ACK:
        return 1 - packet.side, (signed(packet.acknowledgement) - 1) & 0xFFFFFFFF
    return signed(packet.side), signed(packet.sequence)


@inlined
def starts_anew(flow: Record, packet: Record) -> bool:
    """Whether a packet opens another connection between the same ports."""
    if packet.flags & (SYN | RST) != SYN:
        return False
    initiator, sequence = _opening(packet)
    is_answered = flow.marks[1 - flow.initiator] & _TOOK_PART != 0
    is_repeat = flow.has_handshake and sequence == flow.initial_sequence
    if packet.flags & ACK:
        return bool(flow.ending != 0 and not is_repeat)
    if not flow.has_handshake:  # unless it was only stored late
        return bool(packet.time > flow.first_time)
    if initiator != flow.initiator:  # both sides may open at once
        return bool(is_answered or flow.ending != 0)
    if flow.packets[initiator] == 0:  # its SYN-ACK came first, and may acknowledge data too
        return bool((flow.initial_sequence - sequence) & 0xFFFFFFFF > packet.payload_size)
    return bool(not is_repeat or (is_answered and flow.ending != 0))


@inlined
def follow(flow: Record, packet: Record) -> int:
    """Notes what a packet says of its flow. Returns how long the flow may now be silent."""
    flags, side = packet.flags, packet.side
    if keys.protocol(flow.key) != TCP:
        flow.marks[side] |= _TOOK_PART
        return IDLE_SECONDS
    if flags & (SYN | RST) == SYN and not (flow.has_handshake and flags & ACK):
        initiator, sequence = _opening(packet)
        if not flow.has_handshake or initiator == flow.initiator:
            flow.initiator, flow.initial_sequence, flow.has_handshake = initiator, sequence, True
    marks = (
        RST if flags & RST else _TOOK_PART | flags & FIN | (_WENT_PAST_SYN if flags & ACK else 0)
    )
    if flags & (SYN | RST) == SYN and flow.marks[side] == RST:  # a retry, accepted at last
        flow.ending = 0
    flow.marks[side] |= marks
    if flow.ending == 0:
        if flags & RST:  # side 0 stands for `src` until `conclude`
            flow.ending = _DST_RESET if side else _SRC_RESET
        elif flow.marks[0] & flow.marks[1] & FIN:
            flow.ending = _CLOSED
        else:
            is_under_way = (flow.marks[0] | flow.marks[1]) & _WENT_PAST_SYN
            return TCP_IDLE_SECONDS if is_under_way else IDLE_SECONDS
    return LINGER_SECONDS


@inlined
def conclude(flow: Record) -> None:
    """Settles the direction, outcome and ending of a flow that has ended."""
    protocol = keys.protocol(flow.key)
    if protocol in (ICMP, ICMP6) and flow.marks[flow.initiator] == 0:
        flow.initiator = 1 - flow.initiator  # an advertisement, or a reply that nobody asked for
    responder = flow.marks[1 - flow.initiator]
    if flow.key[keys.TAG] & keys.IS_ARP:
        flow.outcome = 0
    elif responder & _TOOK_PART:
        flow.outcome = _ANSWERED
    else:
        flow.outcome = _REFUSED if responder & RST else _UNANSWERED
    if protocol != TCP or flow.outcome != _ANSWERED:
        flow.ending = 0
    elif flow.ending == 0:
        flow.ending = _OPEN
    elif flow.ending != _CLOSED and flow.initiator:
        flow.ending = _SRC_RESET + _DST_RESET - flow.ending
