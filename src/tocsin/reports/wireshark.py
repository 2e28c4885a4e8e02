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
_ARP = "arp"
_Values = Sequence[object]


def display_filter(case: Case, records: Sequence[RawRecord] = ()) -> str | None:
    """None unless it has flows with addresses. `records` make it exact for a model's findings."""
    own = [record for record in records if record.layout.kind == "flows"]
    parts = (_of_finding(finding, own) for kind, finding in findings_of(case) if kind == "flows")
    return _any(parts)


def _of_finding(finding: Finding, records: Sequence[RawRecord]) -> str | None:
    pointed = [record for record in records if _is_pointed_at(finding, record)]
    scope, actor = finding.scope, [finding.actor] if finding.actor else []
    if list(scope.get("service", ())) == [_ARP]:
        packets = _any(_arp("src", name) for name in [*actor, *finding.targets])
    elif scope:
        columns = ("src_ip", "dst_ip", "protocol", "dst_port")
        packets = _between(*(scope.get(column, ()) for column in columns))
    elif pointed and len(pointed) >= finding.records:
        packets = _any(map(_of_flow, pointed))
    else:
        peers = finding.targets if len(finding.targets) < TARGETS_KEPT or not actor else ()
        asked = (_of_flow(record) for record in pointed if record.fields.get("service") == _ARP)
        packets = _any([_between(actor, peers), *asked])
    if packets is None or finding.start is None:
        return packets
    return _all([packets, _during(finding.start, finding.end or finding.start, pointed)])


def _is_pointed_at(finding: Finding, record: RawRecord) -> bool:
    """A later scan may have read the same record under another name."""
    sources = [pointer.source for pointer in finding.pointers if pointer.record == record.record]
    start, end, time = finding.start, finding.end, record.time
    return record.source in sources or bool(
        sources and start and end and time and start <= time <= end
    )


def _of_flow(record: RawRecord) -> str | None:
    get = record.fields.get
    if get("service") == _ARP:
        ways = ((get("src_ip"), get("dst_ip")), (get("dst_ip"), get("src_ip")))
        return _any(_all([_arp("src", asker), _arp("dst", asked)]) for asker, asked in ways)
    values = map(get, ("src_ip", "dst_ip", "protocol", "dst_port", "src_port"))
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


def _arp(side: str, name: object) -> str | None:
    field, _, address = (_host(side, name) or "").partition(" == ")
    return f"arp.{side}.proto_ipv4 == {address}" if field == f"ip.{side}" else None


def _during(start: datetime, end: datetime, records: Sequence[RawRecord]) -> str:
    """A model's finding ends as its last flow starts, and a log's durations leave out the close."""
    times = [start.timestamp(), end.timestamp()]
    for record in records:
        if record.time:
            duration = record.fields.get("duration")
            times.append(began := record.time.timestamp())
            times.append(began + (duration if isinstance(duration, float) else 0))
    first, after = math.floor(min(times)), math.ceil(max(times)) + 1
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
