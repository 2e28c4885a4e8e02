"""The events of all inputs as one stream in order of time."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field

import polars as pl

from tocsin.readers import sorting
from tocsin.readers.logs.formats import FORMATS
from tocsin.readers.logs.structured import Format, RawBatch
from tocsin.readers.sorting import KEY, Sorter
from tocsin.records import events, limits
from tocsin.records.batch import Batch, Layout

_DAY = 86_400_000_000
_EARLIEST = -(2**62)


@dataclass
class _Track:
    """Events of one layout and schema, which can share a batch."""

    layout: Layout
    schema: pl.Schema
    sorter: Sorter
    format: Format | None
    _sorted: Iterator[pl.DataFrame] = field(init=False)
    rows: pl.DataFrame | None = None

    def start(self) -> None:
        tables: Iterator[pl.DataFrame] = filter(len, self.sorter)
        self._sorted = filter(len, self.format.complete(tables)) if self.format else tables
        self.rows = next(self._sorted, None)

    def day(self) -> int:
        assert self.rows is not None
        return int(self.rows[KEY][0]) // _DAY

    def take(self, last_day: int | None) -> Iterator[Batch]:
        while (rows := self.rows) is not None:
            count = rows.height
            if last_day is not None:
                count = rows[KEY].search_sorted((last_day + 1) * _DAY, "left")
            for part in rows[:count].drop(KEY).iter_slices(limits.BATCH_RECORDS):
                yield Batch(self.layout, part)
            if count < rows.height:
                self.rows = rows[count:]
                return
            self.rows = next(self._sorted, None)


def in_time_order(
    batches: Iterable[Batch], *, is_one_input: bool, formats: dict[str, Format] | None = None
) -> Iterator[Batch]:
    """Flows, events without times and a single log that is written in order pass straight through.

    A batch has one layout, so logs of different layouts take turns, a day at a time.
    A stream that comes in several calls keeps what its `formats` have learned between them.
    """
    tracks: list[_Track] = []
    with ExitStack() as files:
        source, latest = None, _EARLIEST
        for batch in batches:
            layout, table = batch.layout, batch.table
            is_raw = isinstance(batch, RawBatch)
            is_unordered = is_raw or layout.is_plain
            is_timed = layout.kind == events.KIND and "time" in table
            if not is_timed or (is_one_input and not is_unordered):
                yield batch
                continue
            if table["source"][0] != source:
                source, latest = table["source"][0], _EARLIEST
            keys = keys_of(table["time"], latest, keeps_order=not is_unordered)
            latest = keys[-1]
            track = next(
                (t for t in tracks if (t.layout, t.schema) == (layout, table.schema)), None
            )
            if track is None:
                form = FORMATS[layout.name]() if is_raw else None
                if form and formats is not None:
                    form = formats.setdefault(layout.name, form)
                tracks.append(
                    track := _Track(layout, table.schema, files.enter_context(Sorter()), form)
                )
            table = table.with_columns(keys.alias(KEY))
            track.sorter.add(track.format.preview(table) if track.format else table)
            if sum(track.sorter.held_bytes for track in tracks) > sorting.HELD_BYTES:
                max((track.sorter for track in tracks), key=lambda s: s.held_bytes).spill()
        yield from _by_days(tracks)


def keys_of(times: pl.Series, latest: int, *, keeps_order: bool) -> pl.Series:
    """An event without a time follows the one before it."""
    keys = times.dt.epoch("us").fill_null(strategy="forward").fill_null(latest)
    return keys.cum_max().clip(lower_bound=latest) if keeps_order else keys


def _by_days(tracks: list[_Track]) -> Iterator[Batch]:
    tracks.sort(key=lambda track: track.layout.name)
    for track in tracks:
        track.start()
    while turns := sorted((t.day(), n) for n, t in enumerate(tracks) if t.rows is not None):
        place, last_day = turns[0][1], None
        if len(turns) > 1:
            day, next_place = turns[1]
            last_day = day if place < next_place else day - 1
        yield from tracks[place].take(last_day)
