"""A hash table of flow slots, with linear probing. It is never more than half full.

An entry is a key's hash above its slot plus 1, so a search touches no flow but the one it wants.
"""

from tocsin.compiled import Array, inlined

NO_SLOT = -1


@inlined
def home(index: Array, key_hash: int) -> int:
    return key_hash & (len(index) - 1)


@inlined
def next_match(index: Array, key_hash: int, place: int) -> tuple[int, int]:
    """The next slot with this hash from `place` on, oldest first, and the place to go on from."""
    while True:
        entry = index[home(index, place)]
        place += 1
        if entry == 0 or entry >> 32 == key_hash:
            return (entry & 0xFFFFFFFF) - 1, place


@inlined
def add(index: Array, key_hash: int, slot: int) -> None:
    place = home(index, key_hash)
    while index[place]:
        place = home(index, place + 1)
    index[place] = key_hash << 32 | slot + 1


@inlined
def remove(index: Array, key_hash: int, slot: int) -> None:
    gap = home(index, key_hash)
    while index[gap] & 0xFFFFFFFF != slot + 1:
        gap = home(index, gap + 1)
    place = home(index, gap + 1)
    while index[place]:
        # An entry moves back into the gap unless that would put it before its home.
        if home(index, place - (index[place] >> 32)) >= home(index, place - gap):
            index[gap], gap = index[place], place
        place = home(index, place + 1)
    index[gap] = 0
