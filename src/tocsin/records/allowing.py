"""A suppression: some findings that a site has said are harmless, why, and until when."""

import ipaddress
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any, Self

from tocsin.records.errors import InputError

Network = ipaddress.IPv4Network | ipaddress.IPv6Network

SCOPE = ("host", "user", "sender", "target", "port", "behaviour", "sha256")
# How long one lasts that is added to a store by command, page or request.
DEFAULT_DAYS = 90
# People write a host with the prefix of its subnet. A shorter one is likelier a slip.
_SUBNET_PREFIX = {4: 24, 6: 64}
_LONGEST_NAME, _LONGEST_REASON = 500, 2000
_LIKE_ADDRESS = re.compile(r"[\d.]+\.[\d*x]+([-:/].*)?|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*(/.*)?|\d+")
_HARDWARE_ADDRESS = re.compile(r"([0-9a-f]{2}:){5}[0-9a-f]{2}")


@dataclass(frozen=True)
class Suppression:
    """A finding is covered if all that is given holds for it. In names, `*` stands for any text.

    Attributes:
        host: Who acted: an address, a network or a name.
        user: Who acted, in logs.
        sender: A mail address, or a domain with its subdomains.
        target: Whom it dealt with: an address, network, name or domain.
        port: The destination port.
        behaviour: A behaviour's or rule's name, or a trained class.
        sha256: A file's hash.
        expires: When it stops applying. A time without a zone is in UTC.
    """

    host: str | None = None
    user: str | None = None
    sender: str | None = None
    target: str | None = None
    port: int | None = None
    behaviour: str | None = None
    sha256: str | None = None
    reason: str = ""
    expires: datetime | None = None

    def __post_init__(self) -> None:
        for name in SCOPE:
            if (given := getattr(self, name)) is not None:
                object.__setattr__(self, name, _spelled(name, str(given).strip()))
        object.__setattr__(self, "reason", " ".join(self.reason.split()))
        if self.expires:
            zoned = self.expires.replace(tzinfo=self.expires.tzinfo or UTC, microsecond=0)
            object.__setattr__(self, "expires", zoned.astimezone(UTC))
        if len(self.reason) > _LONGEST_REASON:
            raise InputError(f"the reason is over {_LONGEST_REASON:,} characters")
        if all(map(_is_anything, self.scope.values())):
            raise InputError(
                "this would suppress everything; name a host, user, sender, target, port, "
                "behaviour or file hash"
            )

    @classmethod
    def if_valid(cls, scope: Mapping[str, Any]) -> Self | None:
        try:
            return cls(**scope)
        except InputError:
            return None

    @property
    def scope(self) -> dict[str, str | int]:
        return {name: value for name in SCOPE if (value := getattr(self, name)) is not None}

    @property
    def hosts(self) -> list[str]:
        """The hosts and networks that it singles out, as actor or as target."""
        return [name for name in (self.host, self.target) if name and not _is_anything(name)]

    def has_expired(self, now: datetime) -> bool:
        return self.expires is not None and self.expires <= now

    def __str__(self) -> str:
        """Such as "beacon from 10.0.0.5 to 203.0.113.9 on port 443"."""
        words = (
            ("in the file", self.sha256),
            ("from", self.host),
            ("by the user", self.user),
            ("in mail from", self.sender),
            ("to", self.target),
            ("on port", self.port),
        )
        told = (f"{word} {value}" for word, value in words if value is not None)
        return " ".join([self.behaviour or "anything", *told])


def names_match(pattern: str, name: str) -> bool:
    """Whether a name or address is one that a suppression's `pattern` stands for."""
    if network := as_network(pattern):
        address = None if "/" in name else as_network(name)
        return address is not None and address.network_address in network
    name = name.casefold()
    if "*" not in pattern:
        return name == pattern
    return fnmatchcase(name, re.sub(r"[\[?]", r"[\g<0>]", pattern))


@lru_cache(maxsize=1 << 14)
def as_network(text: str) -> Network | None:
    """An address counts as a network of one. IPv4 within IPv6 is IPv4."""
    if not re.fullmatch(r"[0-9a-fA-F:.]+(/[\d.]+)?", text):
        return None
    try:
        network = ipaddress.ip_network(text, strict=False)
    except ValueError:
        return None
    if isinstance(network, ipaddress.IPv6Network) and network.prefixlen >= 96:
        mapped = network.network_address.ipv4_mapped
        return ipaddress.IPv4Network((mapped, network.prefixlen - 96)) if mapped else network
    return network


def _is_anything(value: str | int) -> bool:
    network = as_network(str(value))
    return not str(value).strip("*.@") or (network is not None and network.prefixlen == 0)


def _spelled(name: str, text: str) -> str | int:
    shown = repr(text[:60])
    if not text:  # an unset variable in a script must not widen the scope
        raise InputError(f"the {name} is empty; give it a value, or leave it out")
    if len(text) > _LONGEST_NAME or not text.isprintable():
        raise InputError(f"the {name} {shown} is too long, or has control characters")
    if name == "port":
        if not re.fullmatch(r"[0-9]{1,5}", text) or int(text) > 65535:
            raise InputError(f"the port {shown} is not a number from 0 to 65535")
        return int(text)
    if name == "behaviour":
        return text
    text = text.casefold()
    if name == "sha256" and not re.fullmatch(r"[0-9a-f]{64}", text):
        raise InputError(f"the file hash {shown} is not a SHA-256, which has 64 hex digits")
    if name == "sender":
        return re.sub(r"^(\*?@\s*)+", "", text) or text
    return _host(name, text) if name in ("host", "target") else text


def _host(name: str, text: str) -> str:
    if network := as_network(text):
        typed = ipaddress.ip_interface(text)
        is_wide = network.prefixlen < _SUBNET_PREFIX[network.version]
        if is_wide and typed.ip != typed.network.network_address:
            raise InputError(
                f"the {name} {text!r} would stand for all of {network}; write that if you mean it, "
                "or correct the prefix"
            )
        return str(network.network_address if network.num_addresses == 1 else network)
    is_account = name == "target" and text.isdigit()
    if _LIKE_ADDRESS.fullmatch(text) and not (is_account or _HARDWARE_ADDRESS.fullmatch(text)):
        raise InputError(
            f"the {name} {text[:60]!r} is not an address; write one without a port, "
            "or a network such as 10.0.0.0/24"
        )
    return text
