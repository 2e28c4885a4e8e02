"""Growing captures. Each sensor's files go through one meter, so that its flows outlive a file."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from tocsin.records.batch import Batch
from tocsin.records.reading import SourceReport

if TYPE_CHECKING:
    from tocsin.readers.capture.container import Place
    from tocsin.readers.capture.metering import FlowMeter

MOST_SENSORS = 16


@dataclass
class CapturePlace:
    """Where the reading of one capture stands. `sensor` is the place of its meter."""

    report: SourceReport
    start: int
    container: "Place | None" = None
    sensor: int = 0
    is_damaged: bool = False

    def note_end(self, report: SourceReport) -> None:
        from tocsin.readers.capture import container, reader

        if (place := self.container) and (place.rest or place.trailer):
            report.damage = report.damage or str(container.CutOffError())
        reader.refuse_useless(report)


@dataclass
class _Latest:
    """The file that a meter was last given, and the times of its last packets."""

    file: int
    name: str
    times: list[int]


class Sensors:
    NOT_STATE = ("_payload",)
    ALSO_STATE = ("_count",)

    def __init__(self, *, payload: bool) -> None:
        self._payload = payload
        self._meters: list[FlowMeter] = []
        self._latest: list[_Latest] = []

    @property
    def has_open_flows(self) -> bool:
        return bool(self._meters)

    def read(self, file: int, place: CapturePlace, data: bytes) -> Iterator[Batch]:
        from tocsin.readers.capture import container, metering, reader  # numba is slow to import

        if place.container is None:
            place.container, place.report.layout = (
                container.Place(place.start),
                metering.LAYOUT.name,
            )
            yield from self._seat(file, place)
        if place.is_damaged:
            return
        meter, latest = self._meters[place.sensor], self._latest[place.sensor]
        report = meter.reports.setdefault(file, place.report)
        report.damage = report.error = None
        capture = container.Container(io.BytesIO(data), place.container)
        try:
            for run in capture.so_far():
                yield from meter.add(capture.data, run, file)
                latest.times = reader.last_times(run, latest.times)
        except container.DamageError as damage:
            report.damage, place.is_damaged = str(damage), True
        if capture.untimed_packets:
            report.remarks[reader.UNTIMED] = capture.untimed_packets
        meter.count_losses(report)
        yield from meter.ended()
        place.report = replace(report)

    def reached(self, place: CapturePlace) -> int:
        return self._latest[place.sensor].times[0] if place.container else place.start

    def report(self, file: int, place: CapturePlace) -> SourceReport:
        """A file's flows go on ending after it has."""
        if place.container is None:
            return place.report
        return self._meters[place.sensor].reports.get(file, place.report)

    def let_go(self, asleep: dict[int, CapturePlace], awake: set[int]) -> None:
        """Of the reports of files that no open flow began in."""
        for meter, latest in zip(self._meters, self._latest, strict=True):
            for file in meter.reports.keys() - meter.files_in_use() - awake - {latest.file}:
                report = meter.reports.pop(file)
                if file in asleep:
                    asleep[file].report = report

    def finish(self) -> Iterator[Batch]:
        for sensor in range(len(self._meters)):
            yield from self._end(sensor)

    def _end(self, sensor: int) -> Iterator[Batch]:
        meter, file = self._meters[sensor], self._latest[sensor].file
        if file in meter.reports:
            yield from meter.end_all_flows(file)
            yield from meter.ended()

    def _seat(self, file: int, place: CapturePlace) -> Iterator[Batch]:
        """A file goes on from the one with the likest name among those that ended before it."""
        from tocsin.readers.capture.ordering import OVERLAP, edge_time, unlikeness

        name, ends = place.report.name, [edge_time(latest.times) for latest in self._latest]
        rivals = [
            (unlikeness(latest.name, name), -end, sensor)
            for sensor, (latest, end) in enumerate(zip(self._latest, ends, strict=True))
            if end <= place.start + OVERLAP
        ]
        if rivals:
            place.sensor = min(rivals)[-1]
        elif len(ends) < MOST_SENSORS:
            place.sensor, self._count = len(ends), len(ends) + 1
        else:
            place.sensor = min(range(len(ends)), key=lambda sensor: self._latest[sensor].file)
            yield from self._end(place.sensor)
        self._latest[place.sensor : place.sensor + 1] = [_Latest(file, name, [place.start])]

    @property
    def _count(self) -> int:
        return len(self._meters)

    @_count.setter
    def _count(self, count: int) -> None:
        del self._meters[count:]
        while len(self._meters) < count:
            from tocsin.readers.capture.metering import FlowMeter

            self._meters.append(FlowMeter(payload=self._payload))
