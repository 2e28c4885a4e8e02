"""Drives the meter over a run's capture files."""

from collections.abc import Generator, Iterator, Sequence

from tocsin.compiled import Array
from tocsin.readers.capture import container, packets
from tocsin.readers.capture.metering import LAYOUT, FlowMeter
from tocsin.readers.capture.ordering import EDGE_PACKETS, CaptureFile, FileQueue, edge_time
from tocsin.readers.sources import Source
from tocsin.records.batch import Batch
from tocsin.records.errors import InputError
from tocsin.records.reading import SourceReport

UNTIMED = "packets without a usable time, given that of a neighbour"
_UNSOUND = packets.SKIP_REASONS[packets.MALFORMED :]


class CaptureReader:
    def __init__(self, sources: Sequence[Source], *, payload: bool) -> None:
        self._sources = sources
        self._meter = FlowMeter(payload=payload)
        self._meter.reports = dict(enumerate(source.report for source in sources))

    def batches(self, queue: FileQueue | None = None) -> Iterator[Batch]:
        queue = queue or FileQueue(self._sources)
        file = queue.take_earliest()
        while file:
            end = yield from self._read(file)
            sequel = queue.take_sequel(file, end)
            if not sequel:
                yield from self._meter.end_all_flows(file.number)
            self._meter.count_losses(file.source.report)
            refuse_useless(file.source.report)
            file = sequel or queue.take_earliest()
        yield from self._meter.ended()

    def _read(self, file: CaptureFile) -> Generator[Batch, None, int]:
        """Returns the time at which the file ends."""
        report = file.source.report
        report.layout = LAYOUT.name
        try:
            stream = file.source.open()
        except InputError as error:
            report.error = str(error)
            return file.start
        capture, times = container.Container(stream, container.Place(file.start)), [file.start]
        with stream:
            try:
                for run in capture:
                    yield from self._meter.add(capture.data, run, file.number)
                    times = last_times(run, times)
            except container.DamageError as damage:
                report.damage = report.damage or str(damage)
        if capture.untimed_packets:
            report.remarks[UNTIMED] += capture.untimed_packets
        return edge_time(times)


def refuse_useless(report: SourceReport) -> None:
    """Gives an error to a capture that has ended without one sound packet."""
    if report.packets == 0:
        report.error, report.damage = report.error or report.damage, None
    elif report.packets == sum(report.skipped[why] for why in _UNSOUND):
        report.error = f"it holds only {max(packets.SKIP_REASONS, key=report.skipped.__getitem__)}"


def last_times(run: Array, before: list[int]) -> list[int]:
    """Those of a file's last few packets, latest first."""
    return [*run["time"][: -EDGE_PACKETS - 1 : -1].tolist(), *before[:2]]
