"""Which addresses a finding blames. Where that cannot be told, it blames none."""

import re
from collections.abc import Sequence

from tocsin.records import events
from tocsin.records.columns import column_key
from tocsin.records.evidence import Finding, Role
from tocsin.store.raw import RawRecord

# The actor is the attacker, and its targets are victims.
_ATTACKS = frozenset(
    {"port_scan", "host_scan", "password_guessing", "password_spraying", "flood"}
    | {"listed_was_answered", "listed_came", "listed_knocked"}
)
# The actor is the victim, and its targets are what has a hold on it or is trying to get one.
_SUFFERINGS = frozenset(
    {"beacon", "failed_retries", "long_channel", "download", "bulk_upload", "background_probing"}
)
_CALLS_TO_THE_LISTED = frozenset(
    {"listed_reached", "listed_sent_to", "listed_tried", "listed_went_unanswered"}
)
# A trained class's name, as a key, where it says that the peer is in command.
_COMMAND = re.compile(r"cc|c2|cnc|command(and)?control|.*(beacon|exfiltrat).*")


def culprits(kind: str, finding: Finding, records: Sequence[RawRecord]) -> list[str]:
    """Names, which need not be addresses. `records` are the finding's own."""
    actor = [finding.actor] if finding.actor else []
    if kind == events.KIND:
        # A user's name is the visitor's choice, and a host's is the victim's.
        origins = {*finding.scope.get("origin", ()), *(r.fields.get("origin") for r in records)}
        return [a for a in actor if a in origins and finding.roles.get(a) is not Role.USER]
    if kind != "flows":
        return []
    if finding.behaviour in _ATTACKS:
        return actor
    if finding.behaviour in _SUFFERINGS:
        return list(finding.targets)
    if finding.behaviour in _CALLS_TO_THE_LISTED:
        # If it is a domain that is listed, its address may serve many others.
        named = re.findall(r"the listed address ([^\s,]+)", finding.action)
        return [target for target in finding.targets if target in named]
    # The sources of a distributed flood are forged as often as not.
    if not finding.is_learned or len(finding.targets) != 1:
        return []
    is_inbound = {record.fields.get("src_ip") for record in records} == set(finding.targets)
    is_command = _COMMAND.fullmatch(column_key(finding.threat or "-"))
    return list(finding.targets) if is_inbound != bool(is_command) else []
