"""Password guessing: many sessions with a login service, each too short to have got in."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from tocsin.records import wording
from tocsin.records.evidence import Severity
from tocsin.rules.episode import Episode, Sighting, combined, concurrent, lasting, sighting
from tocsin.rules.observed import SERVICES, Array, Flows
from tocsin.rules.scene import Scene
from tocsin.rules.tracker import Choice, Episodes, Watch


class _Login(NamedTuple):
    """Sizes are bytes of payload: the least that carries a password, the most that refuses one."""

    name: str
    ports: tuple[int, ...]
    least_sent: int
    most_received: int
    least_tries: int


# Applications open many short sessions with the later ones, so those need more tries.
_LOGINS = (
    _Login("SSH", (22, 2222), 400, 6000, 15),
    _Login("Telnet", (23, 2323), 8, 1500, 15),
    _Login("RDP", (3389,), 300, 6000, 15),
    _Login("VNC", (5900, 5901), 20, 200, 15),
    _Login("FTP", (21,), 15, 500, 30),
    _Login("POP3", (110,), 15, 400, 50),
    _Login("IMAP", (143,), 15, 800, 50),
    _Login("SMB", (445,), 300, 1500, 100),
    _Login("MySQL", (3306,), 40, 250, 100),
    _Login("PostgreSQL", (5432,), 60, 300, 100),
    _Login("SQL Server", (1433,), 100, 1800, 100),
)
LEAST_SPRAYED_HOSTS = 10
_LONGEST_TRY_SECONDS = 150  # sshd waits two minutes for a password
_SHORTEST_QUIET = 180
_SLOW_SECONDS = 45
_MANY_TRIES = 100
_MOST_LOGINS = 0.1

_BY_PORT = np.full(1 << 16, -1, np.int8)
_BY_SERVICE = np.full(len(SERVICES), -1, np.int8)
for _index, _login in enumerate(_LOGINS):
    _BY_PORT[list(_login.ports)] = _index
    _BY_SERVICE[np.array(SERVICES) == _login.name.lower()] = _index
_LEAST_SENT, _MOST_RECEIVED, _LEAST_TRIES = np.array([login[2:] for login in _LOGINS]).T


def _login_of(port: Array, service: Array) -> Array:
    """The position in `_LOGINS` of each flow's service, or -1."""
    return np.where(service > 0, _BY_SERVICE.take(service), _BY_PORT.take(port))


def is_failed_login(flows: Flows) -> Array:
    is_session, got_in, _ = _classify(flows)
    return np.asarray(is_session & ~got_in)


def _classify(flows: Flows) -> tuple[Array, Array, Array]:
    """Which flows are sessions with a login service, which got in, and each one's weight."""
    login = _login_of(flows.dst_port, flows.service)
    is_session = flows.is_tcp & (login >= 0) & ~flows.failed & ~flows.is_probe & (flows.sent >= 0)
    got_in, weight = np.zeros(len(login), np.bool_), np.zeros(len(login))
    rows = np.flatnonzero(is_session)
    login, sent = login[rows], flows.sent[rows]
    is_large = np.fmax(flows.received[rows], sent / 2) > _MOST_RECEIVED[login]
    got_in[rows] = is_large | (flows.duration[rows] > _LONGEST_TRY_SECONDS)
    weight[rows] = (~got_in[rows] & (sent >= _LEAST_SENT[login])) / _LEAST_TRIES[login]
    return is_session, got_in, weight


def _sessions(flows: Flows, *, across_hosts: bool) -> Choice:
    where, got_in, weight = _classify(flows)
    if across_hosts:
        return Choice(where, (flows.src, flows.dst_port), weight * 1.5, flows.dst, got_in)
    return Choice(where, (flows.src, flows.dst, flows.dst_port), weight, marked=got_in)


def _screen_tries(episodes: Episodes) -> Array:
    totals = episodes.totals
    # Slow guessing takes more to tell from a script that polls, and never runs like clockwork.
    is_slow = totals["last"] - totals["start"] > _SLOW_SECONDS * totals["records"]
    gaps = np.diff(np.sort(episodes.samples["time"][:, :15]))
    is_scheduled = np.ptp(gaps, axis=1) < 0.1 * gaps.mean(1)
    merit = totals["weight"] / np.where(is_slow, np.where(is_scheduled, np.inf, 3), 1)
    return np.asarray(merit * (totals["marked"] <= 2 * _MOST_LOGINS * totals["records"]))


def _screen_spray(episodes: Episodes) -> Array:
    totals = episodes.totals
    is_failing = totals["marked"] <= 2 * _MOST_LOGINS * totals["records"]
    return np.asarray(totals["items"] / LEAST_SPRAYED_HOSTS * is_failing)


_logins = partial(Watch, slots=8192, shortest_quiet=_SHORTEST_QUIET, longest_quiet=3600)
TRIES = _logins(choose=partial(_sessions, across_hosts=False), screen=_screen_tries, established=15)
SPRAY = _logins(
    choose=partial(_sessions, across_hosts=True),
    screen=_screen_spray,
    established=LEAST_SPRAYED_HOSTS,
)
WATCHES = (TRIES, SPRAY)


def judge(scene: Scene) -> Iterator[Sighting]:
    for episode in scene.suspects(SPRAY):
        episode = episode.without_strays(_SHORTEST_QUIET)
        hosts = wording.count(episode.items, "host")
        usually = scene.usually(SPRAY, "items", str(LEAST_SPRAYED_HOSTS))
        reason = f"short sessions with {hosts} in {lasting(episode.seconds)}; {usually}"
        merit = episode.items / LEAST_SPRAYED_HOSTS
        yield _tell(episode, scene, "password_spraying", hosts, reason, merit)
    runs = (episode.without_strays(_SHORTEST_QUIET) for episode in scene.suspects(TRIES))
    for group in concurrent(runs, by=lambda episode: (episode.actor, episode.port)):
        episode = combined(group)
        least = _service(episode).least_tries
        tries = wording.count(episode.records - episode.marked, "short session")
        reason = (
            f"{tries} in {lasting(episode.seconds)}; {scene.usually(TRIES, 'records', str(least))}"
        )
        hosts = wording.listing(episode.texts("dst"), 2)
        yield _tell(episode, scene, "password_guessing", hosts, reason, episode.records / least)


def _service(episode: Episode) -> _Login:
    return _LOGINS[int(_login_of(episode.samples["dst_port"], episode.samples["service"]).max())]


def _tell(
    episode: Episode, scene: Scene, behaviour: str, hosts: str, reason: str, merit: float
) -> Sighting:
    service, samples = _service(episode), episode.samples
    # A real session before the guessing began is somebody's ordinary work.
    is_after_failures = np.cumsum(~samples["marked"]) >= 3
    logins = samples[samples["marked"] & is_after_failures]
    tries = episode.records - len(logins)
    action = f"guessed {service.name} passwords on {hosts}, {wording.count(tries, 'time')}"
    entered: list[str] = []
    succeeded: bool | None
    if len(logins) and episode.marked <= max(1, _MOST_LOGINS * episode.records):
        longest = logins[np.argmax(np.fmax(logins["received"], 0) + logins["sent"])]
        entered = [episode.names[key] for key in logins["dst"].tolist()]
        succeeded, action = True, f"{action}, and seems to have got in"
        outcome = (
            f"one session with {episode.names[longest['dst']]} lasted "
            f"{wording.span(float(longest['duration']))} and carried "
            f"{wording.size(float(longest['sent'] + np.fmax(longest['received'], 0)))}; "
            f"a refused login gets at most {wording.size(service.most_received)}"
        )
    elif len(logins):
        succeeded, outcome = None, f"{wording.count(episode.marked, 'session')} went further"
    else:
        succeeded, outcome = False, "no session was longer or larger than a refused login can be"
    if not scene.is_inside(episode.actor):
        severity = Severity.HIGH if succeeded else Severity.LOW
    else:
        is_brisk = tries >= _MANY_TRIES and episode.seconds <= _SLOW_SECONDS * tries
        # Automation opens a few short sessions with each of many hosts, too.
        is_hammering = is_brisk and (
            behaviour == "password_guessing" or tries >= 10 * episode.items
        )
        is_high = succeeded or (is_hammering and service.least_tries < _MANY_TRIES)
        severity = Severity.HIGH if is_high else Severity.MEDIUM
    return sighting(
        episode,
        behaviour,
        action,
        severity=severity,
        merit=merit,
        succeeded=succeeded,
        reasons=(reason, outcome),
        technique="T1110.003" if behaviour == "password_spraying" else "T1110.001",
        targets=list(dict.fromkeys(entered + episode.texts("dst"))),
    )
