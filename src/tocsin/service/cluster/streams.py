"""Jobs that run at once, and whose items are used in order. Those that wait, wait on disk."""

import tempfile
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from pathlib import Path
from queue import SimpleQueue
from typing import Any, NamedTuple

from tocsin.pipeline.ahead import wait
from tocsin.readers.sources import Source
from tocsin.service.cluster import ClusterError
from tocsin.service.cluster.parcels import pack, read_next
from tocsin.service.cluster.stamps import abroad, stamps
from tocsin.service.cluster.workers import Workers

# For each of the cluster's threads, so many jobs may be under way or waiting to be used.
_JOBS_AHEAD = 4

# Files of so many items; then None, or what went wrong.
_Arrivals = SimpleQueue[tuple[int, Path] | BaseException | None]


class Job(NamedTuple):
    """A name in `work.WORK`, its files, and its further arguments."""

    work: str
    sources: Sequence[Source]
    arguments: tuple[object, ...] = ()


class Streams(AbstractContextManager["Streams"]):
    def __init__(self, workers: Workers) -> None:
        self._workers = workers
        self._pool = ThreadPoolExecutor(workers.threads)
        self._folder = tempfile.TemporaryDirectory(prefix="tocsin-", ignore_cleanup_errors=True)

    def each(self, jobs: Iterable[Job]) -> Iterator[Iterator[Any]]:
        """Each job's items. They may be used late, or never, without holding up the others."""
        started: deque[_Arrivals] = deque()
        for job in jobs:
            started.append(SimpleQueue())
            self._pool.submit(self._fetch, job, list(map(abroad, job.sources)), started[-1])
            if len(started) >= _JOBS_AHEAD * self._workers.threads:
                yield _items(started.popleft())
        yield from map(_items, started)

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
        self._folder.cleanup()

    def _fetch(self, job: Job, sources: list[Source], arrivals: _Arrivals) -> None:
        try:
            wanted = (source.path for source in sources if not source.report.passed_over)
            parcel = pack((stamps(wanted), sources, *job.arguments))
            for count, piece in self._workers.pieces(job.work, parcel, sources[0].name):
                if count:
                    arrivals.put((count, self._set_aside(piece)))
            arrivals.put(None)
        except BaseException as error:
            arrivals.put(error)

    def _set_aside(self, piece: bytes) -> Path:
        try:
            with tempfile.NamedTemporaryFile(dir=self._folder.name, delete=False) as file:
                file.write(piece)
        except OSError as error:
            raise ClusterError(
                f"the workers' records cannot wait in {self._folder.name} ({error.strerror}). "
                "Set TMPDIR to a folder with more room"
            ) from error
        return Path(file.name)


def _items(arrivals: _Arrivals) -> Iterator[Any]:
    while (arrived := wait(arrivals)) is not None:
        if isinstance(arrived, BaseException):
            raise arrived
        (count, path), offset = arrived, 0
        for _ in range(count):
            # Opened anew each time, since thousands of streams may be left half used.
            with path.open("rb") as file:
                file.seek(offset)
                item, offset = read_next(file), file.tell()
            yield item
        path.unlink()
