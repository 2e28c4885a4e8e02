"""A flow's key: five 64-bit words that are the same for both of its directions.

Words 0 and 1 are the address of side 0, and words 2 and 3 that of side 1; an IPv4 address is in
the second word of its pair. The last word is the tag: flags, the protocol and each side's port.
ICMP's type and code stand in for ports, as in the Community ID.
"""

import numpy as np

from tocsin.readers.capture.compiled import Array, inlined, signed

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
def swap_sides(key: Array) -> None:
    key[0], key[1], key[2], key[3] = key[2], key[3], key[0], key[1]
    key[TAG] = key[TAG] & ~0xFFFFFFFF | port(key, 1) << PORT_BITS | port(key, 0)


@inlined
def put_in_order(key: Array) -> int:
    """Makes the lesser endpoint side 0. Returns the side that was side 0 before."""
    if key[TAG] & IS_ONE_WAY:
        return 0
    if key[0] != key[2]:
        is_reversed = bool(np.uint64(key[0]) > np.uint64(key[2]))
    elif key[1] != key[3]:
        is_reversed = bool(np.uint64(key[1]) > np.uint64(key[3]))
    else:
        is_reversed = port(key, 0) > port(key, 1)
    if is_reversed:
        swap_sides(key)
    return 1 if is_reversed else 0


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
