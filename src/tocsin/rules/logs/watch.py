"""All the rules for logs: one stream of events in, findings out."""

from collections import Counter
from collections.abc import Iterator

from tocsin.records.batch import Batch
from tocsin.records.evidence import Finding
from tocsin.rules.logs.logons.outcomes import LogonOutcomes
from tocsin.rules.logs.sigma.engine import SigmaRules
from tocsin.rules.logs.sigma.rule import RuleSet


class LogRules:
    NOT_STATE = ()

    def __init__(self, given: RuleSet | None = None) -> None:
        self._parts = (LogonOutcomes(), SigmaRules(given))

    def observe(self, batch: Batch) -> None:
        for part in self._parts:
            part.observe(batch)

    def finish(self) -> list[Finding]:
        return [finding for part in self._parts for finding in part.finish()]

    def remarks(self) -> Counter[str]:
        return sum((part.remarks() for part in self._parts), Counter())

    def notes(self) -> Iterator[str]:
        for part in self._parts:
            yield from part.notes()
