"""The context of every kind of record, for one stream."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace

from tocsin.features.kind import Context
from tocsin.features.kinds import KINDS
from tocsin.records.batch import Batch
from tocsin.records.columns import CLASH_PREFIX


class Contexts:
    NOT_STATE = ("_except_kinds",)

    def __init__(
        self, *, except_kinds: Collection[str] = (), given: Mapping[str, Context] | None = None
    ) -> None:
        self._except_kinds = frozenset(except_kinds)
        self._contexts: dict[str, Context] = dict(given or {})

    def annotate(self, batch: Batch) -> Batch:
        """The next records, each with what its hosts did before it."""
        kind = KINDS.get(batch.layout.kind)
        if kind is None or kind.name in self._except_kinds or not kind.names_hosts(batch.table):
            return batch
        if kind.name not in self._contexts:
            self._contexts[kind.name] = kind.new_context()
        batch = _making_way(batch, kind.context_features)
        return Batch(batch.layout, self._contexts[kind.name].annotate(batch.table))

    def remarks(self) -> Counter[str]:
        return sum((context.remarks() for context in self._contexts.values()), Counter())


def _making_way(batch: Batch, names: frozenset[str]) -> Batch:
    """Rename the input's own columns that have these names."""
    renamed = {name: CLASH_PREFIX + name for name in names if name in batch.table}
    if not renamed:
        return batch
    passengers = frozenset(renamed.get(name, name) for name in batch.layout.passengers)
    return Batch(replace(batch.layout, passengers=passengers), batch.table.rename(renamed))
