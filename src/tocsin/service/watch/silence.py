"""Sources that have fallen silent. A dead sensor must not pass for a quiet night."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from tocsin.alerts.cases import Case
from tocsin.records import wording
from tocsin.records.evidence import Finding, Severity

SILENT_SOURCE = "silent_source"

_HOUR_S, _DAY_S = 3600, 86400
_LEAST_S, _LEAST_ON_FIRST_DAY_S, _MOST_S = 600, 2 * _HOUR_S, 7 * _DAY_S
_PAUSES_ALLOWED = 2
# Two weekends, so that the second longest pause can be a weekend and the longest an outage.
_DAYS_KEPT = 22
_LEAST_ARRIVALS = 3
_MOST_SERIES = 10_000


@dataclass
class Pulse:
    """When a source wrote, in epoch seconds. `pauses` has the longest that ended on each day."""

    root: str
    name: str
    kind: str
    first: float
    last: float
    arrivals: int = 0
    pauses: dict[int, float] = field(default_factory=dict)

    def usual_pause_s(self) -> float:
        longest = sorted(self.pauses.values(), reverse=True) or [0]
        is_long_known = self.last - self.first >= (_DAYS_KEPT - 1) * _DAY_S and len(longest) > 1
        return longest[is_long_known]

    def limit_s(self) -> float:
        least = _LEAST_S if self.last - self.first >= _DAY_S else _LEAST_ON_FIRST_DAY_S
        return min(max(_PAUSES_ALLOWED * self.usual_pause_s(), least), _MOST_S)


class Silences:
    """Each series of files that keeps writing is a source, and so is a path that has none."""

    NOT_STATE = ("_roots", "_limit_s", "_heard")

    def __init__(self, roots: Sequence[str], limit_s: float | None) -> None:
        """Without `limit_s`, each source's own rhythm sets it."""
        self._roots, self._limit_s = roots, limit_s
        self._of_roots: dict[str, Pulse] = {}
        self._of_series: dict[str, Pulse] = {}
        self._heard: set[int] | None = None

    def begin(self, now: float, kind: str) -> None:
        """The time for which Tocsin was down is no pause of any source."""
        known = self._of_roots
        self._of_roots = {r: known.get(r) or Pulse(r, r, kind, now, now) for r in self._roots}
        self._of_series = {s: p for s, p in self._of_series.items() if p.root in self._roots}
        self._heard = set()

    def hear(self, name: str, series: str | None, kind: str | None, written: float) -> None:
        inside = (root for root in self._of_roots if name.startswith(root + os.sep))
        if not (root := max(inside, key=len, default=None)):
            beside = (r for r in self._of_roots if name.startswith(os.path.splitext(r)[0]))  # noqa: PTH122
            root, series = name if name in self._of_roots else next(beside, None), None
        if root is None or written <= self._of_roots[root].first:
            return
        pulses = [self._of_roots[root]]
        if series and (series in self._of_series or len(self._of_series) < _MOST_SERIES):
            pulses.append(
                self._of_series.setdefault(series, Pulse(root, name, "", written, written))
            )
            pulses[1].name = name
        for pulse in pulses:
            if self._heard is not None and id(pulse) in self._heard and written > pulse.last:
                day = int(written // _DAY_S)
                pulse.pauses[day] = max(pulse.pauses.get(day, 0), written - pulse.last)
                pulse.pauses = {d: s for d, s in pulse.pauses.items() if d > day - _DAYS_KEPT}
            if self._heard is not None:
                self._heard.add(id(pulse))
            pulse.last, pulse.kind = max(pulse.last, written), kind or pulse.kind
            pulse.arrivals += 1

    def forget(self, series: Iterable[str]) -> None:
        for name in series:
            if (pulse := self._of_series.pop(name, None)) and self._heard:
                self._heard.discard(id(pulse))

    def cases(self, now: float) -> Iterator[Case]:
        """The same for as long as a silence lasts."""
        regular = [pulse for pulse in self._of_series.values() if self._is_regular(pulse)]
        for pulse in (*regular, *self._of_roots.values()):
            is_told = pulse.name == pulse.root and any(p.root == pulse.root for p in regular)
            if not is_told and now - pulse.last > (limit_s := self._limit_s or pulse.limit_s()):
                yield Case(pulse.kind, (self._finding(pulse, limit_s),))

    def _is_regular(self, pulse: Pulse) -> bool:
        """A file that was dropped in once is not expected to write again."""
        lasted_s = pulse.last - pulse.first
        return pulse.arrivals >= _LEAST_ARRIVALS and lasted_s >= (self._limit_s or _LEAST_S)

    def _finding(self, pulse: Pulse, limit_s: float) -> Finding:
        if self._limit_s:
            usual = "the limit was set with --silence"
        elif pause_s := pulse.usual_pause_s():
            usual = f"it usually pauses for at most {wording.span(pause_s)}"
        else:
            usual = "it has shown no rhythm yet"
        return Finding(
            behaviour=SILENT_SOURCE,
            actor=os.fsencode(pulse.name).decode(errors="replace"),
            action="fell silent" if pulse.arrivals else "has written nothing since watching began",
            targets=(),
            start=datetime.fromtimestamp(pulse.last, UTC),
            end=datetime.fromtimestamp(pulse.last + limit_s, UTC),
            records=0,
            severity=Severity.MEDIUM,
            strength=0.0,
            succeeded=None,
            reasons=(f"nothing new for {wording.span(limit_s)}; {usual}",),
            pointers=(),
            techniques=("T1562",),
        )
