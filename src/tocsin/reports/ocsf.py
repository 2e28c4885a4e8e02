"""Cases as OCSF Detection Findings: https://schema.ocsf.io/1.6.0/classes/detection_finding."""

import ipaddress
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from tocsin.alerts.cases import Case
from tocsin.records import events, files, mail
from tocsin.records.evidence import Role
from tocsin.reports.documents import case_document, json_lines

OCSF_VERSION = "1.6.0"

_FINDINGS, _DETECTION_FINDING, _CREATE, _NEW = 2, 2004, 1, 1
_BEHAVIOURAL, _LEARNING = 2, 4
_HOSTNAME, _IP_ADDRESS, _USER_NAME = (1, "Hostname"), (2, "IP Address"), (4, "User Name")
_EMAIL_ADDRESS, _FILE_NAME, _HASH = (5, "Email Address"), (7, "File Name"), (8, "Hash")
_OTHER = 99


def as_ocsf(cases: Iterable[Case]) -> str:
    product = {"name": "Tocsin", "vendor_name": "Tocsin", "version": version("tocsin")}
    return json_lines(_finding(case, product) for case in cases)


def _finding(case: Case, product: dict[str, str]) -> dict[str, Any]:
    start, end = case.start, case.end
    span = {"start_time": _ms(start), "end_time": _ms(end)} if start and end else {}
    document = case_document(case)
    return {
        "activity_id": _CREATE,
        "activity_name": "Create",
        "category_uid": _FINDINGS,
        "category_name": "Findings",
        "class_uid": _DETECTION_FINDING,
        "class_name": "Detection Finding",
        "type_uid": _DETECTION_FINDING * 100 + _CREATE,
        # OCSF counts from Informational, which is one below Low.
        "severity_id": case.severity + 1,
        "severity": str(case.severity).title(),
        "status_id": _NEW,
        "status": "New",
        "is_alert": True,
        "time": _ms(start or datetime.now(UTC)),
        **span,
        "count": case.records,
        "message": case.title,
        "metadata": {"version": OCSF_VERSION, "product": product},
        "finding_info": {
            "uid": case.id,
            "title": case.title,
            "desc": "\n".join(case.reasons),
            "types": sorted({finding.behaviour for finding in case.timeline}),
            "analytic": {
                "name": case.worst.behaviour,
                "type_id": _LEARNING if case.worst.is_learned else _BEHAVIOURAL,
            },
            "attacks": [_attack(technique) for technique in case.techniques],
            "data_sources": sorted({p.source for f in case.timeline for p in f.pointers}),
        },
        "observables": [
            *(_observable(name, _type_of(name, case)) for name in case.subjects),
            *(_observable(sha256, _HASH) for sha256 in document.get("sha256", ())),
        ],
        "unmapped": {"succeeded": case.succeeded, "timeline": document["timeline"]},
    }


def _attack(uid: str) -> dict[str, Any]:
    technique, dot, _ = uid.partition(".")
    return {"technique": {"uid": technique}} | ({"sub_technique": {"uid": uid}} if dot else {})


def _observable(value: str, of_type: tuple[int, str]) -> dict[str, Any]:
    return {"type_id": of_type[0], "type": of_type[1], "value": value}


def _type_of(subject: str, case: Case) -> tuple[int, str]:
    case = next((part for part in case.parts if subject in part.subjects), case)
    if case.kind == files.KIND:
        return _FILE_NAME
    if case.kind == mail.KIND and "@" in subject:
        return _EMAIL_ADDRESS
    roles = {finding.roles.get(subject) for finding in case.timeline}
    if Role.USER in roles:
        return _USER_NAME
    with suppress(ValueError):
        ipaddress.ip_address(subject)
        return _IP_ADDRESS
    if Role.HOST in roles:
        return _HOSTNAME
    # A model's entity may be a user, a machine or whatever `--entity` named.
    return _OTHER, "Entity" if case.kind in (events.KIND, mail.KIND) else "Host"


def _ms(time: datetime) -> int:
    return int(time.timestamp() * 1000)
