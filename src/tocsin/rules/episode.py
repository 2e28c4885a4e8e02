"""An episode as a judge reads it, and the finding that it becomes."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np

from tocsin.records import wording
from tocsin.records.evidence import POINTERS_KEPT, TARGETS_KEPT, Finding, Pointer, Scope, Severity
from tocsin.records.flows import TCP, UDP
from tocsin.rules.observed import ARP, NO_PROTOCOL, Array, stacked

_EPOCH = datetime.fromtimestamp(0, UTC)
# A flow is a stray if the pause after it is this many times the pace of the flows that follow.
_STRAY_PAUSE = 30


@dataclass(frozen=True)
class Episode:
    """Totals over an episode's flows, and `samples` of them in order of time.

    `last` is when its last flow began, and `end` when all had ended, in epoch seconds.
    """

    start: float
    last: float
    end: float
    records: int
    items: int
    failed: int
    answered: int
    marked: int
    packets: float
    sent: float
    received: float
    open_seconds: float
    samples: Array
    names: Mapping[int, str]

    @property
    def actor(self) -> str:
        return self.names[self.samples["src"][0]]

    @property
    def target(self) -> str:
        return self.names[self.samples["dst"][0]]

    @property
    def port(self) -> int:
        return int(self.samples["dst_port"][0])

    @property
    def protocol(self) -> int:
        return int(self.samples["protocol"][0])

    @property
    def seconds(self) -> float:
        return self.end - self.start

    @property
    def endpoint(self) -> str:
        """The target with its port."""
        if self.protocol not in (TCP, UDP) or not self.port:
            return self.target
        host = f"[{self.target}]" if ":" in self.target else self.target
        return f"{host}:{self.port}{'/udp' if self.protocol == UDP else ''}"

    @property
    def named_endpoint(self) -> str:
        names = self.texts("name")
        return f"{self.endpoint} ({names[0]})" if names else self.endpoint

    @property
    def succeeded(self) -> bool | None:
        """Whether anything answered."""
        return True if self.answered else False if self.failed == self.records else None

    def texts(self, field: str) -> list[str]:
        """The distinct names in a field of the samples, the commonest first."""
        keys = Counter(self.samples[field].tolist())
        return [self.names[key] for key, _ in keys.most_common() if key]

    def without_strays(self, shortest_pause: float) -> "Episode":
        """Without the few unrelated flows that may have opened the episode long before a burst."""
        times = self.samples["time"][:POINTERS_KEPT]
        following = self.records - np.arange(1, len(times))
        pace = (self.last - times[1:]) / following
        is_pause = np.diff(times) > np.maximum(shortest_pause, _STRAY_PAUSE * pace)
        pauses = np.flatnonzero(is_pause & (following > self.records / 2))
        if not len(pauses):
            return self
        strays, samples = np.split(self.samples, [pauses[-1] + 1])
        return replace(
            self,
            start=float(samples["time"][0]),
            records=self.records - len(strays),
            items=min(self.items, self.records - len(strays)),
            failed=self.failed - int(strays["failed"].sum()),
            answered=self.answered - int(strays["answered"].sum()),
            marked=self.marked - int(strays["marked"].sum()),
            samples=samples,
        )


_SUMMED = (
    *("records", "items", "failed", "answered", "marked"),
    *("packets", "sent", "received", "open_seconds"),
)


def read_episode(totals: np.void, samples: Array, names: Mapping[int, str]) -> Episode:
    values = {field: totals[field].item() for field in ("start", "last", "end", *_SUMMED)}
    return Episode(**values, samples=_in_order(samples[: totals["samples"]]), names=names)


def combined(episodes: Sequence[Episode]) -> Episode:
    if len(episodes) == 1:
        return episodes[0]
    return Episode(
        start=min(episode.start for episode in episodes),
        last=max(episode.last for episode in episodes),
        end=max(episode.end for episode in episodes),
        **{field: sum(getattr(episode, field) for episode in episodes) for field in _SUMMED},
        samples=_in_order(stacked([episode.samples for episode in episodes])),
        names=episodes[0].names,
    )


def concurrent(
    episodes: Iterable[Episode], by: Callable[[Episode], Hashable], slack: float = 60
) -> Iterator[list[Episode]]:
    """Episodes that agree on `by`, and overlap or follow one another within `slack` seconds."""
    alike = defaultdict(list)
    for episode in sorted(episodes, key=lambda episode: episode.start):
        alike[by(episode)].append(episode)
    for first, *rest in alike.values():
        group, end = [first], first.end
        for episode in rest:
            if episode.start > end + slack:
                yield group
                group = []
            group.append(episode)
            end = max(end, episode.end)
        yield group


class Sighting(NamedTuple):
    """A finding, and what its flows have in common: None where they differ."""

    finding: Finding
    protocol: int | None
    port: int | None


def sighting(
    episode: Episode,
    behaviour: str,
    action: str,
    *,
    severity: Severity,
    merit: float,
    succeeded: bool | None,
    reasons: Iterable[str],
    technique: str | None,
    actor: str | None = None,
    targets: Sequence[str] = (),
    scope: Scope | None = None,
) -> Sighting:
    """`merit` is how many times over the episode meets its threshold."""
    protocol, port = (_shared(episode.samples[field]) for field in ("protocol", "dst_port"))
    first = episode.samples[:POINTERS_KEPT][["source", "record"]].tolist()
    finding = Finding(
        behaviour=behaviour,
        actor=actor or episode.actor,
        action=action,
        targets=tuple(targets or episode.texts("dst"))[:TARGETS_KEPT],
        start=_EPOCH + timedelta(seconds=episode.start),
        end=_EPOCH + timedelta(seconds=episode.end),
        records=episode.records,
        severity=severity,
        strength=math.log10(max(merit, 1)),
        succeeded=succeeded,
        reasons=tuple(reasons),
        pointers=tuple(Pointer(episode.names[source], record) for source, record in first),
        techniques=(technique,) if technique else (),
        scope=scope or _scope(episode, protocol, port),
    )
    return Sighting(finding, protocol, port)


def _scope(episode: Episode, protocol: int | None, port: int | None) -> Scope:
    """What the samples share. A side with many hosts among them will have more beyond them."""
    hosts = {f"{side}_ip": sorted(episode.texts(side)) for side in ("src", "dst")}
    fewest = min(map(len, hosts.values()))
    scope: dict[str, Sequence[str | int]] = {
        column: found for column, found in hosts.items() if len(found) <= max(fewest, TARGETS_KEPT)
    }
    if protocol == ARP:
        scope["service"] = ["arp"]
    elif protocol is not None and protocol != NO_PROTOCOL:
        scope["protocol"] = [protocol]
    if port and protocol in (TCP, UDP):
        scope["dst_port"] = [port]
    return scope


def lasting(seconds: float) -> str:
    """A length of time as it is said in a title."""
    return "a day" if round(seconds / 3600) in (23, 24, 25) else wording.span(max(seconds, 1))


def _in_order(samples: Array) -> Array:
    return samples.take(np.argsort(samples["time"], kind="stable"))


def _shared(values: Array) -> int | None:
    return int(values[0]) if (values == values[0]).all() else None
