"""Incident windows: stretches of time in which something is known to have happened."""

import ipaddress
import socket
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tocsin.records.batch import TIME

HOUR_US = 3_600_000_000

_EVERY_HOST = 0
_FAMILIES = {32: socket.AF_INET, 128: socket.AF_INET6}


@dataclass(frozen=True)
class Window:
    """One incident.

    Attributes:
        row: Its line in the windows file, from 1, as an editor or a spreadsheet shows it.
        start: Its first instant, in UTC; `end` is the first instant after it.
        label: The kind of attack, if the file names one.
        hosts: If any are named, it holds only the records to or from them. Each is an address,
            a range such as 10.0.0.0/24, or a name.
    """

    row: int
    start: datetime
    end: datetime
    label: str | None = None
    hosts: tuple[str, ...] = ()


class WindowIndex:
    """Finds the records of many windows at once, at a cost that follows what is found."""

    def __init__(self, windows: Sequence[Window], host_columns: Sequence[str]) -> None:
        self._host_columns = host_columns
        named = dict.fromkeys(host for window in windows for host in window.hosts)
        self._keys = {host: key for key, host in enumerate(named, start=_EVERY_HOST + 1)}
        # One search for each host of each window.
        searches = [
            (place, key)
            for place, window in enumerate(windows)
            for key in [self._keys[host] for host in window.hosts] or [_EVERY_HOST]
        ]
        self._places, self._search_keys = np.array(searches, np.int64).reshape(-1, 2).T
        self._edges = edges_us(windows)[:, self._places]
        # By the bits of an address and the bits that a range leaves free: the key of each prefix.
        self._ranges: dict[tuple[int, int], dict[int, int]] = {}
        for host in (host for host in named if "/" in host):
            with suppress(ValueError):
                network = ipaddress.ip_network(host)
                bits, free = network.max_prefixlen, network.max_prefixlen - network.prefixlen
                prefixes = self._ranges.setdefault((bits, free), {})
                prefixes[int(network.network_address) >> free] = self._keys[host]

    def memberships(self, records: pl.DataFrame) -> pl.DataFrame:
        """As the function `memberships`: by window, then by time."""
        timed = (
            records.select("time", *(name for name in self._host_columns if name in records))
            .with_row_index()
            .drop_nulls("time")
            .sort("time", maintain_order=True)
        )
        # A record is listed under each of its keys, as one number that sorts by key, then time.
        stride = len(timed) + 1
        listed = np.sort(np.concatenate([key * stride + rank for key, rank in self._keyed(timed)]))
        ranks = np.searchsorted(timed["time"].dt.epoch("us").to_numpy(), self._edges)
        first, last = np.searchsorted(listed, self._search_keys * stride + ranks)
        sizes = (last - first).clip(0)
        found = np.arange(sizes.sum()) + np.repeat(first - (sizes.cumsum() - sizes), sizes)
        pairs = np.repeat(self._places, sizes) * stride + listed[found] % stride
        if self._keys:  # a window may name both ends of a record
            pairs = pl.Series(pairs).unique().sort().to_numpy()
        return pl.DataFrame({"index": timed["index"][pairs % stride], "window": pairs // stride})

    def _keyed(self, timed: pl.DataFrame) -> Iterator[tuple[NDArray[np.int64], NDArray[np.int64]]]:
        """Keys, and the places in `timed` of the records that have them."""
        yield np.full(len(timed), _EVERY_HOST), np.arange(len(timed))
        for column in timed.drop("index", "time") if self._keys else ():
            hosts = pl.DataFrame({"host": column.cast(pl.String)}).with_row_index()
            keys = pl.DataFrame(
                list(self._keys_of(hosts["host"].drop_nulls().unique())),
                {"host": pl.String, "key": pl.Int64},
                orient="row",
            )
            named = hosts.join(keys, on="host")
            yield named["key"].to_numpy(), named["index"].cast(pl.Int64).to_numpy()

    def _keys_of(self, hosts: pl.Series) -> Iterator[tuple[str, int]]:
        for host in hosts.to_list():
            if host in self._keys:
                yield host, self._keys[host]
            for (bits, free), prefixes in self._ranges.items():
                try:
                    address = int.from_bytes(socket.inet_pton(_FAMILIES[bits], host))
                except (OSError, ValueError):
                    continue
                if key := prefixes.get(address >> free):
                    yield host, key


def edges_us(windows: Sequence[Window]) -> NDArray[np.int64]:
    """[2, windows]: the starts and the ends, in microseconds since 1970."""
    edges = [window.start for window in windows] + [window.end for window in windows]
    return pl.Series(edges, dtype=TIME).dt.epoch("us").to_numpy().reshape(2, -1)


def memberships(
    records: pl.DataFrame, windows: Sequence[Window], host_columns: Sequence[str]
) -> pl.DataFrame:
    """A row for each record in each window: `index` in `records`, and `window` in `windows`."""
    return WindowIndex(windows, host_columns).memberships(records)
