"""A scan without a model: what is usual is learned from the input itself."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, ExitStack

from tocsin.features.kinds import KINDS
from tocsin.model.model import Model
from tocsin.pipeline.event_fitting import fit_history
from tocsin.pipeline.fitting import fit_model
from tocsin.pipeline.history import PARTS, History
from tocsin.pipeline.progress import Progress
from tocsin.pipeline.sample import Sample
from tocsin.pipeline.scoring import Scoring
from tocsin.pipeline.train_options import TrainOptions
from tocsin.records import limits, wording
from tocsin.records.batch import Batch
from tocsin.records.columns import column_key
from tocsin.records.errors import InputError
from tocsin.records.evidence import Finding


class Baselines(AbstractContextManager["Baselines"]):
    """One for each family of layouts.

    A model of counts knows every event that it has counted. So a log is cut into parts, and each
    is scored by a model of the others.

    Attributes:
        models: Once learned, each family's model, or its model for each part.
    """

    def __init__(self, seed: int) -> None:
        self.models: dict[str, list[Model]] = {}
        self.notes: list[str] = []
        self._options = TrainOptions(seed=seed)
        self._stores: dict[str, Sample | History] = {}
        self._closing = ExitStack()

    def add(self, batch: Batch) -> None:
        family = _family(batch)
        if family not in self._stores:
            self._stores[family] = self._new_store(batch)
        self._stores[family].add(batch)

    @property
    def kinds(self) -> list[str]:
        layouts = (layout for store in self._stores.values() for layout in store.layouts.values())
        return [layout.kind for layout in layouts]

    def learn(self, suspects: Sequence[Finding], progress: Progress) -> None:
        for family, store in self._stores.items():
            layout = next(iter(store.layouts))
            try:
                self.models[family], count = self._fit(store, suspects, progress)
            except InputError as error:
                self.notes.append(f"No model was used on the {layout}: {error}.")
                continue
            how = ", each quarter against the others" if isinstance(store, History) else ""
            self.notes.append(
                f"What is usual was learned from {wording.count(count, 'record')} "
                f"of the {layout} itself{how}."
            )

    def score(self, batches: Iterable[Batch], scoring: Scoring) -> None:
        """Scores the batches that were added, in the same order."""
        stores = self._stores.items()
        parts = {family: store.parts() for family, store in stores if isinstance(store, History)}
        scored: Counter[str] = Counter()
        for batch in batches:
            family = _family(batch)
            if family in parts and family in self.models:
                places = parts[family].place(batch.table, scored[family])
                scoring.score_in_parts(batch, family, self.models[family], places)
                scored[family] += len(batch.table)
            else:
                scoring.score(batch, [family] if family in self.models else [])

    def __exit__(self, *_: object) -> None:
        self._closing.close()

    def _new_store(self, batch: Batch) -> Sample | History:
        if KINDS[batch.layout.kind].learns_streams:
            return self._closing.enter_context(History())
        seed = self._options.seed
        return Sample(label=None, ignore=(), seed=seed, rows=limits.BASELINE_RECORDS)

    def _fit(
        self, store: Sample | History, suspects: Sequence[Finding], progress: Progress
    ) -> tuple[list[Model], int]:
        """The models, and the number of records that they learned from."""
        if isinstance(store, Sample):
            model, _ = fit_model(store, suspects, self._options, progress, portable=False)
            return [model], model.manifest.training.records + model.manifest.training.held_out
        store.set_aside(suspects)
        fitted = [fit_history(store, self._options, progress, without_part=n) for n in range(PARTS)]
        return [model for model, _ in fitted], store.counts.total() - store.suspects


def _family(batch: Batch) -> str:
    """Equal for batches whose fields mean the same, which so can share a baseline."""
    if not batch.layout.is_plain:
        return batch.layout.name
    columns = KINDS[batch.layout.kind].candidates(Batch(batch.layout, batch.table.clear())).columns
    return " ".join([batch.layout.kind, *sorted(map(column_key, columns))])
