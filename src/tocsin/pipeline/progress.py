"""How a long job says where it is."""

from collections.abc import Callable, Iterable, Iterator

from tocsin.records.batch import Batch

# The stage's name, how much of it is done, and its total if that is known.
Progress = Callable[[str, int, int | None], None]


def silent(stage: str, done: int, total: int | None) -> None:
    """Reports nothing."""


def counted(batches: Iterable[Batch], stage: str, progress: Progress) -> Iterator[Batch]:
    done = 0
    progress(stage, done, None)
    for batch in batches:
        yield batch
        done += len(batch.table)
        progress(stage, done, None)
