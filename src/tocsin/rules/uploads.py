"""Bulk uploads: much data leaving the site for one peer, and little coming back."""

from collections.abc import Iterator

import numpy as np

from tocsin.records import wording
from tocsin.records.evidence import Severity
from tocsin.rules import ports
from tocsin.rules.episode import Sighting, lasting, sighting
from tocsin.rules.observed import Array, Flows
from tocsin.rules.scene import Scene
from tocsin.rules.tracker import Choice, Episodes, Watch

LEAST_BYTES = 100e6
_HUGE_BYTES = 1e9
_LEAST_FLOW_BYTES = 10_000
_LEAST_RATIO = 10


def _sending(flows: Flows) -> Choice:
    is_upload = flows.sent >= np.fmax(_LEAST_FLOW_BYTES, _LEAST_RATIO * flows.received)
    where = is_upload & ~flows.is_reply & ~flows.is_one_way
    return Choice(where, (flows.src, flows.dst), flows.sent / LEAST_BYTES)


def _screen(episodes: Episodes) -> Array:
    return np.asarray(episodes.totals["sent"] / LEAST_BYTES)


UPLOADS = Watch(
    choose=_sending,
    screen=_screen,
    slots=8192,
    shortest_quiet=3600,
    longest_quiet=2 * 3600,
    keeps_all=True,
)
WATCHES = (UPLOADS,)


def judge(scene: Scene) -> Iterator[Sighting]:
    for episode in filter(scene.is_outbound, scene.suspects(UPLOADS)):
        sent = wording.size(episode.sent)
        usually = scene.usually(UPLOADS, "sent", wording.size(LEAST_BYTES), wording.size)
        # Backups, speed tests and shared videos go to web and mail ports every day.
        is_everyday = any(
            kind[episode.port] for kind in (ports.WEB, ports.WEB_ALTERNATES, ports.STANDING)
        )
        is_low = is_everyday and episode.sent < _HUGE_BYTES
        yield sighting(
            episode,
            "bulk_upload",
            f"uploaded {sent} to {episode.named_endpoint} in {lasting(episode.seconds)}",
            severity=Severity.LOW if is_low else Severity.MEDIUM,
            merit=episode.sent / LEAST_BYTES,
            succeeded=episode.succeeded or None,
            reasons=(f"{sent} sent to one peer; {usually}",),
            technique="T1048",
        )
