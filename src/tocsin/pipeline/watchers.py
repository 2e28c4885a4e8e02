"""The rules of every kind, watching one stream."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from os import PathLike

from tocsin.features.kinds import KINDS
from tocsin.records import wording
from tocsin.records.batch import Batch
from tocsin.records.evidence import Finding
from tocsin.rules.behaviours import Behaviours
from tocsin.rules.home import HomeNet

_RULES = {"flows": Behaviours}


class Watchers:
    def __init__(self, home_net: Sequence[str], rules: Sequence[str | PathLike[str]] = ()) -> None:
        self.home = HomeNet(home_net)
        self._unwatched = 0
        self._gaps: dict[str, None] = {}
        self._rules: dict[str, Behaviours] = {}

    def watching(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        for batch in batches:
            self._observe(batch)
            yield batch

    def _observe(self, batch: Batch) -> None:
        kind = KINDS[batch.layout.kind]
        if not kind.names_hosts(batch.table):
            self._unwatched += len(batch.table)
            return
        if kind.name not in self._rules:
            self._rules[kind.name] = _RULES[kind.name](self.home)
        self.home.observe(batch.table)
        rules = self._rules[kind.name]
        rules.observe(batch.table)
        for gap in rules.blind_spots(batch.table):
            self._gaps[f"The layout {batch.layout.name!r} has {gap}."] = None

    def finish(self) -> dict[str, list[Finding]]:
        """The findings, by kind of record."""
        return {kind: rules.finish() for kind, rules in self._rules.items()}

    def remarks(self) -> Counter[str]:
        return sum((rules.remarks() for rules in self._rules.values()), Counter())

    def notes(self) -> Iterator[str]:
        if self._rules:
            yield f"Home network: {self.home.describe()}."
        yield from self._gaps
        if self._unwatched:
            records = wording.count(self._unwatched, "record")
            yield f"Named behaviours were not sought in {records} without times or addresses."
