"""Which addresses a finding blames. Where that cannot be told, it blames none."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from tocsin.records import events
from tocsin.records.columns import column_key
from tocsin.records.evidence import Finding, Role
from tocsin.records.flows import TCP
from tocsin.store.likeness import names_a_few
from tocsin.store.raw import RawRecord

# The actor is the attacker, and its targets are victims.
_ATTACKS = frozenset({"port_scan", "host_scan", "password_guessing", "password_spraying", "flood"})
# Nothing is gained by forging an address that is on a list.
_VISITS_OF_THE_LISTED = frozenset({"listed_was_answered", "listed_came", "listed_knocked"})
# The actor is the victim, and its targets are what has a hold on it or is trying to get one.
_SUFFERINGS = frozenset({"beacon", "failed_retries", "long_channel", "download", "bulk_upload"})
_CALLS_TO_THE_LISTED = frozenset(
    {"listed_reached", "listed_sent_to", "listed_tried", "listed_went_unanswered"}
)
# A trained class's name, as a key, where it says that the peer is in command.
_COMMAND = re.compile(r"cc|c2|cnc|command(and)?control|.*(beacon|exfiltrat).*")
# No packet of a handshake is so long, even in a frame and over IPv6.
_BYTES_WITH_DATA = 100


class Blame(NamedTuple):
    """Names, which need not be addresses.

    Attributes:
        forgeable: Sources that anybody could have put on the packets.
        is_partial: There may be more than the finding names.
    """

    sure: Sequence[str] = ()
    forgeable: Sequence[str] = ()
    is_partial: bool = False


def culprits(kind: str, finding: Finding, records: Sequence[RawRecord]) -> Blame:
    """`records` are the finding's own."""
    actor = [finding.actor] if finding.actor else []
    if kind == events.KIND:
        # A user's name is the visitor's choice, and a host's is the victim's.
        origins = {*finding.scope.get("origin", ()), *(r.fields.get("origin") for r in records)}
        return Blame([a for a in actor if a in origins and finding.roles.get(a) is not Role.USER])
    if kind != "flows":
        return Blame()
    if finding.behaviour in _ATTACKS:
        return _sources(actor, records)
    if finding.behaviour in _VISITS_OF_THE_LISTED:
        return Blame(actor)
    if finding.behaviour in _SUFFERINGS:
        return Blame(finding.targets, is_partial=names_a_few(finding))
    if finding.behaviour in _CALLS_TO_THE_LISTED:
        # If it is a domain that is listed, its address may serve many others.
        named = re.findall(r"the listed address ([^\s,]+)", finding.action)
        listed = [target for target in finding.targets if target in named]
        return Blame(listed, is_partial=len(listed) < len(finding.targets))
    # The sources of a distributed flood or of background probing are many, and may be forged.
    if not finding.is_learned or len(finding.targets) != 1:
        return Blame()
    is_inbound = {record.fields.get("src_ip") for record in records} == set(finding.targets)
    if _COMMAND.fullmatch(column_key(finding.threat or "-")):
        return Blame(() if is_inbound else finding.targets)
    return _sources(finding.targets if is_inbound else (), records)


def _sources(names: Sequence[str], records: Sequence[RawRecord]) -> Blame:
    proven = {record.fields.get("src_ip") for record in records if _has_shaken_hands(record)}
    return Blame([n for n in names if n in proven], [n for n in names if n not in proven])


def _has_shaken_hands(flow: RawRecord) -> bool:
    """A forged SYN is answered too, but gets no data and no orderly close."""
    fields = flow.fields
    if (fields.get("protocol"), fields.get("outcome")) != (TCP, "answered"):
        return False
    packets, size = fields.get("dst_packets") or 0, fields.get("dst_bytes") or 0
    has_data = fields.get("dst_payload_bytes") or size > _BYTES_WITH_DATA * packets > 0
    return bool(has_data) or fields.get("ending") == "closed"
