"""All the rules for logs: one stream of events in, findings out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from os import PathLike

from tocsin.records.batch import Batch
from tocsin.records.evidence import Finding


class LogRules:
    def __init__(self, paths: Sequence[str | PathLike[str]] = ()) -> None:
        self._paths = paths

    def observe(self, batch: Batch) -> None:
        pass

    def finish(self) -> list[Finding]:
        return []

    def remarks(self) -> Counter[str]:
        return Counter()

    def notes(self) -> Iterator[str]:
        yield from ()
