"""The named behaviours, which need no baseline: one stream of flows in, findings out."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import timedelta

import numpy as np
import polars as pl

from tocsin.records.evidence import TARGETS_KEPT, Finding
from tocsin.rules import background, channels, conflicts, floods, guessing, scans, uploads
from tocsin.rules.episode import Sighting
from tocsin.rules.home import HomeNet
from tocsin.rules.names import Names
from tocsin.rules.observed import Array, observe
from tocsin.rules.scene import Scene
from tocsin.rules.tracker import Tracker

_JUDGED = (floods, guessing, scans, uploads, channels, conflicts)

# The same flows can meet several rules. Each behaviour gives way to these.
_ON_A_CHANNEL = ("flood", "password_guessing", "password_spraying", "bulk_upload")
_GIVES_WAY_TO = {
    "port_scan": ("flood", "host_scan"),
    "host_scan": ("port_scan",),
    "flood": ("password_guessing", "password_spraying"),
    "password_guessing": ("password_spraying",),
    "bulk_upload": ("flood",),
    "failed_retries": (*_ON_A_CHANNEL, "port_scan", "host_scan"),
    "beacon": (*_ON_A_CHANNEL, "port_scan", "host_scan"),
    "long_channel": _ON_A_CHANNEL,
    "download": _ON_A_CHANNEL,
}
_SLACK = timedelta(minutes=1)

# What a layout may lack, any one of the columns that would supply it, and what is lost with it.
_NEEDS = (
    ("ports", ("dst_port",), "port scans, password guessing, beacons and channels"),
    ("protocol", ("protocol",), "scans, password guessing, beacons, channels and floods"),
    ("record of answers", ("outcome", "dst_packets"), "failed retries"),
    ("byte counts", ("src_bytes", "src_payload_bytes"), "password guessing and uploads"),
)


class Behaviours:
    """Watches one stream. `home` is consulted only by `finish`, once it has seen everything."""

    NOT_STATE = ("_home",)

    def __init__(self, home: HomeNet) -> None:
        self._home = home
        watches = (watch for module in (*_JUDGED, background) for watch in module.WATCHES)
        self._trackers = [Tracker(watch) for watch in watches]
        self._names = Names()
        self._first, self._last = np.inf, -np.inf
        self._dropped = 0

    def observe(self, table: pl.DataFrame) -> None:
        flows, names = observe(table)
        self._first = flows.time.min(initial=self._first, where=flows.is_watched)
        self._last = flows.time.max(initial=self._last, where=flows.is_watched)
        for tracker in self._trackers:
            tracker.observe(flows)
        self._names.add(names, self._keys_in_use)

    def finish(self) -> list[Finding]:
        """The findings so far, earliest first. The stream may go on afterwards."""
        trackers = {tracker.watch: tracker for tracker in self._trackers}
        scene = Scene(trackers, self._names, self._home, self._last - self._first)
        self._dropped = scene.dropped
        sightings = _told_once(seen for module in _JUDGED for seen in module.judge(scene))
        findings = [seen.finding for seen in background.fold(sightings, scene)]
        return sorted(findings, key=lambda f: (f.start, f.behaviour, f.actor, f.action))

    def remarks(self) -> Counter[str]:
        evictions = sum(tracker.evictions for tracker in self._trackers)
        return +Counter(
            {
                "episodes evicted from the rules' full tables": evictions,
                "weaker suspect episodes that the rules had no room to judge": self._dropped,
            }
        )

    @staticmethod
    def blind_spots(table: pl.DataFrame) -> Iterator[str]:
        """What cannot be found in flows that have only these columns."""
        for lack, columns, lost in _NEEDS:
            if not any(name in table.columns for name in columns):
                yield f"no {lack}, so {lost} cannot be named"

    def _keys_in_use(self) -> Iterable[Array]:
        return (keys for tracker in self._trackers for keys in tracker.keys_in_use())


def _told_once(sightings: Iterable[Sighting]) -> list[Sighting]:
    by_actor = defaultdict(list)
    for seen in sightings:
        by_actor[seen.finding.actor].append(seen)
    kept: list[Sighting] = []
    for own in by_actor.values():
        # The smallest are considered first, so that of two scans the fuller account stands.
        waiting = sorted(own, key=lambda s: (s.finding.records, -len(s.finding.targets)))
        for seen in list(waiting):
            if any(other is not seen and _explains(other, seen) for other in waiting):
                waiting.remove(seen)
        kept += waiting
    return kept


def _explains(strong: Sighting, weak: Sighting) -> bool:
    """Whether most of one sighting's flows belong to another of the same actor."""
    big, small = strong.finding, weak.finding
    if big.behaviour not in _GIVES_WAY_TO.get(small.behaviour, ()):
        return False
    assert big.start and big.end and small.start and small.end
    if strong.protocol not in (None, weak.protocol) or strong.port not in (None, weak.port):
        return False
    if len(big.targets) < TARGETS_KEPT and not set(small.targets) <= set(big.targets):
        return False
    if big.behaviour.endswith("_scan"):
        # A scan counts only its first few probes of each port, however often it is repeated.
        is_failing = small.behaviour.endswith("_scan") or not small.succeeded
        return is_failing and big.start - _SLACK <= small.start <= big.end + _SLACK
    is_during = big.start <= small.end and small.start <= big.end
    return is_during and 2 * big.records >= small.records
