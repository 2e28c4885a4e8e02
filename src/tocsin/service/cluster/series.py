"""Captures, divided into the series that a local scan meters as one: a sensor's rotated files."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from tocsin.readers.capture.container import Container, DamageError, Place
from tocsin.readers.capture.ordering import CaptureFile, FileQueue, edge_time, start_time
from tocsin.readers.capture.reader import CaptureReader, last_times
from tocsin.readers.sources import Source
from tocsin.records.batch import Batch
from tocsin.records.errors import InputError


def edges(source: Source) -> tuple[int, int]:
    """When a file starts and ends. The end is known only by walking over all its packets."""
    start = start_time(source) or 0
    times = [start]
    with suppress(DamageError, InputError), source.open() as stream:
        for run in Container(stream, Place(start)):
            times = last_times(run, times)
    return start, edge_time(times)


def find_series(
    sources: Sequence[Source], spans: Sequence[tuple[int, int]]
) -> Iterator[list[CaptureFile]]:
    queue = FileQueue(sources, [start for start, _ in spans])
    while file := queue.take_earliest():
        series = [file]
        while sequel := queue.take_sequel(series[-1], spans[series[-1].number][1]):
            series.append(sequel)
        yield series


class _AsGiven(FileQueue):
    def __init__(self, sources: Sequence[Source], starts: Sequence[int]) -> None:
        self._files = list(map(CaptureFile, starts, range(len(sources)), sources))

    def take_sequel(self, previous: CaptureFile, end: int) -> CaptureFile | None:
        return self.take_earliest()


def read_series(
    sources: Sequence[Source], starts: Sequence[int] | None, *, payload: bool
) -> Iterator[Batch]:
    """With `starts`, they are one series in order. Without, they are any captures."""
    queue = _AsGiven(sources, starts) if starts else None
    return CaptureReader(sources, payload=payload).batches(queue)
