"""Scoring by the workers, a few batches ahead of the scan that asks for the scores."""

import io
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager
from dataclasses import replace

import polars as pl

from tocsin.features.streams import Memory
from tocsin.model.model import Model, Scored
from tocsin.pipeline.ahead import ahead
from tocsin.records.batch import Batch
from tocsin.service.cluster.parcels import pack, read_next
from tocsin.service.cluster.workers import Workers

# A smaller batch takes longer to send than to score.
LEAST_BYTES = 256 << 10
# Each holds a batch in the client's memory.
_MOST_AHEAD = 32
_POLL_S = 0.2


class _Answered(Model):
    """A model that is told its scores beforehand. What it is not told, it works out."""

    def __init__(self, model: Model) -> None:
        vars(self).update(vars(model))
        self.answer: tuple[Batch, Scored] | None = None

    def score(self, batch: Batch, memory: Memory | None = None) -> Scored:
        if self.answer and self.answer[0] is batch:
            return self.answer[1]
        return super().score(batch, memory)


class RemoteScoring(AbstractContextManager["RemoteScoring"]):
    """A scan is to use `models` and `lookahead`. A model with a memory stays on the client."""

    def __init__(self, workers: Workers, models: Mapping[str, Model]) -> None:
        self._workers = workers
        self.models = {name: _Answered(model) for name, model in models.items()}
        self._ahead = min(2 * workers.threads, _MOST_AHEAD)
        self._pool = ThreadPoolExecutor(self._ahead)

    def lookahead(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        for batch, asked in ahead(self._asking(batches)):
            while not asked.done():  # a wait without an end would ignore Ctrl-C
                wait([asked], _POLL_S)
            for name, scored in asked.result().items():
                self.models[name].answer = batch, scored
            yield batch

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _asking(
        self, batches: Iterable[Batch]
    ) -> Iterator[tuple[Batch, Future[dict[str, Scored]]]]:
        waiting: deque[tuple[Batch, Future[dict[str, Scored]]]] = deque()
        for batch in batches:
            waiting.append((batch, self._pool.submit(self._ask, batch)))
            if len(waiting) >= self._ahead:
                yield waiting.popleft()
        yield from waiting

    def _ask(self, batch: Batch) -> dict[str, Scored]:
        names = [
            name
            for name, model in self.models.items()
            if model.kind.name == batch.layout.kind and not model.knowledge
        ]
        if not names or batch.layout.is_for_rules or batch.table.estimated_size() < LEAST_BYTES:
            return {}
        pieces = self._workers.pieces("score", pack((batch, names)), batch.table["source"][0])
        answers = io.BytesIO(b"".join(piece for _, piece in pieces))
        return {name: _spread(scored) for name in names if (scored := read_next(answers))}


def _spread(scored: Scored) -> Scored:
    """The alerts' features go back to their rows. The others' are null."""
    alert = scored.verdicts["alert"]
    places = pl.when(alert).then(alert.cum_sum().cast(pl.Int64) - 1)
    return replace(scored, inputs=scored.inputs.select(pl.all().gather(places)))
