"""A Wireshark display filter for the packets of a case's flows, in both directions.

The syntax is that of wireshark-filter(4). Only numbers and parsed addresses go into a filter.
"""

import ipaddress
import math
import re
from collections.abc import Iterable, Sequence
from datetime import datetime

from tocsin.alerts.cases import Case
from tocsin.alerts.suppression import findings_of
from tocsin.records import flows
from tocsin.records.evidence import TARGETS_KEPT, Finding
from tocsin.store import RawRecord

_WITH_PORTS = {flows.TCP: "tcp", flows.UDP: "udp", flows.SCTP: "sctp"}
_PROTOCOLS = _WITH_PORTS | {flows.ICMP: "icmp", flows.ICMP6: "icmpv6"}
_HARDWARE_ADDRESS = re.compile(r"([0-9a-f]{2}:){5}[0-9a-f]{2}")
_Values = Sequence[object]


def display_filter(case: Case, records: Sequence[RawRecord] = ()) -> str | None:
    """None unless it has flows with addresses. `records` make it exact for a model's findings."""
    own = [record for record in records if record.layout.kind == "flows"]
    parts = (_of_finding(finding, own) for kind, finding in findings_of(case) if kind == "flows")
    return _any(parts)


def _of_finding(finding: Finding, records: Sequence[RawRecord]) -> str | None:
    # Not by source: a later scan may have read the same records under another name.
    positions = {pointer.record for pointer in finding.pointers}
    pointed = [r for r in records if r.record in positions and _is_during(finding, r.time)]
    scope = finding.scope
    if list(scope.get("service", ())) == ["arp"]:
        claimed = [finding.actor, *finding.targets]
        packets = _any(_claim(str(name)) for name in claimed)
    elif scope:
        columns = ("src_ip", "dst_ip", "protocol", "dst_port")
        packets = _between(*(scope.get(column, ()) for column in columns))
    elif pointed and len(pointed) >= finding.records:
        packets = _any(map(_of_flow, pointed))
    else:
        is_whole = len(finding.targets) < TARGETS_KEPT or not finding.actor
        actor = [finding.actor] if finding.actor else []
        packets = _between(actor, finding.targets if is_whole else ())
    if packets is None or finding.start is None:
        return packets
    return _all([packets, _during(finding.start, finding.end or finding.start, pointed)])


def _is_during(finding: Finding, time: datetime | None) -> bool:
    return not (time and finding.start and finding.end) or finding.start <= time <= finding.end


def _of_flow(record: RawRecord) -> str | None:
    columns = ("src_ip", "dst_ip", "protocol", "dst_port", "src_port")
    values = (record.fields.get(column) for column in columns)
    return _between(*([] if value is None else [value] for value in values))


def _between(
    sources: _Values,
    targets: _Values,
    protocols: _Values = (),
    target_ports: _Values = (),
    source_ports: _Values = (),
) -> str | None:
    numbers = [number for number in protocols if isinstance(number, int)]
    carriers = [_WITH_PORTS[n] for n in numbers or (flows.TCP, flows.UDP) if n in _WITH_PORTS]
    ways = []
    for near, far in (("src", "dst"), ("dst", "src")):
        hosts = [_any(_host(near, a) for a in sources), _any(_host(far, a) for a in targets)]
        if not any(hosts):
            return None
        ports = [_ports(carriers, near, source_ports), _ports(carriers, far, target_ports)]
        ways.append(_all([*hosts, *ports]))
    has_ports = _ports(carriers, "dst", target_ports) is not None
    named = (_PROTOCOLS.get(n, f"ip.proto == {n} || ipv6.nxt == {n}") for n in numbers)
    return _all([_any(ways), None if has_ports else _any(named)])


def _ports(carriers: Sequence[str], side: str, ports: _Values) -> str | None:
    numbers = [port for port in ports if isinstance(port, int) and 0 <= port <= 0xFFFF]
    return _any(f"{carrier}.{side}port == {port}" for carrier in carriers for port in numbers)


def _host(side: str, name: object) -> str | None:
    if _HARDWARE_ADDRESS.fullmatch(str(name)):
        return f"eth.{side} == {name}"
    try:
        address = ipaddress.ip_address(str(name).partition("%")[0])
    except ValueError:
        return None
    return f"{'ip' if address.version == 4 else 'ipv6'}.{side} == {address}"


def _claim(name: str) -> str | None:
    field, _, address = (_host("src", name) or "").partition(" == ")
    claimed = {"eth.src": "arp.src.hw_mac", "ip.src": "arp.src.proto_ipv4"}.get(field)
    return claimed and f"{claimed} == {address}"


def _during(start: datetime, end: datetime, records: Sequence[RawRecord]) -> str:
    """A model's finding ends as its last flow starts, and a log's durations leave out the close."""
    last = end.timestamp()
    for record in records:
        if record.time and isinstance(duration := record.fields.get("duration"), float):
            last = max(last, record.time.timestamp() + duration)
    first, after = math.floor(start.timestamp()), math.ceil(last) + 1
    return f"frame.time_epoch >= {first} && frame.time_epoch <= {after}"


def _all(terms: Iterable[str | None]) -> str | None:
    return _joined(terms, "&&", "||")


def _any(terms: Iterable[str | None]) -> str | None:
    return _joined(terms, "||", "&&")


def _joined(terms: Iterable[str | None], joint: str, other: str) -> str | None:
    """With brackets wherever both joints meet, as their precedence changed in Wireshark 4."""
    distinct = list(dict.fromkeys(filter(None, terms)))
    if len(distinct) < 2:
        return next(iter(distinct), None)
    return f" {joint} ".join(f"({term})" if other in term else term for term in distinct)
