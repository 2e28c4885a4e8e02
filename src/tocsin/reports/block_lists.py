"""Confirmed cases as a list for a firewall to load. Tocsin itself changes none.

Only parsed addresses, case ids and times go into a list, so no scanned text can.
"""

import ipaddress
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import chain
from typing import NamedTuple

from tocsin.alerts.suppression import findings_of
from tocsin.records.allowing import Suppression, as_network, names_match
from tocsin.records.errors import InputError
from tocsin.rules.home import HomeNet
from tocsin.store import Status, Store
from tocsin.store.culprits import culprits
from tocsin.store.merging import step

Address = ipaddress.IPv4Address | ipaddress.IPv6Address

DAYS, _MOST_DAYS = 30, 3650
# The range that is set aside for local rules.
_FIRST_SID, _SIDS = 1_000_000, 1_000_000


@dataclass(frozen=True)
class Blocked:
    address: Address
    expires: datetime
    case: str


@dataclass(frozen=True)
class BlockList:
    """Attributes:
    text: The list, in its format.
    left_out: A sentence for each address or confirmed case that is not in it.
    """

    text: str
    entries: tuple[Blocked, ...]
    left_out: tuple[str, ...]


def block_list(
    store: Store,
    format: str = "plain",
    *,
    days: float = DAYS,
    allow: Sequence[Suppression] = (),
    home_net: Sequence[str] = (),
    unsafe_block_home: bool = False,
) -> BlockList:
    """The outside parties of the findings marked true, each until `days` after it was confirmed.

    Args:
        allow: Beside the store's own suppressions. A host that any of them names is never listed.
        home_net: In place of what the scans took for the site's. Private addresses always are.
        unsafe_block_home: Also list the site's own hosts, where they are the attackers.
    """
    if format not in FORMATS:
        raise InputError(f"there is no block list {format!r}; there are {', '.join(FORMATS)}")
    if not 0 < days <= _MOST_DAYS:
        raise InputError(f"a block lasts for more than 0 days, and up to {_MOST_DAYS:,}")
    now = datetime.now(UTC).replace(microsecond=0)
    rules = [*store.suppressions.in_force(), *(r for r in allow if not r.has_expired(now))]
    allowed = [name for rule in rules for name in (rule.host, rule.target) if name]
    homes = [] if unsafe_block_home else [HomeNet(), HomeNet(home_net or store.home_net())]
    entries: dict[Address, Blocked] = {}
    left_out: dict[Address | str, str] = {}
    cases = list(_confirmed(store))
    victims = set() if unsafe_block_home else {name for case in cases for name in case.victims}
    for case_id, confirmed, addresses, _ in cases:
        if not addresses:
            left_out[case_id] = f"Case {case_id} has no address that is surely the attacker's."
        for address in addresses:
            entry = Blocked(address, confirmed + timedelta(days=days), case_id)
            if why := _why_not(entry, allowed, homes, victims, now):
                left_out[address] = f"{address} of case {case_id} is left out: {why}."
            elif address not in entries or entries[address].expires < entry.expires:
                entries[address] = entry
    listed = tuple(sorted(entries.values(), key=lambda e: (e.address.version, int(e.address))))
    lines = chain([f"# Confirmed in Tocsin, as of {_stamp(now)}"], FORMATS[format](listed, now))
    reasons = tuple(why for key, why in left_out.items() if key not in entries)
    return BlockList("".join(f"{line}\n" for line in lines), listed, reasons)


class _Confirmed(NamedTuple):
    case: str
    time: datetime
    culprits: list[Address]
    victims: set[str]


def _confirmed(store: Store) -> Iterator[_Confirmed]:
    for stored, records in store.judged():
        if stored.confirmed is None:
            continue
        names, victims = list[str](), set[str]()
        for kind, finding in findings_of(stored.confirmed):
            own = [record for its_step, record in records if its_step == step(kind, finding)]
            names += (blamed := culprits(kind, finding, own))
            if blamed and finding.actor and finding.actor not in blamed:
                victims.add(finding.actor)
        networks = (as_network(name) for name in names if "/" not in name)
        times = (e.time for e in stored.history if e.what == Status.TRUE and not e.is_undone)
        addresses = [network.network_address for network in networks if network]
        yield _Confirmed(stored.id, max(times).replace(microsecond=0), addresses, victims)


def _why_not(
    entry: Blocked, allowed: list[str], homes: list[HomeNet], victims: set[str], now: datetime
) -> str | None:
    address, text = entry.address, str(entry.address)
    is_special = address.is_loopback or address.is_multicast or address.is_reserved
    if is_special or address.is_unspecified or re.match(r"0\.", text):
        return "it is no single machine's address"
    if any(names_match(pattern, text) for pattern in allowed):
        return "it is allow-listed"
    if any(home.contains(text) for home in homes):
        return "it is in the home network"
    if text in victims:
        return "it is a victim too"
    return f"its block ended at {_stamp(entry.expires)}" if entry.expires <= now else None


def _stamp(time: datetime) -> str:
    return f"{time:%Y-%m-%dT%H:%M:%SZ}"


def _plain(entries: Sequence[Blocked], now: datetime) -> Iterator[str]:
    for entry in entries:
        yield f"# case {entry.case}, until {_stamp(entry.expires)}"
        yield str(entry.address)


def _nftables(entries: Sequence[Blocked], now: datetime) -> Iterator[str]:
    """Loading it again replaces the sets' elements, and leaves the rules that use them."""
    yield "add table inet tocsin"
    for version in (4, 6):
        name = f"inet tocsin blocked_v{version}"
        yield f"add set {name} {{ type ipv{version}_addr; flags timeout; }}"
        yield f"flush set {name}"
        for entry in (each for each in entries if each.address.version == version):
            left = entry.expires - now
            element = f"{entry.address} timeout {left.days}d{max(left.seconds, 1)}s"
            yield f'add element {name} {{ {element} comment "case {entry.case}" }}'


def _suricata(entries: Sequence[Blocked], now: datetime) -> Iterator[str]:
    taken: set[int] = set()
    for entry in entries:
        # An address keeps its number from one export to the next.
        number = zlib.crc32(entry.address.packed) % _SIDS
        while number in taken:
            number = (number + 1) % _SIDS
        taken.add(number)
        yield (
            f"drop ip {entry.address} any <> any any "
            f'(msg:"Tocsin: address of confirmed case {entry.case}"; '
            f"metadata:expires {entry.expires:%Y_%m_%d}; sid:{_FIRST_SID + number}; rev:1;)"
        )


FORMATS: Mapping[str, Callable[[Sequence[Blocked], datetime], Iterable[str]]] = {
    "plain": _plain,
    "nftables": _nftables,
    "suricata": _suricata,
}
