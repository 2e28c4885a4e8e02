"""Reading by the workers. The batches come in the order in which a local scan would read them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from tocsin.readers.dispatch import PileReader, Readers
from tocsin.readers.recognition import Reader
from tocsin.readers.sources import Source
from tocsin.records.batch import Batch
from tocsin.records.reading import ReadOptions
from tocsin.service.cluster.streams import Job, Streams
from tocsin.service.cluster.work import FAULT_KINDS, Ended

# Mail and files go to a worker in lots of this size.
LOT_FILES, LOT_BYTES = 2048, 64 << 20
_FIRST_TIMES_AT_ONCE = 16


class Remote(Readers):
    def __init__(self, streams: Streams) -> None:
        self._streams = streams

    def captures(self, sources: Sequence[Source], options: ReadOptions) -> Iterator[Batch]:
        from tocsin.readers.capture.ordering import unlikeness

        if not any(any(unlikeness(sources[0].name, source.name)) for source in sources):
            return self._batches([Job("captures", sources, (options, None))])
        from tocsin.service.cluster.series import find_series

        spans = self._all(Job("capture-edges", [source]) for source in sources)
        return self._batches(
            [
                Job("captures", [f.source for f in series], (options, [f.start for f in series]))
                for series in find_series(sources, spans)
            ]
        )

    def first_times(self, sources: Sequence[Source], options: ReadOptions) -> list[datetime | None]:
        size = _FIRST_TIMES_AT_ONCE
        lots = (sources[start : start + size] for start in range(0, len(sources), size))
        return self._all(Job("first-times", lot, (options,)) for lot in lots)

    def openers(
        self, sources: Sequence[Source], options: ReadOptions
    ) -> Iterator[Callable[[], Reader]]:
        streams = self._streams.each(Job("table", [source], (options,)) for source in sources)
        return (partial(_reader, *pair) for pair in zip(sources, streams, strict=True))

    def pile(
        self, read: PileReader, sources: Sequence[Source], options: ReadOptions
    ) -> Iterator[Batch]:
        return self._batches([Job("pile", lot, (options, read.__name__)) for lot in _lots(sources)])

    def _all(self, jobs: Iterable[Job]) -> list[Any]:
        return list(chain.from_iterable(self._streams.each(jobs)))

    def _batches(self, jobs: Sequence[Job]) -> Iterator[Batch]:
        """Of jobs that end with their sources' reports."""
        for job, items in zip(jobs, self._streams.each(jobs), strict=True):
            for item in items:
                if isinstance(item, Batch):
                    yield item
                    continue
                for source, report in zip(job.sources, item, strict=True):
                    vars(source.report).update(vars(report))


def _reader(source: Source, items: Iterator[Any]) -> Reader:
    """Stands for a worker's reader: it counts, and raises, what that one did."""

    def end(ended: Ended) -> None:
        source.report.skipped.update(ended.report.skipped)
        source.report.remarks.update(ended.report.remarks)
        source.report.damage = ended.report.damage
        if ended.fault:
            raise FAULT_KINDS[ended.fault[0]](ended.fault[1])

    def batches() -> Iterator[Batch]:
        for item in items:
            if isinstance(item, Ended):
                end(item)
            else:
                yield item

    if isinstance(first := next(items), Ended):
        end(first)
    # From here on it only matters whether there are any times.
    times = pl.Series([0] * first.has_times)
    return Reader(first.name, batches, lambda: times, first.is_guess)


def _lots(sources: Sequence[Source]) -> Iterator[list[Source]]:
    lot: list[Source] = []
    size = 0
    for source in sources:
        lot.append(source)
        with suppress(OSError):  # its reader will say what is wrong
            size += Path(source.path).stat().st_size
        if len(lot) == LOT_FILES or size >= LOT_BYTES:
            yield lot
            lot, size = [], 0
    if lot:
        yield lot
