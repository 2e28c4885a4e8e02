"""What an AWS request exposes, and to whom.

Sigma cannot ask that a port and an address be in the same element of an array, nor compare an
account in a policy with the caller's. These functions give the bundled rules fields that can.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from tocsin.rules.logs.sigma.json_fields import inside, parsed

_SERVICES = {
    21: "FTP",
    22: "SSH",
    23: "Telnet",
    135: "Windows RPC",
    445: "SMB",
    1433: "SQL Server",
    1521: "Oracle",
    2049: "NFS",
    2375: "Docker",
    3306: "MySQL",
    3389: "RDP",
    5432: "PostgreSQL",
    5900: "VNC",
    5985: "WinRM",
    5986: "WinRM",
    6379: "Redis",
    9200: "Elasticsearch",
    11211: "Memcached",
    27017: "MongoDB",
}
_WEB_PORTS = (80, 443)
_RANGES = ("cidrIp", "ipRanges.items.cidrIp", "ipv6Ranges.items.cidrIpv6")
# Two halves of the Internet are all of it.
_WORLD = re.compile(r"[0-9a-fA-F:.]+/[01]")
_ACCOUNT = re.compile(r"(?:arn:[a-z-]+:(?:iam|sts)::)?([0-9]{12})(?::.*)?")
_PUBLIC_GROUPS = ("/AllUsers", "/AuthenticatedUsers")
_PUBLIC_ACLS = ("public-read", "public-read-write", "authenticated-read")
# Conditions that leave a statement open to anybody.
_NO_BARRIER = {"aws:securetransport", "aws:referer", "aws:useragent", "s3:tlsversion"}


def _opened(record: Any) -> Iterator[tuple[int, int]]:
    """The ranges of ports that the request opens to the world."""
    request = next(inside(record, "requestParameters"), None)
    for rule in (request, *inside(request, "ipPermissions.items")):
        ranges = (str(found) for path in _RANGES for found in inside(rule, path))
        if not isinstance(rule, dict) or not any(map(_WORLD.fullmatch, ranges)):
            continue
        facts = {key.lower(): str(value).lower() for key, value in rule.items()}
        first, last = facts.get("fromport", ""), facts.get("toport", "")
        if facts.get("ipprotocol") in ("icmp", "icmpv6", "1", "58"):
            continue
        has_ports = facts.get("ipprotocol") != "-1" and re.fullmatch(
            r"[0-9]{1,5} [0-9]{1,5}", f"{first} {last}"
        )
        yield (int(first), int(last)) if has_ports else (0, 65535)


def _ports(first: int, last: int) -> str:
    if first != last:
        return "every port" if first <= 1 and last >= 65535 else f"ports {first} to {last}"
    return f"{_SERVICES[first]} (port {first})" if first in _SERVICES else f"port {first}"


def _is_sensitive(first: int, last: int) -> bool:
    return any(first <= port <= last for port in _SERVICES)


def _sensitive_ports(record: Any) -> Iterator[str]:
    return (_ports(*ports) for ports in _opened(record) if _is_sensitive(*ports))


def _other_ports(record: Any) -> Iterator[str]:
    for first, last in _opened(record):
        if not _is_sensitive(first, last) and not (first == last and first in _WEB_PORTS):
            yield _ports(first, last)


def _outsiders(record: Any) -> Iterator[str]:
    """Whom the request lets in, beside the account in which it was made."""
    own = {str(account) for account in inside(record, "recipientAccountId")}
    for grantee in map(str, _grantees(next(inside(record, "requestParameters"), None))):
        if grantee in ("all", "*", *_PUBLIC_ACLS) or grantee.endswith(_PUBLIC_GROUPS):
            yield "everyone"
        elif (account := _ACCOUNT.fullmatch(grantee)) and account[1] not in own:
            yield f"another account ({account[1]})"


def _grantees(request: Any) -> Iterator[Any]:
    for permission in ("launchPermission", "createVolumePermission"):
        for key in ("userId", "group"):
            yield from inside(request, f"{permission}.add.items.{key}")
    for path in (
        "valuesToAdd",
        "x-amz-acl",
        "AccessControlPolicy.AccessControlList.Grant.Grantee.URI",
    ):
        yield from inside(request, path)
    for statement in _allowed(request):
        conditions = (test for test in inside(statement, "Condition") if isinstance(test, dict))
        tested = (keys for test in conditions for keys in test.values() if isinstance(keys, dict))
        is_barred = any(key.lower() not in _NO_BARRIER for keys in tested for key in keys)
        for principal in (*inside(statement, "Principal"), *inside(statement, "Principal.AWS")):
            if isinstance(principal, str) and not (principal == "*" and is_barred):
                yield principal


def _full_powers(record: Any) -> Iterator[str]:
    for statement in _allowed(next(inside(record, "requestParameters"), None)):
        if "*" in inside(statement, "Resource"):
            yield from (
                action for action in inside(statement, "Action") if action in ("*", "iam:*")
            )


def _allowed(request: Any) -> Iterator[Any]:
    for key in ("bucketPolicy", "policyDocument", "assumeRolePolicyDocument"):
        for policy in inside(request, key):
            statements = inside(parsed(policy) if isinstance(policy, str) else policy, "Statement")
            yield from (one for one in statements if "Allow" in inside(one, "Effect"))


DERIVED: Mapping[str, Callable[[Any], Iterator[str]]] = {
    "tocsin.sensitive_ports": _sensitive_ports,
    "tocsin.other_ports": _other_ports,
    "tocsin.outsiders": _outsiders,
    "tocsin.full_powers": _full_powers,
}
