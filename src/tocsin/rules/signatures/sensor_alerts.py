"""Suricata's own alerts, as findings beside those about its flows."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

import polars as pl

from tocsin.records import sightings, wording
from tocsin.records.batch import Batch
from tocsin.records.evidence import TARGETS_KEPT, Finding, Severity
from tocsin.rules.signatures import grading, phrases
from tocsin.rules.signatures.tally import Group, Tally, grouped

_BY_PRIORITY = {1: int(Severity.HIGH), 2: int(Severity.MEDIUM)}
_ALLOWED, _BLOCKED = 0, 1
# More than the public rule sets have together. Any others are told by their ids alone.
_SIGNATURES_DESCRIBED = 100_000
_TEXT_CHARACTERS = 200


class _Signature(NamedTuple):
    message: str | None = None
    category: str | None = None
    priority: int | None = None
    techniques: tuple[str, ...] = ()


class SensorAlerts:
    """The actor is whoever opened the flow, as in every other finding about flows."""

    def __init__(self) -> None:
        self._tally = Tally()
        self._signatures: dict[int, _Signature] = {}

    def observe(self, batch: Batch) -> None:
        if batch.layout.kind != sightings.KIND:
            return
        alerts = batch.table.drop_nulls("signature_id")
        self._describe(alerts.filter(pl.col("signature_id").is_first_distinct()))
        hits = alerts.with_columns(
            severity=pl.col("priority").replace_strict(_BY_PRIORITY, default=int(Severity.LOW)),
            deed=pl.when("is_blocked").then(_BLOCKED).otherwise(_ALLOWED),
            subject="signature_id",
            actor="src_ip",
            peer="dst_ip",
            port="dst_port",
            start="time",
            end="seen",
            records=1,
            detail=pl.concat_str(
                pl.when("is_reply").then(pl.lit("in the reply")),
                "for " + pl.coalesce("url", "server_name").str.extract(r"^([^?]{1,100})"),
                separator=", ",
                ignore_nulls=True,
            ),
        )
        self._tally.add(hits)

    def finish(
        self, is_home: Callable[[str], bool], is_known: Callable[[str], bool]
    ) -> list[Finding]:
        """An actor that `is_known` from other findings keeps its alerts out of a crowd's."""
        groups = grouped(
            self._tally.cells(),
            lambda cell: (cell.subject, cell.severity, cell.deed),
            lambda cell: (
                cell.actor is not None
                and not is_known(cell.actor)
                and (cell.severity == Severity.LOW or not is_home(cell.actor))
            ),
        )
        return [self._finding(group, is_home) for group in groups]

    def remarks(self) -> Counter[str]:
        return +Counter({"Suricata alerts that there was no room to tell": self._tally.unkept()})

    def _describe(self, alerts: pl.DataFrame) -> None:
        texts = pl.col("signature", "category").str.head(_TEXT_CHARACTERS)
        for sid, *plain, tags in alerts.select("signature_id", texts, "priority", "tags").rows():
            if sid not in self._signatures and len(self._signatures) < _SIGNATURES_DESCRIBED:
                self._signatures[sid] = _Signature._make((*plain, grading.techniques_in(tags)))

    def _finding(self, group: Group, is_home: Callable[[str], bool]) -> Finding:
        first, actors = group.cells[0], list(group.totals("actor"))
        signature = self._signatures.get(first.subject, _Signature())
        is_blocked = first.deed == _BLOCKED
        # A home host that tried is infected whether or not it was stopped.
        is_repelled = is_blocked and not any(map(is_home, actors))
        severity = grading.lowered(Severity(first.severity), is_repelled)
        name = f'"{signature.message}"' if signature.message else f"sid {first.subject}"
        action = f"set off Suricata's {name}" + " and was blocked" * is_blocked
        if group.is_crowd:
            action = f"{len(actors):,} addresses {action.replace(' was blocked', ' were blocked')}"
        elif first.actor is None:
            action = f"A packet {action}"
        return Finding(
            behaviour=f"suricata_{first.subject}",
            actor=None if group.is_crowd else first.actor,
            action=action + phrases.times(group.records),
            targets=tuple(actors if group.is_crowd else group.totals("peer"))[:TARGETS_KEPT],
            start=group.start,
            end=group.end,
            records=group.records,
            severity=severity,
            # A signature that fires all day is no graver than one that fires once.
            strength=-1 / group.records if is_repelled else min(math.log10(group.records), 1) / 10,
            succeeded=False if is_blocked else None,
            reasons=tuple(_reasons(group, signature)),
            pointers=group.pointers,
            techniques=signature.techniques,
            scope=phrases.flow_scope(group, severity),
        )


def _reasons(group: Group, signature: _Signature) -> Iterator[str]:
    first = group.cells[0]
    facts = (
        f"sid {first.subject}",
        signature.category,
        signature.priority and f"severity {signature.priority}",
        "blocked" if first.deed == _BLOCKED else "allowed",
    )
    yield ", ".join(str(fact) for fact in facts if fact)
    if first.peer:
        details = [detail for detail in group.totals("detail") if detail]
        detail = f"; {wording.listing(details, 1)}" if details else ""
        yield f"to {phrases.endpoints(group)}{detail}"
    if group.is_crowd:
        yield phrases.busiest(group)
