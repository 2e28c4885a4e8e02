"""Protocols, ports and TCP's flags, which every flow log words in its own way."""

import re
from functools import reduce
from operator import or_

import polars as pl

from tocsin.readers.layouts.fields import Fields
from tocsin.readers.layouts.known import Columns
from tocsin.readers.tables.values import only, translate
from tocsin.records.flows import ENDING, ICMP, ICMP6, OUTCOME, SCTP, TCP, UDP
from tocsin.records.series import or_else

FIN, SYN, RST, PSH, ACK = 1, 2, 4, 8, 16

_DCCP, _UDP_LITE = 33, 136

# https://www.iana.org/assignments/protocol-numbers, with the spellings of the tools read here.
_PROTOCOLS = {
    **{"hopopt": 0, "icmp": ICMP, "igmp": 2, "ggp": 3, "ipip": 4, "ipv4": 4, "ipencap": 4},
    **{"tcp": TCP, "egp": 8, "igp": 9, "udp": UDP, "rdp": 27, "dccp": _DCCP, "ipv6": 41},
    **{"ipv6-route": 43, "ipv6-frag": 44, "rsvp": 46, "gre": 47, "esp": 50, "ah": 51},
    **dict.fromkeys(("ipv6-icmp", "icmp6", "icmpv6"), ICMP6),
    **{"ipv6-nonxt": 59, "ipv6-opts": 60, "eigrp": 88, "ospf": 89, "ospfigp": 89, "etherip": 97},
    **{"pim": 103, "ipcomp": 108, "vrrp": 112, "l2tp": 115, "sctp": SCTP, "udplite": _UDP_LITE},
    # Argus names these after what it finds inside UDP.
    **dict.fromkeys(("rtp", "rtcp", "udt"), UDP),
}
_OUTCOMES = [pl.Series([name], dtype=OUTCOME) for name in OUTCOME.categories]
_FLAG_LETTERS = {"F": FIN, "S": SYN, "R": RST, "P": PSH, "A": ACK}

# Zeek's conn_state, whose earlier form the KDD data sets use too.
_ENDINGS = {
    "SF": "closed",
    **dict.fromkeys(("RSTO", "RSTOS0"), "src_reset"),
    **dict.fromkeys(("RSTR", "RSTRH", "REJ"), "dst_reset"),
    **dict.fromkeys(("S0", "S1", "S2", "S3", "SH", "SHR", "OTH"), "open"),
}


def protocol_number(word: str) -> int | None:
    if digits := re.fullmatch(r"([0-9]{1,3})(\.0*)?", word):
        return int(digits[1]) if int(digits[1]) < 256 else None
    return _PROTOCOLS.get(word.lower())


def to_protocol(cells: pl.Series) -> pl.Series:
    return translate(cells.cast(pl.String), protocol_number, pl.Int32())


def take_protocol(fields: Fields, spellings: str) -> pl.Series:
    cells = fields.raw(spellings)
    return fields.checked(cells, to_protocol(cells))


def is_icmp(protocol: pl.Series) -> pl.Series:
    is_either = (protocol == ICMP) | (protocol == ICMP6)
    return is_either.fill_null(False) if is_either.has_nulls() else is_either


def ports(protocol: pl.Series, src: pl.Series, dst: pl.Series) -> Columns:
    """Tools write zeros, or ICMP's type and code, where a protocol has no ports."""
    has_ports = reduce(or_, (protocol == known for known in (TCP, UDP, _DCCP, SCTP, _UDP_LITE)))
    has_ports = or_else(has_ports, (src > 0) & (dst > 0))
    return {"src_port": only(src, has_ports), "dst_port": only(dst, has_ports)}


def flags_from_letters(cells: pl.Series) -> pl.Series:
    def bits(letters: str) -> int:
        return sum(bit for letter, bit in _FLAG_LETTERS.items() if letter in letters.upper())

    return translate(cells, bits, pl.Int32())


def has(flags: pl.Series, wanted: int) -> pl.Series:
    """Whether any of the wanted flags is set. Flags that were not recorded are not."""
    return ((flags & wanted) != 0).fill_null(False)


def outcome(has_reply: pl.Series, is_refused: pl.Series | None = None) -> pl.Series:
    answered, refused, unanswered = _OUTCOMES
    result = answered.zip_with(has_reply, only(unanswered, ~has_reply))
    return result if is_refused is None else refused.zip_with(is_refused, result)


def ending(protocol: pl.Series, result: pl.Series, how: pl.Series) -> pl.Series:
    return only(how, (protocol == TCP) & (result == "answered"))


def state_shows_reply(state: pl.Series) -> pl.Series:
    return ~state.is_in(["S0", "SH", "RSTOS0", "OTH"])


def ending_from_state(state: pl.Series) -> pl.Series:
    return translate(state, lambda word: _ENDINGS.get(word.upper()), ENDING)


def ending_from_flags(src: pl.Series, dst: pl.Series) -> pl.Series:
    """Flags have no order, so a reset beside two FINs is taken to have followed them."""
    closed, src_reset, dst_reset, still_open = (pl.lit(name, ENDING) for name in ENDING.categories)
    return pl.select(
        pl.when(has(src, FIN) & has(dst, FIN))
        .then(closed)
        .when(has(src, RST))
        .then(src_reset)
        .when(has(dst, RST))
        .then(dst_reset)
        .when(src.is_not_null() | dst.is_not_null())
        .then(still_open)
    ).to_series()


def is_reset_at_once(src: pl.Series, dst: pl.Series) -> pl.Series:
    return has(dst, RST) & ~has(dst, SYN | PSH | FIN) & ~has(src, PSH)
