"""The connection to a cluster: which workers there are, and running a job to its end on them."""

import itertools
import logging
import secrets
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from tocsin.service.cluster import ClusterError, tasks

CONNECT_S = 5
# How long to wait for a worker: at the start, and once all have gone, since they are restarted.
FIRST_WORKER_S, NEXT_WORKER_S = 5, 120
# A job that outlives so many workers is probably what kills them.
MOST_LOSSES = 4
PIECE_BYTES = 4 << 20
_POLL_S = 0.25
_DASK_LOG = logging.getLogger("distributed.client")
_INSTALL = "Install the same Tocsin on every machine"


class _LostError(Exception):
    """The worker has gone, or has been restarted and knows nothing of this scan."""


class Workers(AbstractContextManager["Workers"]):
    """May be used from many threads.

    Args:
        enrolment: The arguments of `work.enrol`, which each worker is given before its first job.

    Attributes:
        threads: How many tasks the cluster could run at once when the scan began.
    """

    def __init__(self, address: str, enrolment: bytes) -> None:
        self._address, self._enrolment = address, enrolment
        self._scan, self._numbers = secrets.token_hex(8), itertools.count()
        self._client = _connect(address)
        _DASK_LOG.addFilter(self._is_news)
        self._lock, self._ended = threading.Lock(), threading.Event()
        self._alive: dict[str, int] = {}
        self._enrolled: set[str] = set()
        self._jobs: Counter[str] = Counter()
        self._running: dict[Any, str] = {}
        try:
            self._begin()
        except BaseException:
            self.__exit__()
            raise
        self.threads = sum(self._alive.values())

    def pieces(self, work: str, parcel: bytes, about: str) -> Iterator[tuple[int, bytes]]:
        """A job's items, each once and in order, whatever becomes of the workers."""
        job, had = next(self._numbers), 0
        for _ in range(MOST_LOSSES):
            worker, arguments, state = self._take_worker(), parcel, tasks.MORE
            try:
                self._enrol(worker)
                while state == tasks.MORE:
                    state, count, piece = self._run(worker, job, work, arguments, had)
                    had, arguments = had + count, b""
                    yield count, piece
                return
            except _LostError:
                self._enrolled.discard(worker)
            finally:
                with self._lock:
                    self._jobs[worker] -= 1
        raise ClusterError(
            f"{MOST_LOSSES} workers in turn died while working on {about}. "
            "See their logs, and their --memory-limit"
        )

    def __exit__(self, *_: object) -> None:
        self._stop()
        if self._client.status == "running":
            # Best effort: a worker also forgets an idle scan by itself.
            with suppress(Exception):
                known = list(self._enrolled.intersection(self._alive))
                self._client.run(tasks.forget, self._scan, workers=known, on_error="ignore")
        self._client.close()
        _DASK_LOG.removeFilter(self._is_news)

    def _is_news(self, _: logging.LogRecord) -> bool:
        """Dask's tracebacks about a lost scheduler would bury the scan's own message."""
        return bool(self._client.status == "running")

    def _begin(self) -> None:
        try:
            found = self._client.run_on_scheduler(version, "tocsin")
        except PackageNotFoundError:
            found = None
        _check_tocsin(f"the scheduler {self._address}", found)
        self._alive = self._client.nthreads()
        threading.Thread(target=self._follow, daemon=True).start()
        self._await_worker(FIRST_WORKER_S)

        def enrol(worker: str) -> None:
            with suppress(_LostError):
                self._enrol(worker)

        pool = ThreadPoolExecutor(32)
        try:
            list(pool.map(enrol, list(self._alive)))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _enrol(self, worker: str) -> None:
        if worker in self._enrolled:
            return
        try:
            # A function of the standard library, which a worker without Tocsin can run as well.
            found = self._client.run(version, "tocsin", workers=[worker])[worker]
        except PackageNotFoundError:
            found = None
        except OSError as error:
            time.sleep(2 * _POLL_S)  # until it is seen to be gone
            raise _LostError from error
        _check_tocsin(f"the worker {worker}", found)
        self._run(worker, 0, tasks.ENROL, self._enrolment, 0)
        self._enrolled.add(worker)

    def _run(self, worker: str, job: int, work: str, parcel: bytes, had: int) -> tasks.Piece:
        from distributed import KilledWorker

        self._check_open()
        future = self._client.submit(
            tasks.step,
            *(self._scan, job, work, parcel, had, PIECE_BYTES),
            key=f"tocsin_{work}-{secrets.token_hex(8)}",
            workers=[worker],
            # Scores are waited for, whereas files are read ahead.
            priority=int(work == "score"),
        )
        with self._lock:
            self._running[future] = worker
        try:
            self._check_open()
            state, count, piece = future.result()
        except (CancelledError, KilledWorker, OSError) as error:
            raise _LostError from error
        finally:
            with self._lock:
                del self._running[future]
            future.release()
        if state == tasks.STRANGER:
            raise _LostError
        if state == tasks.FAILED:
            raise ClusterError(f"the worker {worker} failed: {piece.decode()}")
        return state, count, piece

    def _take_worker(self) -> str:
        alive = self._await_worker(NEXT_WORKER_S)
        with self._lock:
            worker = min(alive, key=lambda each: (self._jobs[each] + 1) / alive[each])
            self._jobs[worker] += 1
        return worker

    def _await_worker(self, seconds: float) -> dict[str, int]:
        until = time.monotonic() + seconds
        while True:
            self._check_open()
            if alive := self._alive:
                return alive
            if time.monotonic() > until:
                raise ClusterError(
                    f"the cluster at {self._address} has had no worker for {seconds:g} seconds. "
                    f"Start some with `dask worker {self._address}`"
                )
            time.sleep(_POLL_S)

    def _check_open(self) -> None:
        if self._ended.is_set() or self._client.status != "running":
            raise ClusterError(f"the scheduler at {self._address} has gone; scan again")

    def _follow(self) -> None:
        """A task waits for its own worker for ever, so those of the dead are called off."""
        while not self._ended.wait(_POLL_S):
            try:
                self._alive = self._client.nthreads()
            except Exception:  # Dask has many ways to say that its scheduler is busy, or gone
                if self._client.status != "running":
                    self._stop()
            else:
                self._cancel(spared=self._alive)

    def _stop(self) -> None:
        self._ended.set()
        self._cancel(spared={})

    def _cancel(self, spared: dict[str, int]) -> None:
        with self._lock:
            doomed = [future for future, worker in self._running.items() if worker not in spared]
        if doomed:
            with suppress(Exception):  # a client that is closing cancels them all
                self._client.cancel(doomed)


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise ClusterError("--cluster needs Dask: pip install distributed") from error
    scheme, _, place = address.rpartition("://")
    host, _, port = place.rpartition(":")
    # Given no address, Dask would start a cluster of its own.
    if scheme not in ("", "tcp", "tls") or not host or not port.isdecimal():
        raise ClusterError(f"{address!r} is not a scheduler's address, such as tcp://10.0.0.5:8786")
    try:
        return Client(address, timeout=CONNECT_S, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, TypeError, ValueError, RuntimeError) as error:
        raise ClusterError(
            f"no Dask scheduler answers at {address} ({error.__cause__ or error}). "
            "Check the address and the TLS settings, and that `dask scheduler` is running"
        ) from error


def _check_tocsin(who: str, found: str | None) -> None:
    if found is None:
        raise ClusterError(f"{who} has no Tocsin. {_INSTALL}")
    if found != (own := version("tocsin")):
        raise ClusterError(f"{who} has Tocsin {found}, and this machine has {own}. {_INSTALL}")
