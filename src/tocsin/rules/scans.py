"""Port scans and host scans: knocks on many doors, most of them in vain."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import partial

import numpy as np

from tocsin.records import wording
from tocsin.records.evidence import Severity
from tocsin.records.flows import TCP, UDP
from tocsin.rules import ports
from tocsin.rules.episode import Episode, Sighting, combined, concurrent, lasting, sighting
from tocsin.rules.observed import ARP, Array, Flows
from tocsin.rules.scene import Scene
from tocsin.rules.tracker import Choice, Episodes, Watch

LEAST_PORTS = 15
# Failed passive FTP, RPC and peer-to-peer clients try many ports too, but none that is well known.
LEAST_HIGH_PORTS = 100
LEAST_HOSTS = 20
# An outage makes a host fail on many strangers' web ports, and so does file sharing on others.
LEAST_SCATTERED_HOSTS = 500
LEAST_ARP_HOSTS = 64
_WIDE = 100
_SHORTEST_QUIET = 180


def _port_probes(flows: Flows) -> Choice:
    by = flows.src, flows.dst, flows.protocol
    return Choice(flows.is_probe, by, 1 / LEAST_PORTS, flows.dst_port, flows.answered)


def _host_probes(flows: Flows) -> Choice:
    where = flows.is_probe | flows.is_ping | (flows.protocol == ARP)
    port = np.where(flows.is_ping, 0, flows.dst_port)
    return Choice(
        where, (flows.src, flows.protocol, port), 1 / LEAST_HOSTS, flows.dst, flows.answered
    )


def _screen_ports(episodes: Episodes) -> Array:
    is_low = episodes.samples["dst_port"] < ports.FIRST_UNPRIVILEGED
    least = np.where((is_low & episodes.is_sample).any(1), LEAST_PORTS, LEAST_HIGH_PORTS)
    return np.asarray(episodes.totals["items"] / least * _is_mostly_in_vain(episodes, LEAST_PORTS))


def _screen_hosts(episodes: Episodes) -> Array:
    totals, first = episodes.totals, episodes.samples[:, 0]
    # A monitor's pings are answered too, but it comes back to the same hosts.
    is_one_pass = (totals["records"] <= 3 * totals["items"]) & (totals["items"] >= 50)
    is_sweep = _is_mostly_in_vain(episodes, LEAST_HOSTS) | (
        is_one_pass & ~np.isin(first["protocol"], (TCP, UDP))
    )
    is_lookup = (first["protocol"] == UDP) & np.isin(first["dst_port"], (53, 123))
    least = np.where(is_lookup, LEAST_SCATTERED_HOSTS, LEAST_HOSTS)
    return np.asarray(totals["items"] / least * is_sweep)


def _is_mostly_in_vain(episodes: Episodes, least: int) -> Array:
    totals = episodes.totals
    in_vain = totals["records"] - totals["answered"]
    return np.asarray((in_vain >= least / 2) & (in_vain >= totals["records"] / 2))


# A scanner asks each door a few times. More than that is a retry or a flood.
_scan = partial(Watch, shortest_quiet=_SHORTEST_QUIET, longest_quiet=2 * 3600, most_repeats=12)
PORTS = _scan(choose=_port_probes, screen=_screen_ports, slots=32768, established=LEAST_PORTS)
HOSTS = _scan(choose=_host_probes, screen=_screen_hosts, slots=16384, established=LEAST_HOSTS)
WATCHES = (PORTS, HOSTS)


def judge(scene: Scene) -> Iterator[Sighting]:
    for watch, tell in ((PORTS, _port_scan), (HOSTS, _host_scan)):
        episodes = (episode.without_strays(_SHORTEST_QUIET) for episode in scene.suspects(watch))
        scans = (e for e in episodes if watch is PORTS or _is_sweep(e, scene))
        for group in concurrent(scans, by=lambda episode: (episode.actor, episode.protocol)):
            yield tell(sorted(group, key=lambda episode: -episode.items), scene)


def _port_scan(group: list[Episode], scene: Scene) -> Sighting:
    widest, whole = group[0], combined(group)
    hosts = list(dict.fromkeys(episode.target for episode in group))
    tried = wording.count(widest.items, "UDP port" if widest.protocol == UDP else "port")
    is_even = group[-1].items == widest.items
    where = hosts[0] if len(hosts) == 1 else wording.count(len(hosts), "host")
    answering = sorted(set(whole.samples["dst_port"][whole.samples["marked"]].tolist()))
    usually = scene.usually(PORTS, "items", str(LEAST_PORTS))
    return sighting(
        whole,
        "port_scan",
        f"scanned {'' if is_even else 'up to '}{tried} on {where}",
        severity=_severity(whole, scene),
        merit=whole.items / LEAST_PORTS,
        succeeded=_got_through(whole),
        reasons=(
            f"{tried} probed in {lasting(widest.seconds)}; {usually}",
            *_outcome(whole, "ports", [str(port) for port in answering]),
        ),
        technique="T1046" if scene.is_inside(whole.actor) else "T1595",
        targets=hosts,
    )


def _host_scan(group: list[Episode], scene: Scene) -> Sighting:
    widest, whole = group[0], combined(group)
    hosts = wording.count(widest.items, "host")
    if whole.protocol in (TCP, UDP):
        numbers = [str(port) for port in sorted({episode.port for episode in group})]
        noun = f"{'UDP ' if whole.protocol == UDP else ''}port{'s' * (len(numbers) > 1)}"
        action = f"scanned {hosts} on {noun} {wording.listing(numbers)}"
    else:
        action = f"swept {hosts} with {'ARP' if whole.protocol == ARP else 'pings'}"
    live = [whole.names[key] for key in whole.samples["dst"][whole.samples["marked"]].tolist()]
    answering = list(dict.fromkeys(live))
    usually = scene.usually(HOSTS, "items", str(LEAST_HOSTS))
    return sighting(
        whole,
        "host_scan",
        action,
        severity=_severity(whole, scene),
        merit=whole.items / LEAST_HOSTS,
        succeeded=_got_through(whole),
        reasons=(
            f"{hosts} probed in {lasting(widest.seconds)}; {usually}",
            *_outcome(whole, "hosts", answering),
        ),
        technique="T1018" if scene.is_inside(whole.actor) else "T1595",
        targets=list(dict.fromkeys(answering + whole.texts("dst"))),
    )


def _is_sweep(episode: Episode, scene: Scene) -> bool:
    """Whether the targets are those of a search, and not of a client whose peers are gone."""
    targets = episode.texts("dst")
    if episode.protocol == ARP:  # a router asks for every host in time, but not in a rush or a row
        is_rush = episode.items >= max(LEAST_ARP_HOSTS, episode.last - episode.start)
        return is_rush or _is_in_sequence(targets)
    subnets = Counter(re.sub(r"[.:][^.:]*$", "", target) for target in targets)
    is_dense = max(subnets.values()) >= 0.75 * len(targets)
    if is_dense or sum(map(scene.is_inside, targets)) >= len(targets) / 2:
        return True
    is_worm_port = episode.protocol == TCP and ports.REMOTE_ACCESS[episode.port]
    return bool(is_worm_port) or episode.items >= LEAST_SCATTERED_HOSTS


def _is_in_sequence(targets: list[str]) -> bool:
    numbers = sorted(
        int(last) for t in targets if re.fullmatch("[0-9]{1,3}", last := t.rpartition(".")[2])
    )
    return bool((np.diff(numbers) == 1).sum() >= 0.9 * len(targets))


def _severity(whole: Episode, scene: Scene) -> Severity:
    if not scene.is_inside(whole.actor):
        return Severity.LOW
    # Routers and inventories sweep with ARP and pings, and peer-to-peer clients with UDP.
    is_high = whole.items >= _WIDE and whole.protocol == TCP
    return Severity.HIGH if is_high else Severity.MEDIUM


def _got_through(whole: Episode) -> bool | None:
    """Finding an open port is not getting in, so a scan never makes its case a success."""
    return False if whole.succeeded is False else None


def _outcome(whole: Episode, noun: str, answering: list[str]) -> Iterator[str]:
    if answering:
        yield f"{noun} that answered include {wording.listing(answering, 10)}"
    elif whole.succeeded is False:
        yield f"none of the {noun} accepted"
