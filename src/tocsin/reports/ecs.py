"""Cases as alerts in the Elastic Common Schema: https://www.elastic.co/docs/reference/ecs."""

from collections.abc import Iterable
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from tocsin.alerts.cases import Case
from tocsin.records import files, mail
from tocsin.records.evidence import Severity
from tocsin.reports.documents import case_document, iso, json_lines
from tocsin.reports.subjects import Sort, sort_of

ECS_VERSION = "8.17.0"

# The numbers that Elastic's own detection rules give these four levels.
_SCORES = {Severity.LOW: 21, Severity.MEDIUM: 47, Severity.HIGH: 73, Severity.CRITICAL: 99}
_OUTCOMES = {True: "success", False: "failure", None: "unknown"}
_CATEGORIES = {"flows": ("network",), files.KIND: ("malware", "file"), mail.KIND: ("email",)}


def as_ecs(cases: Iterable[Case]) -> str:
    observer = {
        "vendor": "Tocsin",
        "product": "Tocsin",
        "type": "ids",
        "version": version("tocsin"),
    }
    return json_lines(_without_blanks(_alert(case, observer)) for case in cases)


def _alert(case: Case, observer: dict[str, str]) -> dict[str, Any]:
    document = case_document(case)
    categories = (name for part in case.parts or [case] for name in _CATEGORIES.get(part.kind, ()))
    sorts = {subject: sort_of(subject, case) for subject in case.subjects}

    def named(*wanted: Sort) -> list[str]:
        return [subject for subject, sort in sorts.items() if sort in wanted]

    return {
        "@timestamp": iso(case.start or datetime.now(UTC)),
        "ecs": {"version": ECS_VERSION},
        "message": case.title,
        "event": {
            "id": case.id,
            "kind": "alert",
            "category": ["intrusion_detection", *dict.fromkeys(categories)],
            "type": ["info"],
            "action": case.worst.behaviour,
            "outcome": _OUTCOMES[case.succeeded],
            "module": "tocsin",
            "dataset": "tocsin.case",
            "severity": _SCORES[case.severity],
            "risk_score": _SCORES[case.severity],
            "reason": "\n".join(case.reasons),
            "start": iso(case.start),
            "end": iso(case.end),
        },
        "observer": observer,
        "rule": {"name": case.worst.behaviour},
        "threat": _threat(case.techniques),
        **_actor(case, sorts),
        "related": {
            # Elasticsearch refuses a whole document for an address with a zone.
            "ip": [address.partition("%")[0] for address in named(Sort.ADDRESS)],
            "hosts": named(Sort.HOST),
            "user": named(Sort.USER, Sort.MAIL_ADDRESS),
            "hash": document.get("sha256"),
        },
        "tocsin": {
            **{name: document[name] for name in ("kind", "severity", "subjects", "records")},
            # Without the scopes, whose keys and types vary, and would spoil an index's mapping.
            "timeline": [{**step, "scope": None} for step in document["timeline"]],
        },
    }


def _threat(techniques: tuple[str, ...]) -> dict[str, Any]:
    return {
        "framework": "MITRE ATT&CK" if techniques else None,
        "technique": {
            "id": sorted({uid.partition(".")[0] for uid in techniques}),
            "subtechnique": {"id": [uid for uid in techniques if "." in uid]},
        },
    }


def _actor(case: Case, sorts: dict[str, Sort]) -> dict[str, Any]:
    actor, exhibit = case.worst.actor or "", case.worst.exhibit
    sort = sorts.get(actor)
    file = exhibit and {
        "name": exhibit.name,
        "size": exhibit.size,
        "hash": {"sha256": exhibit.sha256},
    }
    return {
        "source": {"ip": actor.partition("%")[0] if sort is Sort.ADDRESS else None},
        "host": {"name": actor if sort is Sort.HOST else None},
        "user": {"name": actor if sort is Sort.USER else None},
        "email": {"from": {"address": [actor] if sort is Sort.MAIL_ADDRESS else None}},
        "file": {"path": actor if sort is Sort.FILE else None, **(file or {})},
    }


def _without_blanks(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_blanks(item) for item in value]
    if not isinstance(value, dict):
        return value
    pairs = ((name, _without_blanks(item)) for name, item in value.items())
    return {name: item for name, item in pairs if item not in (None, [], {})}
