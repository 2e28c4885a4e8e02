"""Hosts and users as other sources would spell them, and the addresses that logs tie to hosts."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

import polars as pl

from tocsin.records.batch import TIME, column_or_null
from tocsin.records.evidence import Role

HOUR = (pl.col("time").dt.epoch("s") // 3600).alias("hour")

_TIE_HOURS = 7 * 24
_MOST_TIES = 250_000
# ISC dhcpd's "DHCPACK on ADDRESS to MAC (NAME)", and dnsmasq's "DHCPACK(eth0) ADDRESS MAC NAME".
_LEASE = r"^DHCPACK(?: on|\(\S+\)) (?<address>[\d.]+) (?:to )?[0-9a-f:]{17} \(?(?<name>[\w.-]+)"
_OWN_LEASE = r"^bound to ([\d.]+) "
_ADDRESS, _LOOPBACK = r"^[\d.]+$|:", r"^127\.|^::1$"


class Name(NamedTuple):
    """`realm` has the labels of its domain but the last, if it has one."""

    key: str
    realm: frozenset[str] = frozenset()


@lru_cache(maxsize=1 << 16)
def spelled(name: str, role: Role | None = None) -> Name:
    r"""CORP\Alice and alice@corp.example are alice. The host Web1.corp.example is web1."""
    name = name.lower()
    if role is Role.HOST and name[-1:].isalpha() and ":" not in name:
        own, _, domain = name.partition(".")
    else:
        own, _, domain = name.rpartition("\\")[2].partition("@")
    return Name(own or name, frozenset(domain.split(".")[:-1]))


def hour_of(time: datetime) -> int:
    return int(time.timestamp() // 3600)


class Holders:
    """Which host had an address when."""

    def __init__(self, ties: pl.DataFrame | None = None) -> None:
        self._ties: dict[str, list[tuple[int, str]]] = defaultdict(list)
        for address, hour, name in () if ties is None else ties.sort("hour", "name").iter_rows():
            self._ties[address].append((hour, name))

    def of(self, address: str, time: datetime) -> str | None:
        """The last one known. None if several shared it in that hour, as behind a gateway."""
        if not (ties := self._ties.get(address)):
            return None
        now = hour_of(time)
        hour, name = ties[max(bisect_right(ties, now, key=lambda tie: tie[0]) - 1, 0)]
        sharers = {spelled(other, Role.HOST).key for at, other in ties if at == hour}
        return name if len(sharers) == 1 and -1 <= now - hour <= _TIE_HOURS else None


class Ties:
    """What DHCP leases, and the logons of Windows computers' own accounts, say of addresses."""

    def __init__(self) -> None:
        self._parts: list[pl.DataFrame] = []

    def add(self, events: pl.DataFrame) -> None:
        if events.schema.get("time") != TIME:
            return
        user, origin, host, program, message = (
            column_or_null(events, name, pl.String())
            for name in ("user", "origin", "host", "program", "message")
        )
        is_in = pl.col("outcome") == "success" if "outcome" in events else pl.lit(False)
        rows = events.lazy()
        computers = rows.filter(user.str.ends_with("$"), is_in).select(
            origin.alias("address"), HOUR, name=user.str.strip_suffix("$")
        )
        lease = message.str.extract_groups(_LEASE).struct
        leases = rows.filter(program.is_in(["dhcpd", "dnsmasq-dhcp", "dhclient"])).select(
            pl.coalesce(lease["address"], message.str.extract(_OWN_LEASE)).alias("address"),
            HOUR,
            name=pl.when(program == "dhclient").then(host).otherwise(lease["name"]),
        )
        address = pl.col("address").str
        found = pl.concat([computers, leases]).drop_nulls().unique()
        ties = found.filter(address.contains(_ADDRESS), ~address.contains(_LOOPBACK)).collect()
        if len(ties):
            # Copies, because selected text would keep its whole batch's text alive.
            self._parts.append(ties.with_columns(pl.col("address", "name") + ""))
        if len(self._parts) > 100 or sum(map(len, self._parts)) > 2 * _MOST_TIES:
            self._all()

    def take_in(self, other: "Ties") -> None:
        self._parts += other._parts

    def holders(self, addresses: Collection[str]) -> Holders:
        if not self._parts:
            return Holders()
        return Holders(self._all().filter(pl.col("address").is_in(list(addresses))))

    def forget_before(self, time: datetime) -> None:
        if self._parts:
            self._parts = [self._all().filter(pl.col("hour") >= hour_of(time) - _TIE_HOURS)]

    def _all(self) -> pl.DataFrame:
        if len(self._parts) > 1:
            ties = pl.concat(self._parts).unique()
            self._parts = [ties.top_k(_MOST_TIES, by=["hour", "address", "name"])]
        return self._parts[0]
