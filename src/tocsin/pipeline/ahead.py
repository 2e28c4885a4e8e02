"""Two stages of a stream at once. polars, ONNX Runtime and the kernels all release the GIL."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from queue import Empty, SimpleQueue
from threading import Thread
from typing import TypeVar

_Item = TypeVar("_Item")
_GRACE_S = 1
_POLL_S = 0.2


def ahead(items: Iterable[_Item]) -> Iterator[_Item]:
    """The same items, each made in another thread while the one before it is being used."""
    wanted: SimpleQueue[bool] = SimpleQueue()
    made: SimpleQueue[list[_Item] | BaseException] = SimpleQueue()

    def make(source: Iterator[_Item]) -> None:
        try:
            while wanted.get():
                made.put(list(islice(source, 1)))
        except BaseException as error:
            made.put(error)

    # A daemon, because it may be waiting on a silent pipe when the user interrupts.
    maker = Thread(target=make, args=(iter(items),), daemon=True)
    maker.start()
    try:
        wanted.put(True)
        while item := wait(made):
            if isinstance(item, BaseException):
                raise item
            wanted.put(True)
            yield item.pop()
    finally:
        wanted.put(False)
        maker.join(_GRACE_S)


def wait(queue: SimpleQueue[_Item]) -> _Item:
    # polars has interrupted waits restarted, so one without a timeout would ignore Ctrl-C.
    while True:
        with suppress(Empty):
            return queue.get(timeout=_POLL_S)
