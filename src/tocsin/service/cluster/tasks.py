"""The one function that Dask runs. It takes and gives only numbers, text and bytes.

A job is a generator that always gives the same items. It stays on one worker, where each task
takes its next few. Any other worker can take over by running it again and dropping what the client
already has, so no state needs saving, and a task that is repeated or lost changes nothing.
"""

import time
import traceback
from collections.abc import Generator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from tocsin.records.errors import TocsinError

MORE, DONE, FAILED, STRANGER = "more", "done", "failed", "stranger"
# How a job stands, a number of items, and their parcels.
Piece = tuple[str, int, bytes]
# The job that introduces a scan to a worker.
ENROL = "enrol"

# A task ends after so long, so that others get their turn.
_PIECE_S = 1.0
# A client that was killed never says that it has gone.
_ABANDONED_S = 6 * 3600


@dataclass
class _Scan:
    models: Any = None
    # Each unfinished job, with how many items it has given.
    jobs: dict[int, tuple[int, Generator[object]]] = field(default_factory=dict)
    last_used: float = field(default_factory=time.monotonic)


_scans: dict[str, _Scan] = {}


def step(scan: str, job: int, work: str, parcel: bytes, had: int, enough_bytes: int) -> Piece:
    """Some of the items after the first `had`.

    `parcel` holds the job's arguments. It may be empty if the job is under way on this worker.
    """
    try:
        return _step(scan, job, work, parcel, had, enough_bytes)
    except Exception as error:  # an exception would be pickled, with any records that it holds
        why = str(error) if isinstance(error, TocsinError) else traceback.format_exc()
        return FAILED, 0, why.encode(errors="replace")


def _step(scan: str, job: int, work: str, parcel: bytes, had: int, enough_bytes: int) -> Piece:
    # The scheduler imports this module too, and has no use for the rest.
    from tocsin.service.cluster.parcels import pack, unpack
    from tocsin.service.cluster.work import WORK, enrol

    if work == ENROL:
        for other, known in list(_scans.items()):
            if known.last_used < time.monotonic() - _ABANDONED_S:
                forget(other)
        _scans.setdefault(scan, _Scan(enrol(*unpack(parcel))))
        return DONE, 0, b""
    if (own := _scans.get(scan)) is None:
        return STRANGER, 0, b""
    own.last_used = time.monotonic()
    given, items = own.jobs.pop(job, (0, None))
    if items is None or given != had:
        if not parcel:
            return STRANGER, 0, b""
        items = WORK[work](own.models, *unpack(parcel))
        for _ in islice(items, had):
            pass
    parcels, size, until = [], 0, time.monotonic() + _PIECE_S
    for item in items:
        parcels.append(pack(item))
        size += len(parcels[-1])
        if size >= enough_bytes or time.monotonic() >= until:
            own.jobs[job] = had + len(parcels), items
            return MORE, len(parcels), b"".join(parcels)
    return DONE, len(parcels), b"".join(parcels)


def forget(scan: str) -> None:
    _scans.pop(scan, None)
