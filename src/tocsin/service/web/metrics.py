"""Counts in Prometheus's text format: https://prometheus.io/docs/instrumenting/exposition_formats/"""

import time
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate

MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_BOUNDS_S = (0.005, 0.01, 0.025, 0.05, 0.1, 0.2, 0.5, 1, 2.5, 10, 60)
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})

Labels = Mapping[str, object]


class Metrics:
    """Only the event loop's thread changes or reads them. No label comes from a request."""

    def __init__(self) -> None:
        self._started = time.time()
        self._requests: Counter[tuple[str, int]] = Counter()
        self._durations: dict[str, list[int]] = defaultdict(lambda: [0] * (len(_BOUNDS_S) + 1))
        self._seconds: dict[str, float] = defaultdict(float)
        self._records: Counter[str] = Counter()
        self._alerts: Counter[str] = Counter()

    def answered(self, route: str, status: int, seconds: float) -> None:
        self._requests[route, status] += 1
        self._durations[route][bisect_left(_BOUNDS_S, seconds)] += 1
        self._seconds[route] += seconds

    def scored(self, model: str, records: int, alerts: int) -> None:
        self._records[model] += records
        self._alerts[model] += alerts

    def lines(self) -> Iterator[str]:
        yield from family(
            "process_start_time_seconds", "gauge", "When the server started.", [({}, self._started)]
        )
        yield from family(
            "process_cpu_seconds_total", "counter", "CPU time used.", [({}, time.process_time())]
        )
        yield from family(
            "tocsin_http_requests_total",
            "counter",
            "Requests answered. The route is none if one was refused before routing.",
            (({"route": r, "status": int(s)}, n) for (r, s), n in self._requests.items()),
        )
        for name, what, counts in (
            ("tocsin_records_scored_total", "Records scored over HTTP.", self._records),
            ("tocsin_alerts_total", "Those of them over the threshold.", self._alerts),
        ):
            yield from family(name, "counter", what, (({"model": m}, counts[m]) for m in counts))
        name = "tocsin_http_request_duration_seconds"
        yield from family(name, "histogram", "From a request's headers to its answer.", ())
        for route, tally in self._durations.items():
            for bound, count in zip((*_BOUNDS_S, "+Inf"), accumulate(tally), strict=True):
                yield _sample(f"{name}_bucket", {"route": route, "le": bound}, count)
            yield _sample(f"{name}_sum", {"route": route}, self._seconds[route])
            yield _sample(f"{name}_count", {"route": route}, sum(tally))


def family(
    name: str, kind: str, meaning: str, samples: Iterable[tuple[Labels, float]]
) -> Iterator[str]:
    yield f"# HELP {name} {meaning}\n# TYPE {name} {kind}\n"
    for labels, value in samples:
        yield _sample(name, labels, value)


def _sample(name: str, labels: Labels, value: float) -> str:
    pairs = ",".join(f'{key}="{str(label).translate(_ESCAPES)}"' for key, label in labels.items())
    return f"{name}{{{pairs}}} {value}\n" if pairs else f"{name} {value}\n"
