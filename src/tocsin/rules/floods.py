"""Floods: of flows, of packets within a few flows, or from many sources at once."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from tocsin.records import wording
from tocsin.records.evidence import Severity
from tocsin.records.flows import TCP, UDP
from tocsin.rules.episode import Episode, Sighting, combined, concurrent, lasting, sighting
from tocsin.rules.observed import ARP, Array, Flows
from tocsin.rules.scene import Scene
from tocsin.rules.tracker import Choice, Episodes, Watch

# Each is a total and a rate per second, and both must be met.
FAILED_FLOWS = 500, 50
FAILED_PACKETS = 2500, 250
ANSWERED_FLOWS = 5000, 100
CROWD_PACKETS = 2000, 100
# One-way UDP is also how video and measurements travel, so it takes more.
_STREAM_RATE, _INSIDE_STREAM_RATE = 500, 5000
LEAST_SOURCES = 20
_LONGEST_SURGE_SECONDS = 3600
# Cloud flow logs give even one packet the length of their interval, which is a minute or so.
_BRIEF_SECONDS = 90


def _is_in_vain(flows: Flows) -> Array:
    is_attack_protocol = flows.is_tcp | flows.is_udp
    is_bare = flows.is_empty & (flows.packets <= 8)
    in_vain = (flows.failed & is_attack_protocol & ~flows.is_one_way) | is_bare | flows.is_ping
    # A trickle that lasts would spread a flood's packets over its own length.
    return np.asarray(in_vain & (flows.duration <= _BRIEF_SECONDS + flows.packets / 20))


def _from_one(flows: Flows) -> Choice:
    is_visit = flows.is_tcp & (flows.duration <= _BRIEF_SECONDS)
    where = ((in_vain := _is_in_vain(flows)) | is_visit) & ~flows.is_reply & (flows.protocol != ARP)
    weight = np.where(
        in_vain,
        np.maximum(1 / FAILED_FLOWS[0], flows.packets / FAILED_PACKETS[0]),
        1 / ANSWERED_FLOWS[0],
    )
    return Choice(where, (flows.src, flows.dst, flows.protocol), weight, flows.dst_port, in_vain)


def _from_many(flows: Flows) -> Choice:
    weight = flows.packets / CROWD_PACKETS[0]
    return Choice(_is_in_vain(flows), (flows.dst, flows.protocol), weight, flows.src)


def _merit(total: Array, seconds: Array, threshold: tuple[int, int]) -> Array:
    least, rate = threshold
    return np.asarray(total / least * (total >= rate * seconds))


def _screen_one(episodes: Episodes) -> Array:
    totals = episodes.totals
    records, packets = totals["records"], totals["packets"]
    opening, seconds = totals["last"] - totals["start"], totals["end"] - totals["start"]
    in_vain = np.maximum(
        _merit(records, opening, FAILED_FLOWS), _merit(packets, seconds, FAILED_PACKETS)
    )
    merit = np.where(
        totals["marked"] >= 0.8 * records, in_vain, _merit(records, opening, ANSWERED_FLOWS)
    )
    # A fast port scan has the rate of a flood, but only a few bare packets for each port.
    is_scan = (packets < 20 * totals["items"]) & (totals["sent"] < 100 * packets)
    return np.asarray(merit * ~is_scan)


def _screen_many(episodes: Episodes) -> Array:
    totals, sources = episodes.totals, np.sort(episodes.samples["src"] * episodes.is_sample)
    # One heavy sender among the Internet's usual knocks is not a crowd.
    is_crowd = (totals["items"] >= LEAST_SOURCES) & ((np.diff(sources) > 0).sum(1) >= 10)
    seconds = totals["end"] - totals["start"]
    return np.asarray(_merit(totals["packets"], seconds, CROWD_PACKETS) * is_crowd)


_burst = partial(Watch, shortest_quiet=10, longest_quiet=10, seconds_per_flow=0.05)
FROM_ONE = _burst(choose=_from_one, screen=_screen_one, slots=8192)
FROM_MANY = _burst(choose=_from_many, screen=_screen_many, slots=4096, keeps_all=True)
WATCHES = (FROM_ONE, FROM_MANY)


def judge(scene: Scene) -> Iterator[Sighting]:
    crowds = [episode for episode in scene.suspects(FROM_MANY) if _is_attack(episode, scene)]
    for group in concurrent(crowds, by=lambda episode: episode.target):
        yield _crowd(group, scene)
    singles = (
        episode
        for episode in scene.suspects(FROM_ONE)
        if _is_flood(episode, scene) and not any(_is_part(episode, crowd) for crowd in crowds)
    )
    for group in concurrent(singles, by=lambda episode: (episode.actor, episode.target)):
        yield _flood(combined(group), scene)


def _is_surge(episode: Episode, scene: Scene) -> bool:
    """Whether it came and went, as the load on a busy server does not."""
    return episode.seconds <= min(_LONGEST_SURGE_SECONDS, scene.seconds / 2)


def _is_attack(crowd: Episode, scene: Scene) -> bool:
    sources = crowd.texts("src")
    if crowd.protocol == TCP and crowd.answered < crowd.records / 2:
        # The site's own clients all retrying a server that is down are an outage.
        return _is_surge(crowd, scene) or not all(map(scene.is_inside, sources))
    is_from_outside = sum(map(scene.is_inside, sources)) < len(sources) / 2
    return is_from_outside and (
        crowd.samples["sent"].max() <= 0 or crowd.failed > crowd.records / 2
    )


def _is_flood(episode: Episode, scene: Scene) -> bool:
    is_internal = scene.is_inside(episode.actor) and scene.is_inside(episode.target)
    if episode.marked < 0.8 * episode.records:
        return not is_internal or _is_surge(episode, scene)
    if episode.protocol == UDP and episode.records < FAILED_FLOWS[0]:
        rate = _INSIDE_STREAM_RATE if is_internal else _STREAM_RATE
        return episode.packets >= rate * episode.seconds
    return True


def _is_part(episode: Episode, crowd: Episode) -> bool:
    is_during = episode.start <= crowd.end and crowd.start <= episode.end
    return is_during and episode.target == crowd.target


def _load(episode: Episode) -> tuple[float, str]:
    """Flows or packets, whichever tells the story."""
    is_by_packets = episode.packets > 20 * episode.records
    return (episode.packets, "packet") if is_by_packets else (episode.records, "flow")


def _flood(episode: Episode, scene: Scene) -> Sighting:
    total, noun = _load(episode)
    is_in_vain = episode.marked >= 0.8 * episode.records
    by_flows = FAILED_FLOWS if is_in_vain else ANSWERED_FLOWS
    least, rate = FAILED_PACKETS if noun == "packet" and is_in_vain else by_flows
    target = episode.endpoint if episode.items == 1 else episode.target
    # A one-way UDP stream may yet be video, and answered flows a load test.
    is_plain = is_in_vain and (episode.protocol != UDP or episode.items > 1 or noun == "flow")
    is_high = is_plain and scene.is_inside(episode.actor)
    return sighting(
        episode,
        "flood",
        f"flooded {target} with {wording.count(total, noun)} in {lasting(episode.seconds)}",
        severity=Severity.HIGH if is_high else Severity.MEDIUM,
        merit=total / least,
        succeeded=None,
        reasons=(
            f"{wording.count(total / max(episode.seconds, 1), noun)} a second; "
            f"the threshold is {rate}",
            f"{wording.share(episode.answered / episode.records)} of its flows were answered",
        ),
        technique="T1498.001" if is_in_vain else "T1499.002",
    )


def _crowd(group: list[Episode], scene: Scene) -> Sighting:
    whole = combined(group)
    total, noun = _load(whole)
    sources = wording.count(max(episode.items for episode in group), "source")
    rate = wording.count(whole.packets / max(whole.seconds, 1), "packet")
    return sighting(
        whole,
        "distributed_flood",
        f"was flooded by {sources} with {wording.count(total, noun)} in {lasting(whole.seconds)}",
        severity=Severity.HIGH if whole.packets >= 10 * CROWD_PACKETS[0] else Severity.MEDIUM,
        merit=whole.packets / CROWD_PACKETS[0],
        succeeded=None,
        reasons=(
            f"{rate} a second that led to no conversation; the threshold is {CROWD_PACKETS[1]}",
            f"{sources}; {scene.usually(FROM_MANY, 'items', str(LEAST_SOURCES))}",
        ),
        technique="T1498",
        actor=whole.target,
        targets=whole.texts("src"),
    )
