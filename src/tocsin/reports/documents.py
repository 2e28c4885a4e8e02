"""Cases as data: JSON Lines and CSV."""

import json
from collections.abc import Iterable
from datetime import datetime
from typing import Any

import polars as pl

from tocsin.alerts.cases import Case
from tocsin.records.evidence import Finding, Pointer
from tocsin.reports import exhibits
from tocsin.reports.escaping import for_spreadsheet

_CSV_COLUMNS = (
    *("id", "severity", "title", "start", "end", "subjects", "records", "succeeded"),
    *("reasons", "techniques", "first_records", "sha256"),
)


def case_document(case: Case) -> dict[str, Any]:
    return {
        "id": case.id,
        "kind": case.kind,
        "severity": str(case.severity),
        **({} if case.priority is None else {"priority": round(case.priority, 4)}),
        "title": case.title,
        "start": iso(case.start),
        "end": iso(case.end),
        "subjects": list(case.subjects),
        **({"sha256": hashes} if (hashes := exhibits.hashes(case)) else {}),
        "records": case.records,
        "succeeded": case.succeeded,
        "reasons": list(case.reasons),
        "techniques": list(case.techniques),
        "timeline": [_finding_document(finding) for finding in case.timeline],
        **({"parts": [{"id": p.id, "kind": p.kind} for p in case.parts]} if case.parts else {}),
    }


def json_lines(documents: Iterable[dict[str, Any]]) -> str:
    # ASCII only, so that no control character survives into a terminal.
    return "".join(json.dumps(document) + "\n" for document in documents)


def as_jsonl(cases: Iterable[Case]) -> str:
    return json_lines(map(case_document, cases))


def as_csv(cases: Iterable[Case]) -> str:
    rows = []
    for case in cases:
        first = [_place(finding.pointers[0]) for finding in case.timeline if finding.pointers]
        document = case_document(case) | {"first_records": first}
        rows.append([_cell(document.get(column)) for column in _CSV_COLUMNS])
    table = pl.DataFrame(rows, dict.fromkeys(_CSV_COLUMNS, pl.String), orient="row")
    return for_spreadsheet(table).write_csv()


def pointer_document(pointer: Pointer) -> dict[str, Any]:
    return {name: value for name, value in pointer._asdict().items() if value is not None}


def _place(pointer: Pointer) -> str:
    source, record, line = pointer
    return f"{source}:{line}" if line else f"{source}#{record}"


def _cell(value: Any) -> str | None:
    if isinstance(value, list):
        return " | ".join(value)
    return value if value is None or isinstance(value, str) else json.dumps(value)


def _finding_document(finding: Finding) -> dict[str, Any]:
    return {
        "behaviour": finding.behaviour,
        "severity": str(finding.severity),
        "actor": finding.actor,
        "action": finding.action,
        "targets": list(finding.targets),
        "start": iso(finding.start),
        "end": iso(finding.end),
        "records": finding.records,
        "succeeded": finding.succeeded,
        "reasons": list(finding.reasons),
        "scope": dict(finding.scope),
        "first_records": [pointer_document(pointer) for pointer in finding.pointers],
        **({"file": exhibits.document(finding.exhibit)} if finding.exhibit else {}),
    }


def iso(time: datetime | None) -> str | None:
    return None if time is None else time.isoformat(timespec="microseconds").replace("+00:00", "Z")
