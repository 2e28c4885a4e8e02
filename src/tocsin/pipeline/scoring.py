"""Models applied to a stream: their alerts, their score rows, and what they could not score."""

from collections.abc import Callable, Mapping, Sequence

import polars as pl

from tocsin.alerts.ledger import Ledger
from tocsin.features.kind import Kind
from tocsin.features.kinds import KINDS
from tocsin.model.model import Model, UnfitError
from tocsin.records import wording
from tocsin.records.batch import PROVENANCE, Batch

ScoreSink = Callable[[pl.DataFrame], None]

_VERDICTS = {"score": pl.Float32, "label": pl.String, "alert": pl.Boolean, "unknown": pl.Boolean}


class Scoring:
    """One stream's scoring.

    Attributes:
        unscored: For each source that no model could score, why not.
    """

    def __init__(
        self, models: Mapping[str, Model], sink: ScoreSink | None, *, names_model: bool = False
    ) -> None:
        self.ledgers = {name: Ledger(model) for name, model in models.items()}
        self.unscored: dict[str, str] = {}
        self.notes: dict[str, None] = {}
        self._sink = sink
        self._names_model = names_model
        if sink:  # a stream without records still gets its header
            kind = next((model.kind for model in models.values()), KINDS["flows"])
            self._emit(kind, pl.DataFrame(schema=PROVENANCE), pl.DataFrame(schema=_VERDICTS), "")

    def score(self, batch: Batch, names: Sequence[str]) -> None:
        """Score a batch with each of the named models that fits it."""
        kind, refusals = KINDS[batch.layout.kind], []
        for name in names:
            ledger = self.ledgers[name]
            try:
                scored = ledger.model.score(batch)
            except UnfitError as error:
                refusals.append(str(error))
                continue
            ledger.add(batch.table, scored)
            if scored.masked:
                self.notes[_masking_note(batch, scored.masked)] = None
            self._emit(kind, batch.table, scored.verdicts, name)
        if len(refusals) == len(names):
            if refusals:
                self.unscored |= dict.fromkeys(batch.table["source"].unique(), refusals[0])
            blank = pl.DataFrame(schema=_VERDICTS).clear(len(batch.table))
            self._emit(kind, batch.table, blank.with_columns(alert=False), "")

    def _emit(self, kind: Kind, table: pl.DataFrame, verdicts: pl.DataFrame, model: str) -> None:
        if self._sink is None:
            return
        identity = [
            pl.col(name) if name in table.columns else pl.lit(None, dtype).alias(name)
            for name, dtype in kind.identity.items()
        ]
        rows = table.select(*PROVENANCE, *verdicts.select(list(_VERDICTS)), *identity)
        self._sink(rows.with_columns(model=pl.lit(model)) if self._names_model else rows)


def _masking_note(batch: Batch, masked: Sequence[str]) -> str:
    return (
        f"Records of the layout {batch.layout.name!r} were scored on the fields shared with the "
        f"model, without {wording.listing(masked)}."
    )
