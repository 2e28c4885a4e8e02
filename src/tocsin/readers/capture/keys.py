"""A flow's key: five 64-bit words that are the same for both of its directions.

Words 0 and 1 are the address of side 0, and words 2 and 3 that of side 1; an IPv4 address is in
the second word of its pair. The last word is the tag: flags, the protocol and each side's port.
ICMP's type and code stand in for ports, as in the Community ID.
"""

import numpy as np

from tocsin.compiled import Array, inlined, signed

WORDS = 5
TAG = 4
PROTOCOL_SHIFT, PORT_BITS = 32, 16

IS_IPV6 = 1 << 40
IS_ONE_WAY = 1 << 41  # side 0 is the sender, and the other direction is another flow
HAS_NO_PORTS = 1 << 42
IS_ARP = 1 << 43  # word 0 is the sender's hardware address

_MIXER = np.uint64(0x9E3779B97F4A7C15)


@inlined
def protocol(key: Array) -> int:
    return int(key[TAG] >> PROTOCOL_SHIFT & 0xFF)


@inlined
def port(key: Array, side: int) -> int:
    return int(key[TAG] >> (0 if side else PORT_BITS) & 0xFFFF)


@inlined
def lead_with(key: Array, side: int) -> None:
    """Makes a side side 0. It has no branch, since a packet's direction is hard to predict."""
    other = 1 - side
    words = key[2 * side], key[2 * side + 1], key[2 * other], key[2 * other + 1]
    key[0], key[1], key[2], key[3] = words
    key[TAG] = key[TAG] & ~0xFFFFFFFF | port(key, side) << PORT_BITS | port(key, other)


@inlined
def put_in_order(key: Array) -> int:
    """Makes the lesser endpoint side 0. Returns the side that was side 0 before."""
    if key[TAG] & IS_ONE_WAY:
        return 0
    if key[0] != key[2]:
        side = int(np.uint64(key[0]) > np.uint64(key[2]))
    elif key[1] != key[3]:
        side = int(np.uint64(key[1]) > np.uint64(key[3]))
    else:
        side = int(port(key, 0) > port(key, 1))
    lead_with(key, side)
    return side


@inlined
def are_equal(one: Array, other: Array) -> bool:
    difference = 0
    for word in range(WORDS):
        difference |= one[word] ^ other[word]
    return difference == 0


@inlined
def copy(source: Array, target: Array) -> None:
    for word in range(WORDS):
        target[word] = source[word]


@inlined
def hash_of(key: Array, seed: int) -> int:
    """31 bits."""
    mixed = np.uint64(seed)
    for word in range(WORDS):
        mixed = (mixed ^ np.uint64(key[word])) * _MIXER
        mixed ^= mixed >> np.uint64(29 + word)
    return signed(mixed * _MIXER >> np.uint64(33))
