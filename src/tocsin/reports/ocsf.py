"""Cases as OCSF Detection Findings: https://schema.ocsf.io/1.6.0/classes/detection_finding."""

from collections.abc import Iterable
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from tocsin.alerts.cases import Case
from tocsin.reports.documents import case_document, json_lines
from tocsin.reports.subjects import Sort, sort_of

OCSF_VERSION = "1.6.0"

_FINDINGS, _DETECTION_FINDING, _CREATE, _NEW = 2, 2004, 1, 1
_BEHAVIOURAL, _LEARNING = 2, 4
_HASH = 8, "Hash"
_TYPES = {
    Sort.HOST: (1, "Hostname"),
    Sort.ADDRESS: (2, "IP Address"),
    Sort.USER: (4, "User Name"),
    Sort.MAIL_ADDRESS: (5, "Email Address"),
    Sort.FILE: (7, "File Name"),
    Sort.ENTITY: (99, "Entity"),
}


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
            *(_observable(name, _TYPES[sort_of(name, case)]) for name in case.subjects),
            *(_observable(sha256, _HASH) for sha256 in document.get("sha256", ())),
        ],
        "unmapped": {"succeeded": case.succeeded, "timeline": document["timeline"]},
    }


def _attack(uid: str) -> dict[str, Any]:
    technique, dot, _ = uid.partition(".")
    return {"technique": {"uid": technique}} | ({"sub_technique": {"uid": uid}} if dot else {})


def _observable(value: str, of_type: tuple[int, str]) -> dict[str, Any]:
    return {"type_id": of_type[0], "type": of_type[1], "value": value}


def _ms(time: datetime) -> int:
    return int(time.timestamp() * 1000)
