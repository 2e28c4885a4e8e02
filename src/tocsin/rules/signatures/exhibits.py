"""Findings about single files and attachments, within a limit."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tocsin.records import files, mail, wording
from tocsin.records.batch import Batch
from tocsin.records.evidence import NO_SENDER, ByteRange, Exhibit, Finding, Pointer, Severity
from tocsin.records.horizon import Horizon

# Past the first limit, only the first few hits of each rule are kept, up to the second.
_FREELY_KEPT, _MOST_KEPT, _ALWAYS_KEPT_OF_A_RULE = 10_000, 20_000, 10
_MOST_OF_A_RULE = 2_000


class Hit(NamedTuple):
    """`rule` is what the summary calls it, and `deed` is worded to follow a file's name."""

    rule: str
    behaviour: str
    deed: str
    severity: Severity
    reasons: tuple[str, ...]
    techniques: tuple[str, ...]
    ranges: Sequence[ByteRange] = ()


class Exhibits:
    def __init__(self) -> None:
        self.findings: dict[str, list[Finding]] = {files.KIND: [], mail.KIND: []}
        self.remarks: Counter[str] = Counter()
        self._kept: Counter[str] = Counter()

    def add(self, batch: Batch, row: Mapping[str, Any], hit: Hit) -> None:
        if not self._has_room(hit.behaviour):
            self.remarks[f"hits of {hit.rule} that there was no room to tell"] += 1
            return
        self._kept[hit.behaviour] += 1
        is_attached = batch.layout.name == files.ATTACHED.name
        name, recipient = row.get("name"), row.get("recipient")
        exhibit = Exhibit(
            sha256=row["sha256"],
            size=row["size"],
            name=name,
            plot=row.get(files.PLOT),
            width=row.get(files.WIDTH),
            ranges=tuple(hit.ranges),
        )
        finding = Finding(
            behaviour=hit.behaviour,
            actor=(row.get("sender") or NO_SENDER) if is_attached else row["source"],
            action=f"sent {wording.attachment(name)}, which {hit.deed}"
            if is_attached
            else hit.deed,
            targets=(recipient,) if recipient else (),
            start=row.get("time"),
            end=row.get("time"),
            records=1,
            severity=hit.severity,
            strength=0.0,
            succeeded=None,
            reasons=hit.reasons,
            pointers=(Pointer(row["source"], row["record"]),),
            techniques=hit.techniques,
            exhibit=exhibit,
        )
        self.findings[mail.KIND if is_attached else files.KIND].append(finding)

    def retire(self, horizon: Horizon) -> None:
        for found in self.findings.values():
            found[:] = [one for one in found if not horizon.is_past(one.end, one.actor)]
        self._kept = Counter(one.behaviour for found in self.findings.values() for one in found)

    def _has_room(self, behaviour: str) -> bool:
        kept = sum(map(len, self.findings.values()))
        most = _MOST_OF_A_RULE if kept < _FREELY_KEPT else _ALWAYS_KEPT_OF_A_RULE
        return kept < _MOST_KEPT and self._kept[behaviour] < most
