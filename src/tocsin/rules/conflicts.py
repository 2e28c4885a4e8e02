"""Address conflicts: two hardware addresses claiming one IP address in ARP."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

import numpy as np

from tocsin.records import wording
from tocsin.records.evidence import Severity
from tocsin.rules.episode import Episode, Sighting, combined, concurrent, lasting, sighting
from tocsin.rules.observed import ARP, Array, Flows
from tocsin.rules.scene import Scene
from tocsin.rules.tracker import Choice, Episodes, Watch

QUIET_SECONDS = 900
# DHCP hands an address on to another device, but not as soon as this after its last use.
_HANDOVER_SECONDS = 60


def _claims(flows: Flows) -> Choice:
    return Choice((flows.protocol == ARP) & (flows.name != 0), (flows.src,), 0.5, flows.name)


def _screen(episodes: Episodes) -> Array:
    return np.asarray(episodes.totals["items"] / 2)


CLAIMS = Watch(
    choose=_claims,
    screen=_screen,
    slots=8192,
    shortest_quiet=QUIET_SECONDS,
    longest_quiet=QUIET_SECONDS,
    keeps_changes=True,
)
WATCHES = (CLAIMS,)


def judge(scene: Scene) -> Iterator[Sighting]:
    # A host that has no address yet asks from 0.0.0.0.
    contested = [e for e in scene.suspects(CLAIMS) if e.actor != "0.0.0.0" and _is_contested(e)]
    for group in concurrent(contested, by=_challenger, slack=0):
        whole, challenger = combined(group), _challenger(group[0])
        addresses = list(dict.fromkeys(episode.actor for episode in group))
        owners = [mac for mac in whole.texts("name") if mac != challenger]
        # To sit between two hosts, a spoofer must claim to be both at once.
        onsets = sorted(_onset(episode) for episode in group)
        is_spoofing = bool((np.diff(onsets) <= _HANDOVER_SECONDS).any())
        if not is_spoofing and len(group) > 1:
            yield from (_conflict(episode) for episode in group)
        elif not is_spoofing:
            yield _conflict(whole)
        else:
            yield sighting(
                replace(whole, start=onsets[0]),
                "address_conflict",
                f"claimed {wording.listing(addresses)} at once, as ARP spoofing does",
                severity=Severity.HIGH,
                merit=len(addresses),
                succeeded=None,
                reasons=(f"they were in use by {wording.listing(owners)}",),
                technique="T1557.002",
                actor=challenger,
                targets=addresses,
            )


def _conflict(episode: Episode) -> Sighting:
    owners, episode = episode.texts("name"), replace(episode, start=_onset(episode))
    return sighting(
        episode,
        "address_conflict",
        f"was claimed by {wording.listing(owners)}",
        severity=Severity.MEDIUM if len(_turns(episode)) > 4 else Severity.LOW,
        merit=len(_turns(episode)) / 2,
        succeeded=None,
        reasons=(
            f"{wording.number(episode.items)} hardware addresses in {lasting(episode.seconds)}; "
            "usually 1",
        ),
        technique="T1557.002",
        targets=owners,
    )


def _turns(episode: Episode) -> list[int]:
    """The claimants, each time that one takes over."""
    return [name for name, _ in groupby(episode.samples["name"].tolist())]


def _challenge(episode: Episode) -> int:
    """The position of the first sample that is not the first claimant's."""
    return int(np.argmax(episode.samples["name"] != episode.samples["name"][0]))


def _challenger(episode: Episode) -> str:
    return episode.names[episode.samples["name"][_challenge(episode)]]


def _onset(episode: Episode) -> float:
    return float(episode.samples["time"][_challenge(episode)])


def _is_contested(episode: Episode) -> bool:
    turns, before = _turns(episode), episode.samples[: _challenge(episode)]
    if len(turns) > len(set(turns)):  # an earlier claimant came back
        return True
    last_use = (before["time"] + before["duration"]).max(initial=-np.inf)
    return bool(_onset(episode) - last_use <= _HANDOVER_SECONDS)
