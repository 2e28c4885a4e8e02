"""Cases and times as the store writes them. What a release wrote, every later one must read."""

import base64
import json
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any, overload

from tocsin.alerts.cases import Case, incident
from tocsin.records.evidence import ByteRange, Exhibit, Finding, Neighbour, Pointer, Role, Severity

_EPOCH, _TICK = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)


@dataclass(frozen=True)
class _Renamed(Case):
    stored_id: str = ""

    @property
    def id(self) -> str:
        return self.stored_id


def known_as(case: Case, stored_id: str) -> Case:
    """The case under the store's id, which differs if another had its own or a part is hidden."""
    if case.id == stored_id:
        return case
    return _Renamed(**vars(case), stored_id=stored_id)


@overload
def ticks(time: datetime) -> int: ...
@overload
def ticks(time: None) -> None: ...
def ticks(time: datetime | None) -> int | None:
    return None if time is None else (time - _EPOCH) // _TICK


@overload
def moment(count: int) -> datetime: ...
@overload
def moment(count: None) -> None: ...
def moment(count: int | None) -> datetime | None:
    return None if count is None else _EPOCH + count * _TICK


def now() -> int:
    return ticks(datetime.now(UTC))


def as_json(value: object) -> str:
    # NumPy's numbers have `item`.
    return json.dumps(value, separators=(",", ":"), default=lambda number: number.item())


def plain(text: str) -> str:
    """Text that SQLite takes whole: it has no NUL and no lone surrogate."""
    return text.encode(errors="replace").decode().replace("\0", "\N{REPLACEMENT CHARACTER}")


def write_case(case: Case) -> str:
    parts = [
        {"kind": part.kind, "timeline": [*map(_written, part.timeline)], "priority": part.priority}
        for part in case.parts or [case]
    ]
    return as_json({"parts": parts, "priority": case.priority})


def read_case(text: str) -> Case:
    document = json.loads(text)
    parts = [
        Case(part["kind"], tuple(map(_read, part["timeline"])), priority=part["priority"])
        for part in document["parts"]
    ]
    return replace(incident(parts), priority=document["priority"]) if parts[1:] else parts[0]


def _written(finding: Finding) -> dict[str, Any]:
    document = vars(finding) | {
        "start": ticks(finding.start),
        "end": ticks(finding.end),
        "severity": finding.severity.name,
        "scope": {name: list(values) for name, values in finding.scope.items()},
        "roles": [[name, role.name] for name, role in finding.roles.items()],
    }
    if exhibit := finding.exhibit:
        plot = None if exhibit.plot is None else base64.b64encode(exhibit.plot).decode()
        document["exhibit"] = vars(exhibit) | {"plot": plot}
    return document


def _read(document: dict[str, Any]) -> Finding:
    document |= {name: tuple(value) for name, value in document.items() if isinstance(value, list)}
    document |= {
        "start": moment(document["start"]),
        "end": moment(document["end"]),
        "severity": Severity[document["severity"]],
        "pointers": tuple(Pointer(*pointer) for pointer in document["pointers"]),
        "roles": {name: Role[role] for name, role in document["roles"]},
    }
    if exhibit := document["exhibit"]:
        exhibit |= {
            "plot": None if exhibit["plot"] is None else base64.b64decode(exhibit["plot"]),
            "ranges": tuple(ByteRange(*each) for each in exhibit["ranges"]),
            "nearest": tuple(Neighbour(*each) for each in exhibit["nearest"]),
        }
        document["exhibit"] = Exhibit(**exhibit)
    return Finding(**document)
