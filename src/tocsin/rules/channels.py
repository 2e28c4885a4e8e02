"""One host calling one port of one peer: beacons, endless retries and long-kept channels."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from tocsin.records import wording
from tocsin.records.evidence import Severity
from tocsin.records.flows import TCP, UDP
from tocsin.rules import ports
from tocsin.rules.episode import Episode, Sighting, combined, concurrent, lasting, sighting
from tocsin.rules.observed import ARP, SERVICES, Array, Flows
from tocsin.rules.rhythm import RHYTHM, median, rhythm
from tocsin.rules.scene import Scene
from tocsin.rules.tracker import Choice, Episodes, Watch

LEAST_BEATS = 6
LEAST_EVIDENCE = 3.5
LEAST_RETRIES = 30
LEAST_OPEN_SECONDS = 4 * 3600
_MANY_RETRIES = 100
_LEAST_WEB_SECONDS = 600
_CLOCKWORK_JITTER = 0.015
# A destination that this many of the site's hosts call alike is some shared software's.
_CROWD = 3
_LEAST_DOWNLOAD_BYTES = 20_000

# The merits are how many times over each behaviour's threshold is met.
_MEASURES = np.dtype([*RHYTHM.descr, ("beacon", "f8"), ("retries", "f8"), ("kept", "f8")])


def _calls(flows: Flows) -> Choice:
    is_routine = (flows.is_udp & ports.HOUSEKEEPING.take(flows.dst_port)) | flows.is_one_way
    where = ~is_routine & ~flows.is_reply & (flows.protocol != ARP)
    by = flows.src, flows.dst, flows.protocol, flows.dst_port
    return Choice(where, by, 1 / LEAST_BEATS + flows.duration / LEAST_OPEN_SECONDS)


def _measure(episodes: Episodes) -> Array:
    totals, samples, is_sample = *episodes, episodes.is_sample
    port, protocol = samples["dst_port"][:, 0], samples["protocol"][:, 0]
    has_port = np.isin(protocol, (TCP, UDP)) & (port > 0)
    is_web = ports.WEB[port] | ~has_port
    is_odd = ~is_web & ~ports.STANDING[port]
    failing = totals["failed"] >= 0.9 * totals["records"]

    beat = rhythm(samples, is_sample)
    # A beacon may share its channel with other traffic, from which its size sets it apart.
    usual = beat["size"][:, None]
    is_alike = is_sample & (abs(samples["sent"] - usual) <= 0.25 * usual + 32)
    mixed = np.flatnonzero((is_alike.sum(1) >= 2 * LEAST_BEATS) & (is_alike != is_sample).any(1))
    alike = rhythm(samples.take(mixed, 0), is_alike[mixed])
    is_clearer = alike["evidence"] > np.maximum(beat["evidence"][mixed], 2 * LEAST_EVIDENCE)
    beat[mixed[is_clearer]] = alike[is_clearer]

    result = np.zeros(len(totals), _MEASURES)
    result[list(RHYTHM.names or ())] = beat
    # A real timer gains evidence with every beat, so more is asked of a longer run.
    doubt = np.clip((beat["beats"] - 10) / 6, 0, 1.5)
    evidence = beat["evidence"] + (beat["size_spread"] <= 0.1) - doubt
    is_timer = (beat["beats"] >= LEAST_BEATS) & (totals["last"] - totals["start"] >= 120)
    is_caller = is_odd | (is_web & has_port & ~_is_ordinary_web(episodes, beat))
    result["beacon"] = evidence / LEAST_EVIDENCE * (is_timer & is_caller)

    # Unanswered UDP is a failure only where nothing suggests that it is one-way by design.
    least = np.where(is_odd, LEAST_RETRIES, _MANY_RETRIES)
    is_endless = failing & (totals["last"] - totals["start"] >= 60) & ((protocol == TCP) | is_odd)
    result["retries"] = totals["failed"] / least * is_endless

    is_interactive = ports.REMOTE_ACCESS[port] | ports.WEB_ALTERNATES[port]
    held = np.minimum(totals["open_seconds"], totals["end"] - totals["start"])
    is_held = is_odd & ~is_interactive & (protocol == TCP) & (totals["answered"] > 0)
    result["kept"] = held / LEAST_OPEN_SECONDS * is_held
    return result


def _is_ordinary_web(episodes: Episodes, beat: Array) -> Array:
    """The regular web traffic of ordinary software."""
    samples, is_sample = episodes.samples, episodes.is_sample
    held, received = (
        median(np.where(is_sample, samples[f], np.nan)) for f in ("duration", "received")
    )
    is_long_poll = (held > 20) & (episodes.totals["failed"] < episodes.totals["records"] / 2)
    # A page or a player fetches in bursts, or at a steady pace for a few minutes.
    totals = episodes.totals
    seconds, paced = totals["last"] - totals["start"], totals["records"] * beat["period"]
    is_session = (np.minimum(seconds, paced) < _LEAST_WEB_SECONDS) | (paced > 3 * seconds)
    is_content = (beat["size_spread"] > 0.3) | (received > 100_000)
    # A request too short to hold a browser's headers, sent by the clock.
    is_connectivity_check = (
        (samples["dst_port"][:, 0] == 80)
        & (beat["size"] <= 160)
        & (beat["jitter"] <= _CLOCKWORK_JITTER)
        & (beat["period"] >= 25)
    )
    return np.asarray(is_long_poll | is_session | is_content | is_connectivity_check)


def _screen(episodes: Episodes) -> Array:
    measures = _measure(episodes)
    return np.asarray(np.fmax.reduce([measures[name] for name in ("beacon", "retries", "kept")]))


CHANNELS = Watch(
    choose=_calls,
    screen=_screen,
    slots=98304,
    shortest_quiet=1800,
    longest_quiet=6 * 3600,
    established=2 * LEAST_BEATS,
    keeps_all=True,
)
WATCHES = (CHANNELS,)


def judge(scene: Scene) -> Iterator[Sighting]:
    suspects = list(zip(scene.suspects(CHANNELS), scene.measured(CHANNELS, _measure), strict=True))
    callers = defaultdict(set)
    for episode, _ in suspects:
        callers[episode.endpoint].add(episode.actor)
    retries, controllers = {}, []
    for episode, measures in suspects:
        is_outbound = scene.is_outbound(episode)
        crowd = len(callers[episode.endpoint])
        if is_outbound and measures["kept"] >= 1:
            found = _kept_channel(episode, measures, crowd)
        elif measures["retries"] >= 1 and (is_outbound or episode.protocol == TCP):
            episode = episode.without_strays(_LEAST_WEB_SECONDS)
            retries[id(episode)] = episode, measures
            continue
        elif is_outbound and measures["beacon"] >= 1:
            if crowd >= _CROWD and ports.WEB[episode.port] and _is_clockwork(measures):
                continue
            found = _beacon(episode.without_strays(_LEAST_WEB_SECONDS), measures, crowd)
        else:
            continue
        yield found
        if found.finding.severity > Severity.LOW:
            controllers.append(episode)
    failing = (episode for episode, _ in retries.values())
    for group in concurrent(failing, by=lambda e: (e.actor, _retry_severity(e, scene))):
        for part in [group] if len(group) > _CROWD else [[episode] for episode in group]:
            longest = max(part, key=lambda episode: episode.records)
            yield _retries(part, *retries[id(longest)], scene)
    yield from _downloads(controllers, scene)


def _is_clockwork(measures: np.void) -> bool:
    return bool(measures["jitter"] <= _CLOCKWORK_JITTER)


def _company(crowd: int) -> Iterator[str]:
    if crowd > 1:
        yield f"{wording.count(crowd - 1, 'other host')} did likewise"


def _beacon(episode: Episode, measures: np.void, crowd: int) -> Sighting:
    every = f"every {wording.span(measures['period'])}"
    # Updaters and telemetry call web ports by the clock; an implant adds jitter to hide.
    is_likely_software = ports.WEB[episode.port] and (_is_clockwork(measures) or crowd >= _CROWD)
    reasons = [
        f"intervals vary by {wording.share(round(measures['jitter'], 3))} over "
        f"{lasting(episode.seconds)}; unscheduled ones vary by about 70%"
    ]
    if measures["size"] > 0:
        spread = wording.share(round(measures["size_spread"], 3))
        reasons.append(f"each call sends {wording.size(measures['size'])}, give or take {spread}")
    return sighting(
        episode,
        "beacon",
        f"called {episode.named_endpoint} {every}, {wording.count(episode.records, 'time')}"
        + (", and never connected" if episode.succeeded is False else ""),
        severity=Severity.LOW if is_likely_software else Severity.MEDIUM,
        merit=max(measures["beacon"], episode.records / LEAST_BEATS),
        succeeded=episode.succeeded,
        reasons=(*reasons, *_company(crowd)),
        technique="T1071" if ports.WEB[episode.port] else "T1571",
    )


def _kept_channel(episode: Episode, measures: np.void, crowd: int) -> Sighting:
    held = wording.span(measures["kept"] * LEAST_OPEN_SECONDS)
    reasons = [
        f"open for {held} on an unusual port; the threshold is {wording.span(LEAST_OPEN_SECONDS)}"
    ]
    is_irc = ports.IRC[episode.port] or SERVICES.index("irc") in episode.samples["service"]
    if is_persistent := episode.failed >= _MANY_RETRIES:
        reasons.append(
            f"it connected {wording.count(episode.answered, 'time')}, and failed to "
            f"{wording.count(episode.failed, 'time')}"
        )
    if is_irc:
        reasons.append("IRC, which botnets use for control")
    # Remote desktops, games and chat hold odd ports open too, but do not fight to get back.
    is_likely_software = not is_irc and not is_persistent and crowd >= _CROWD
    is_high = is_persistent and (is_irc or crowd < _CROWD)
    return sighting(
        episode,
        "long_channel",
        f"kept a channel to {episode.named_endpoint} for {lasting(episode.seconds)}",
        severity=Severity.HIGH
        if is_high
        else Severity.LOW
        if is_likely_software
        else Severity.MEDIUM,
        merit=max(measures["kept"], episode.failed / LEAST_RETRIES),
        succeeded=True,
        reasons=(*reasons, *_company(crowd)),
        technique="T1571",
    )


def _retry_severity(episode: Episode, scene: Scene) -> Severity:
    if not scene.is_outbound(episode) or ports.WEB[episode.port] or ports.STANDING[episode.port]:
        return Severity.LOW
    is_hammering = episode.failed >= max(_MANY_RETRIES, episode.seconds / 60)
    return Severity.HIGH if is_hammering and episode.protocol == TCP else Severity.MEDIUM


def _retries(group: list[Episode], longest: Episode, measures: np.void, scene: Scene) -> Sighting:
    whole = combined(group)
    period = measures["period"]
    if not measures["evidence"] >= LEAST_EVIDENCE:
        pace = f"about every {wording.span((longest.last - longest.start) / (longest.records - 1))}"
    else:
        pace = f"every {wording.span(round(period) if period >= 1.5 else period)}"
    others = f" and {wording.count(len(group) - 1, 'other')}" if len(group) > 1 else ""
    connected = wording.count(whole.answered, "time")
    ending = f"connected only {connected}" if whole.answered else "never connected"
    refused = whole.samples["refused"].mean() >= 0.5
    severity = _retry_severity(longest, scene)
    least = round(longest.failed / measures["retries"])
    per_beat = longest.records * period / max(longest.last - longest.start, 1)
    is_in_bursts = measures["evidence"] >= LEAST_EVIDENCE and per_beat >= 1.5
    return sighting(
        whole,
        "failed_retries",
        f"retried {longest.endpoint}{others} {pace}, {wording.count(whole.records, 'time')}, "
        f"and {ending}",
        severity=severity,
        merit=whole.failed / least,
        succeeded=whole.succeeded,
        reasons=(
            f"{wording.count(whole.failed, 'flow')} {'refused' if refused else 'unanswered'} in "
            f"{lasting(whole.seconds)}; {scene.usually(CHANNELS, 'failed', str(least))}",
            *([f"each try is a burst of about {round(per_beat)} flows"] if is_in_bursts else []),
        ),
        technique="T1571" if severity > Severity.LOW else None,
    )


def _downloads(controllers: list[Episode], scene: Scene) -> Iterator[Sighting]:
    """What a host fetched from its controller's other ports, which is often the implant itself."""
    pairs = {(int(e.samples["src"][0]), int(e.samples["dst"][0])): e for e in controllers}
    # A web server hosts many things, so only a controller on another port taints its address.
    pairs = {pair: episode for pair, episode in pairs.items() if not ports.WEB[episode.port]}
    if not pairs:
        return
    taken = {(episode.actor, episode.endpoint) for episode in controllers}
    actors, peers = np.array(list(pairs), np.uint64).T

    def wanted(census: Episodes) -> Array:
        is_pair = np.isin(census.samples["src"], actors) & np.isin(census.samples["dst"], peers)
        return np.asarray(is_pair & (census.totals["received"] >= _LEAST_DOWNLOAD_BYTES))

    for episode in scene.search(CHANNELS, wanted):
        control = pairs.get((int(episode.samples["src"][0]), int(episode.samples["dst"][0])))
        is_near = control and control.start - 3600 <= episode.start <= control.end
        if control and is_near and (episode.actor, episode.endpoint) not in taken:
            yield sighting(
                episode,
                "download",
                f"downloaded {wording.size(episode.received)} from {episode.named_endpoint}",
                severity=Severity.MEDIUM,
                merit=1,
                succeeded=True,
                reasons=(f"the same peer as its channel to port {control.port}",),
                technique="T1105",
            )
