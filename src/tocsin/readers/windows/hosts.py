"""The hosts in a cell, spelled as the readers of flows spell them."""

import ipaddress
import re
from collections.abc import Iterable

import polars as pl

from tocsin.readers.tables.values import is_address, to_address
from tocsin.records.errors import InputError

_EVERY_HOST = frozenset({"*", "-", "?", "all", "any", "n/a", "na", "nan", "none", "unknown"})
_JOINERS = frozenset({"", "and", "or", "&", "+", "/"})
_DOTTED = re.compile(r"\d+(\.\d+){3}")
_LIKE_ADDRESS = re.compile(r"\d+\.\d+\.[\d*x]|[0-9a-f]*:[0-9a-f]*:", re.IGNORECASE)


def are_addresses(cell: str) -> bool:
    words = _words(cell)
    return bool(words) and all(_LIKE_ADDRESS.match(word) for word in words)


def read_hosts(cells: Iterable[str]) -> dict[str, tuple[str, ...] | InputError]:
    """For each cell, its hosts (none for every host), or what is wrong with them."""
    words = {cell: _words(cell) for cell in set(cells)}
    typed = pl.Series(list({word for each in words.values() for word in each}), dtype=pl.String)
    spelled = to_address(typed)
    known = dict(zip(typed, zip(spelled, is_address(spelled), strict=True), strict=True))
    hosts: dict[str, tuple[str, ...] | InputError] = {}
    for cell, each in words.items():
        try:
            hosts[cell] = tuple(dict.fromkeys(_host(*known[word]) for word in each))
        except InputError as error:
            hosts[cell] = error
    return hosts


def _words(cell: str) -> list[str]:
    if cell.casefold() in _EVERY_HOST or cell.casefold() == "all hosts":
        return []
    # Reports write 10.0.0[.]1 so that nothing makes a link of it.
    words = re.split(r"""[\s,;|"'\[\]()]+""", cell.replace("[.]", "."))
    return [word for word in words if word.casefold() not in _JOINERS]


def _host(word: str | None, has_address_form: bool) -> str:
    word = word or "-"
    if word != "-" and not _LIKE_ADDRESS.match(word):
        return word
    if has_address_form and ":" in word:
        return word
    address, slash, prefix = word.partition("/")
    if _DOTTED.fullmatch(address):
        address = ".".join(part.lstrip("0") or "0" for part in address.split("."))
    try:
        network = ipaddress.ip_network(address + slash + prefix, strict=False)
    except ValueError:
        if re.search(r"\.[a-z]{2,}$", word, re.IGNORECASE):  # such as 1.0.0.10.in-addr.arpa
            return word
        raise InputError(
            f"the host {word[:60]!r} is not an address; write one without a port, "
            "or a range such as 10.0.0.0/24"
        ) from None
    return str(network.network_address if network.num_addresses == 1 else network)
