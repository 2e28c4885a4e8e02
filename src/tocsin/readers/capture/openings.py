"""The first bytes that a flow carries above its transport header: both ways, in packet order.

This is the "Session + L7" of Wang and others (2017), but for TCP's repeats, which are left out.
"""

import polars as pl

from tocsin.compiled import Array, Bytes, Record, inlined, signed
from tocsin.readers.capture import keys
from tocsin.readers.capture.headers import SYN
from tocsin.readers.capture.state import SEQUENCE_RUNS
from tocsin.records.flows import TCP
from tocsin.records.reading import PAYLOAD

_SEQUENCE_MASK = 0xFFFFFFFF


@inlined
def clear(opening: Record) -> None:
    opening.size = 0
    for run in range(2 * SEQUENCE_RUNS):
        opening.run_size[run] = 0


@inlined
def extend(opening: Record, kept: Bytes, packet: Record, data: Bytes) -> bool:
    """Adds a packet's new bytes to `kept`. Returns whether zeros stand in for any not captured."""
    size, repeated = signed(opening.size), 0
    if size == len(kept) or packet.payload_size == 0:
        return False
    # A later fragment has no flags and no sequence number, nor has a header that is cut short.
    if keys.protocol(packet.key) == TCP and packet.flags:
        repeated = _note_segment(opening, packet)
    wanted = min(packet.payload_size - repeated, len(kept) - size)
    captured = data[packet.payload_start + repeated : packet.payload_end]
    for at in range(wanted):
        kept[size + at] = captured[at] if at < len(captured) else 0
    opening.size = size + wanted
    return bool(wanted > len(captured))


@inlined
def _note_segment(opening: Record, packet: Record) -> int:
    """How many of a segment's first bytes its side has sent before. The rest count as sent."""
    first = signed(packet.sequence) + (1 if packet.flags & SYN else 0)
    own = range(packet.side * SEQUENCE_RUNS, (packet.side + 1) * SEQUENCE_RUNS)
    repeated = 0
    for _ in own:  # runs that touch may be stored in any order
        for run in own:
            into = (first + repeated - opening.run_start[run]) & _SEQUENCE_MASK
            repeated += max(opening.run_size[run] - into, 0)
    if repeated >= packet.payload_size:
        return int(packet.payload_size)
    for run in own:
        if opening.run_size[run] == 0:
            opening.run_start[run] = (first + repeated) & _SEQUENCE_MASK
        if (first + repeated - opening.run_start[run]) & _SEQUENCE_MASK == opening.run_size[run]:
            opening.run_size[run] += packet.payload_size - repeated
            break
    return repeated


@inlined
def copy(opening: Record, kept: Bytes, destination: Record) -> None:
    destination.size = opening.size
    for at in range(opening.size):
        destination.content[at] = kept[at]


def column(ended: Array) -> pl.Series:
    """Null for a flow that carried nothing."""
    rows = zip(ended["content"], ended["size"].tolist(), strict=True)
    return pl.Series(PAYLOAD, [row[:size].tobytes() or None for row, size in rows], pl.Binary)
