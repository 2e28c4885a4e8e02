"""Every signature but Sigma's, watching one stream of all kinds."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from os import PathLike
from typing import TYPE_CHECKING

from tocsin.records import files, sightings
from tocsin.records.batch import Batch
from tocsin.records.evidence import Finding, Severity
from tocsin.rules.home import HomeNet
from tocsin.rules.signatures.sensor_alerts import SensorAlerts

if TYPE_CHECKING:
    from tocsin.rules.logs.sigma.rule import RuleSet
    from tocsin.rules.signatures.lists.watch import Lists
    from tocsin.rules.signatures.yara.scanning import YaraRules


class SignatureWatch:
    """`sigma` is read here with the rest, and run with the other rules for logs."""

    NOT_STATE = ("_home", "sigma", "_given", "_notes", "file_fields", "reads_records", "sightings")

    def __init__(self, paths: Sequence[str | PathLike[str]], home: HomeNet) -> None:
        self._home = home
        self._alerts = SensorAlerts()
        self.sigma: RuleSet | None = None
        self._lists: Lists | None = None
        self._yara: YaraRules | None = None
        self._given: list[YaraRules | Lists] = []
        self._notes: list[str] = []
        if paths:
            self._load(paths)
        wants = [part.file_fields for part in self._given if part.file_fields is not None]
        self.file_fields = frozenset[str]().union(*wants) if wants else None
        self.reads_records = bool(self.sigma or self._lists or not self._yara)
        self.sightings = frozenset({sightings.ALERTS, *([sightings.NAMES] if self._lists else [])})

    def observe(self, batch: Batch) -> None:
        if batch.layout.name == files.DRAWN.name:  # its file is searched whole, in another batch
            return
        self._alerts.observe(batch)
        for part in self._given:
            part.observe(batch)

    def beside(self, named: Mapping[str, Sequence[Finding]]) -> dict[str, list[Finding]]:
        """The `named` findings and the signatures', by kind of record."""
        found = {kind: list(own) for kind, own in named.items()}
        # Whoever has a case already gets its hits in it, and is not one of a crowd.
        known = {f.actor for own in named.values() for f in own if f.severity > Severity.LOW}
        is_home = cache(self._home.contains)
        parts = [{"flows": self._alerts.finish(is_home, known.__contains__)}]
        if self._yara:
            parts.append(self._yara.finish())
        if self._lists:
            parts.append(self._lists.finish(lambda actor: actor in known or is_home(actor)))
        for part in parts:
            for kind, own in part.items():
                if own:
                    found.setdefault(kind, []).extend(own)
        return found

    def failures(self) -> dict[str, str]:
        return self._yara.failures if self._yara else {}

    def remarks(self) -> Counter[str]:
        return sum((part.remarks() for part in self._given), self._alerts.remarks())

    def notes(self) -> Iterator[str]:
        for part in self._given:
            yield from part.notes()
        yield from self._notes

    def _load(self, paths: Sequence[str | PathLike[str]]) -> None:
        # A scan waits for no import that its rules do not need.
        from tocsin.rules.signatures.loading import Signatures

        given = Signatures(paths)
        self.sigma, self._notes = given.sigma, list(given.notes())
        if given.yara:
            from tocsin.rules.signatures.yara.scanning import YaraRules

            self._yara = YaraRules(given.yara)
            self._given.append(self._yara)
        if given.lists:
            from tocsin.rules.signatures.lists.watch import Lists

            self._lists = Lists(given.lists)
            self._given.append(self._lists)
