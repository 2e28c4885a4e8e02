"""What the findings of lists and of a sensor's alerts say alike."""

from tocsin.records import wording
from tocsin.records.evidence import Scope, Severity
from tocsin.rules.signatures.tally import Group

_MOST_IN_SCOPE = 50


def times(records: int) -> str:
    return f", {wording.count(records, 'time')}" if records > 1 else ""


def busiest(group: Group) -> str:
    told = [f"{actor} ({records:,})" for actor, records in group.totals("actor").items()]
    return f"busiest: {wording.listing(told)}"


def endpoints(group: Group) -> str:
    """Where some flows went: "10.0.0.7, ports 22, 80"."""
    peers, ports = list(group.totals("peer")), [str(port) for port in group.totals("port")]
    on = f", port{'s' * (len(ports) > 1)} {wording.listing(ports)}" if ports else ""
    return wording.listing(peers) + on


def flow_scope(group: Group, severity: Severity) -> Scope:
    """A low finding claims no flows, lest a model's graver word on them be told as an aside."""
    actor, peers, ports = group.cells[0].actor, group.totals("peer"), group.totals("port")
    if group.is_crowd or severity is Severity.LOW or actor is None:
        return {}
    scope: Scope = {"src_ip": [actor], "dst_ip": list(peers)[:_MOST_IN_SCOPE]}
    is_by_port = all(cell.port is not None for cell in group.cells)
    if is_by_port and len(ports) * len(peers) <= _MOST_IN_SCOPE:
        return {**scope, "dst_port": list(ports)}
    return scope
