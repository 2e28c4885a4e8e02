"""Waiting for room on the disk, or for the store."""

import errno
from collections.abc import Callable
from threading import Event
from typing import TypeVar

from tocsin.records.errors import TocsinError
from tocsin.store.database import StoreBusyError, StoreFullError

_Done = TypeVar("_Done")

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_RETRY_S = 1.0


class Patience:
    def __init__(self, say: Callable[[str], None], stop: Event) -> None:
        self._say, self._stop = say, stop

    def __call__(self, work: Callable[..., _Done], *given: object, **named: object) -> _Done:
        """Tries until it works. Nothing is read meanwhile, so nothing is lost."""
        has_waited = False
        while True:
            try:
                done = work(*given, **named)
            except (OSError, StoreFullError, StoreBusyError) as error:
                if isinstance(error, OSError) and error.errno not in NO_ROOM:
                    raise
                why = (
                    f"The disk is full ({error.strerror})" if isinstance(error, OSError) else error
                )
                if not has_waited:
                    self._say(f"{why}. Waiting; no case will be lost while the logs are kept.")
                has_waited = True
                if self._stop.wait(_RETRY_S):
                    raise TocsinError(f"stopped while waiting: {why}") from error
            else:
                if has_waited:
                    self._say("Writing works again; going on.")
                return done
