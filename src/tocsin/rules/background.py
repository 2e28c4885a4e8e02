"""The Internet's background: strangers' probes and failed logins, told once for each target."""

from collections import defaultdict
from collections.abc import Container, Iterator
from dataclasses import replace
from datetime import timedelta

import numpy as np

from tocsin.records import wording
from tocsin.records.evidence import Finding, Severity
from tocsin.rules.episode import Episode, Sighting, combined, lasting, sighting
from tocsin.rules.guessing import is_failed_login
from tocsin.rules.observed import Array, Flows
from tocsin.rules.scene import Scene
from tocsin.rules.tracker import Choice, Episodes, Watch

LEAST_SOURCES = 20
# More exposed hosts than this are told in one finding.
_MOST_TARGETS = 5
# A stranger this many times over a threshold within an hour is told on its own.
_DETERMINED = 1.5  # powers of ten
_KNOCKING = (
    "flood",
    "port_scan",
    "host_scan",
    "password_guessing",
    "password_spraying",
    "failed_retries",
)


def _knocks(flows: Flows) -> Choice:
    where = (flows.is_probe | is_failed_login(flows)) & ~flows.src_private
    return Choice(where, (flows.dst,), 1 / LEAST_SOURCES, flows.src)


def _screen(episodes: Episodes) -> Array:
    totals = episodes.totals
    # A busy web server's visitors open spare connections, and those are answered.
    is_unwanted = (totals["failed"] >= LEAST_SOURCES) | _is_guessed_at(episodes)
    return np.asarray(totals["items"] / LEAST_SOURCES * is_unwanted)


def _is_guessed_at(episodes: Episodes) -> Array:
    return np.asarray((episodes.samples["sent"] * episodes.is_sample > 0).sum(1) >= 10)


KNOCKS = Watch(
    choose=_knocks,
    screen=_screen,
    slots=8192,
    shortest_quiet=6 * 3600,
    longest_quiet=6 * 3600,
    keeps_all=True,
)
WATCHES = (KNOCKS,)


def fold(sightings: list[Sighting], scene: Scene) -> Iterator[Sighting]:
    """The sightings, with those that are only background replaced by one for each target."""
    exposed = defaultdict(list)
    for episode in scene.suspects(KNOCKS):
        sources = episode.texts("src")
        if (
            scene.is_inside(episode.target)
            and sum(map(scene.is_inside, sources)) < len(sources) / 2
        ):
            exposed[episode.target].append(episode)
    totals = {target: combined(episodes) for target, episodes in exposed.items()}
    folded = defaultdict(list)
    for seen in sightings:
        finding = seen.finding
        target = _exposed_target(finding, exposed, scene)
        if target and _is_background(finding):
            folded[target].append(finding)
            continue
        yield seen
        if target in totals:
            totals[target] = _without(totals[target], finding)
    told = {target: rest for target, rest in totals.items() if len(rest.samples)}
    if len(told) > _MOST_TARGETS:
        yield _tell(list(told.values()), [f for found in folded.values() for f in found], scene)
    else:
        yield from (_tell([episode], folded[target], scene) for target, episode in told.items())


def _exposed_target(finding: Finding, exposed: Container[str], scene: Scene) -> str:
    """The exposed host among whose knocks the finding's flows were counted, or ""."""
    if finding.behaviour == "distributed_flood":
        return finding.actor if finding.actor and finding.actor in exposed else ""
    if finding.behaviour not in _KNOCKING or scene.is_inside(finding.actor or ""):
        return ""
    return next((target for target in finding.targets if target in exposed), "")


def _is_background(finding: Finding) -> bool:
    assert finding.start and finding.end
    is_wide = finding.behaviour == "port_scan" and finding.strength >= _DETERMINED
    is_determined = is_wide and finding.end - finding.start <= timedelta(hours=1)
    return finding.severity == Severity.LOW and not is_determined


def _without(episode: Episode, finding: Finding) -> Episode:
    """What is left once a finding is told on its own; no samples if nothing can be told apart."""
    if finding.behaviour == "distributed_flood":
        return replace(episode, samples=episode.samples[:0])
    sources = np.array([episode.names[key] for key in episode.samples["src"].tolist()], object)
    samples = episode.samples[sources != finding.actor]
    records = episode.records - finding.records // len(finding.targets)
    return replace(episode, records=max(records, episode.items - 1), samples=samples)


def _tell(episodes: list[Episode], folded: list[Finding], scene: Scene) -> Sighting:
    episodes.sort(key=lambda episode: -episode.records)
    worst, whole = episodes[0], combined(episodes)
    sources = f"{wording.number(worst.items)} outside addresses"
    others = f", as were {wording.count(len(episodes) - 1, 'other host')}" if episodes[1:] else ""
    busiest = sorted(folded, key=lambda finding: -finding.records)[:3]
    return sighting(
        whole,
        "background_probing",
        f"was probed from {sources}{others}",
        severity=Severity.LOW,
        merit=1,
        succeeded=None if whole.answered else whole.succeeded,
        reasons=(
            f"{wording.count(whole.records, 'probe')} and failed logins in "
            f"{lasting(whole.seconds)}, as any address open to the Internet receives",
            *(f"{finding.actor} {finding.action}" for finding in busiest),
        ),
        technique="T1595",
        actor=worst.target,
        targets=worst.texts("src"),
        # Answered flows may as well be the host's real visitors.
        scope={"dst_ip": [e.target for e in episodes], "outcome": ["refused", "unanswered"]},
    )
