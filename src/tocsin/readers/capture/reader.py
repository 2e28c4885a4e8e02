"""Drives the meter over a run's capture files, and accounts for every packet."""

from collections.abc import Generator, Iterator, Sequence

import numpy as np
import polars as pl

from tocsin.compiled import Array, Bytes
from tocsin.readers.capture import (
    columns,
    container,
    fragments,
    frames,
    headers,
    meter,
    openings,
    packets,
)
from tocsin.readers.capture.ordering import EDGE_PACKETS, CaptureFile, FileQueue, edge_time
from tocsin.readers.capture.state import new_state
from tocsin.readers.sources import Source
from tocsin.records import flows, limits
from tocsin.records.batch import Batch, Layout
from tocsin.records.errors import InputError

LAYOUT = Layout("capture", conventions={**flows.IP_BYTES, "service": "from the first payloads"})

BATCH_FLOWS = limits.BATCH_RECORDS // 4

EVICTED = "flows evicted from a full table"
CUT_PAYLOADS = "packets whose payload is kept with zeros for what was not captured"
UNTIMED = "packets without a usable time, given that of a neighbour"


class CaptureReader:
    def __init__(self, sources: Sequence[Source], *, payload: bool) -> None:
        self._sources = sources
        self._names = pl.Series("source", [source.name for source in sources], pl.String)
        self._state = new_state(limits.OPEN_FLOWS, BATCH_FLOWS, payload=payload)
        self._counters = self._state.counters[0]
        self._fragments = fragments.new_fragments()
        self._packets = np.zeros(container.FRAMES_AT_ONCE + fragments.WAITING_ROOM, headers.PACKET)
        self._skipped = np.zeros(len(packets.SKIP_REASONS), np.int64)

    def batches(self) -> Iterator[Batch]:
        queue = FileQueue(self._sources)
        file = queue.take_earliest()
        while file:
            end = yield from self._read(file)
            sequel = queue.take_sequel(file, end)
            if not sequel:
                yield from self._end_all_flows(file)
            self._note(file.source)
            file = sequel or queue.take_earliest()
        if self._counters["ended_flows"]:
            yield self._batch()

    def _read(self, file: CaptureFile) -> Generator[Batch, None, int]:
        """Returns the time at which the file ends."""
        report = file.source.report
        report.layout = LAYOUT.name
        try:
            stream = file.source.open()
        except InputError as error:
            report.error = str(error)
            return file.start
        capture, last_times = container.Container(stream, file.start), [file.start]
        with stream:
            try:
                for run in capture:
                    yield from self._meter(capture.data, run, file)
                    report.packets += len(run)
                    last_times = run["time"][: -EDGE_PACKETS - 1 : -1].tolist() + last_times[:2]
            except container.DamageError as damage:
                report.damage = report.damage or str(damage)
        if capture.untimed_packets:
            report.remarks[UNTIMED] += capture.untimed_packets
        return edge_time(last_times)

    def _meter(self, data: Bytes, run: Array, file: CaptureFile) -> Iterator[Batch]:
        before = file.source.report.packets
        count = packets.read_packets(
            data, run, file.number, before, self._fragments, self._packets, self._skipped
        )
        done = 0
        while (done := meter.meter_packets(data, self._packets[:count], done, self._state)) < count:
            yield self._batch()

    def _end_all_flows(self, file: CaptureFile) -> Iterator[Batch]:
        """In the order of their last packets."""
        yield from self._meter(np.zeros(0, np.uint8), np.zeros(0, frames.FRAME), file)
        table = self._state.flows[: self._counters["used_slots"]]
        slots = np.flatnonzero(table["idle_seconds"])
        slots = slots[np.argsort(table["last_time"][slots], kind="stable")]
        while len(slots):
            room = len(self._state.ended) - self._counters["ended_flows"]
            meter.end_flows(slots[:room], self._state)
            slots = slots[room:]
            if len(slots):
                yield self._batch()
        # What follows is unrelated: it starts with an empty table and a clock of its own.
        for counter in ("used_slots", "free_slot", "packets", "clock", "seconds_to_sweep"):
            self._counters[counter] = 0
        self._fragments = fragments.new_fragments()

    def _note(self, source: Source) -> None:
        """Moves the counts of what was lost to the report of the file just read."""
        report = source.report
        counts = dict(zip(packets.SKIP_REASONS, self._skipped.tolist(), strict=True))
        report.skipped.update({reason: count for reason, count in counts.items() if count})
        for counter, remark in (("evictions", EVICTED), ("cut_payloads", CUT_PAYLOADS)):
            if count := int(self._counters[counter]):
                report.remarks[remark] += count
            self._counters[counter] = 0
        if report.packets == 0:
            report.error, report.damage = report.error or report.damage, None
        elif report.packets == self._skipped[packets.MALFORMED :].sum():
            report.error = f"it holds only {max(counts, key=counts.__getitem__)}"
        self._skipped[:] = 0

    def _batch(self) -> Batch:
        count = self._counters["ended_flows"]
        ended, self._counters["ended_flows"] = self._state.ended[:count], 0
        numbers = ended["source"].copy()
        provenance = [self._names.gather(numbers), pl.Series("record", self._number(numbers))]
        fields = columns.flow_columns(ended, self._state.ended_names)
        if len(self._state.openings):
            fields.append(openings.column(self._state.ended_openings[:count]))
        return Batch(LAYOUT, pl.DataFrame(provenance + fields))

    def _number(self, sources: Array) -> Array:
        """Each flow's place among those of its source."""
        records = np.empty(len(sources), np.int64)
        for number in np.flatnonzero(np.bincount(sources)).tolist():
            report, rows = self._sources[number].report, np.flatnonzero(sources == number)
            records[rows] = report.records + np.arange(len(rows))
            report.records += len(rows)
        return records
