"""Cases from several sources as one incident, where they share a host or user and a time."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import chain, combinations
from typing import NamedTuple

from tocsin.alerts.cases import Case, incident
from tocsin.alerts.names import Holders, Name, Ties, spelled
from tocsin.records import files, mail
from tocsin.records.evidence import Finding, Role, Severity

_NEAR = timedelta(hours=2)
# Clocks differ, and sources date a deed by its start or by its end.
_SKEW = timedelta(minutes=5)
# A host that more actors touched is one that everybody touches.
_MOST_VISITORS = 3
# A story of more actors hangs on some name that they merely have in common.
_MOST_ACTORS = 12
# Every machine has its own.
_LOCAL_ACCOUNTS = frozenset(
    {"root", "admin", "administrator", "guest", "system", "user", "ubuntu", "ec2-user", "www-data"}
)
_NOBODY = frozenset({"somebody", "localhost", "127.0.0.1", "::1", "0.0.0.0", "-"})


class Part(NamedTuple):
    """A host or user in a finding: it acted or was acted as, or else it was only touched."""

    name: Name
    role: Role | None
    acts: bool


class _Mention(NamedTuple):
    start: datetime
    end: datetime
    case: int
    part: Part


def join_incidents(cases: Iterable[Case], ties: Ties | None = None) -> list[Case]:
    """The cases, with those that tell one story replaced by their incident."""
    cases = list(cases)
    if not _is_story(cases):
        return cases
    holders = holders_in(cases, ties)
    joined = []
    for story in _stories(cases, holders, follows_victims=True):
        parts = [story]
        if len(_actors(story)) > _MOST_ACTORS:
            parts = _stories(story, holders, follows_victims=False)
        for part in parts:
            joined += [incident(part)] if _is_story(part) else part
    return joined


def holders_in(cases: Iterable[Case], ties: Ties | None) -> Holders:
    names = (n for c in cases for f in c.timeline for n in (f.actor, *f.targets, *f.roles) if n)
    return ties.holders(set(names)) if ties else Holders()


def parts_in(kind: str, finding: Finding, holders: Holders) -> set[Part]:
    """Who acted, and whoever may have been harmed or used.

    A server that strangers try in vain all day must not make one story of them all.
    """
    if kind == files.KIND:
        return set()
    is_harmful = finding.severity > Severity.LOW and finding.succeeded is not False
    if kind == mail.KIND:  # anyone can send as alice@somewhere, so only recipients are users
        return {Part(spelled(name), Role.USER, False) for name in finding.targets if is_harmful}
    acting = {finding.actor, *_accounts_taken(finding)}
    hosts = [name for name in finding.targets if finding.roles.get(name) is Role.HOST]
    origins = [n for n, role in finding.roles.items() if role is Role.HOST and n not in hosts]
    parts = set()
    for name in filter(None, {*acting, *((*finding.targets, *origins) if is_harmful else ())}):
        role = Role.HOST if kind == "flows" else finding.roles.get(name)
        known = {spelled(name, role)}
        if holder := finding.start and holders.of(name, finding.start):
            known.add(spelled(holder, Role.HOST))
        own, realm = spelled(name, role)
        if own in _LOCAL_ACCOUNTS and not realm and role is not Role.HOST:
            known = {Name(f"{own}@{spelled(host, Role.HOST).key}") for host in hosts}
        parts |= {Part(each, role, name in acting) for each in known if each.key not in _NOBODY}
    return parts


def _accounts_taken(finding: Finding) -> list[str]:
    """Those that a host got into, and can act as from then on."""
    is_break_in = finding.succeeded and finding.severity >= Severity.HIGH
    if not is_break_in or finding.roles.get(finding.actor or "") is not Role.HOST:
        return []
    return [name for name in finding.targets if finding.roles.get(name) is Role.USER]


def _is_story(cases: Sequence[Case]) -> bool:
    """Within one source, it takes a break-in to make the deeds of two actors one story."""
    if len(cases) < 2:
        return False
    sources = {source for case in cases for source in case.sources}
    return len(sources) > 1 or any(_accounts_taken(f) for case in cases for f in case.timeline)


def _actors(cases: Iterable[Case]) -> set[str | None]:
    return {case.timeline[0].actor for case in cases}


def _stories(cases: Sequence[Case], holders: Holders, *, follows_victims: bool) -> list[list[Case]]:
    leaders = list(range(len(cases)))

    def leader(place: int) -> int:
        while leaders[place] != place:
            leaders[place] = leaders[leaders[place]]
            place = leaders[place]
        return place

    for first, *others in chain(_copies(cases), _meetings(cases, holders, follows_victims)):
        for other in others:
            leaders[leader(other)] = leader(first)
    stories = defaultdict(list)
    for place, case in enumerate(cases):
        stories[leader(place)].append(case)
    return list(stories.values())


def _copies(cases: Sequence[Case]) -> Iterator[list[int]]:
    """A file on disk, and the messages that brought it."""
    copies = defaultdict(list)
    for place, case in enumerate(cases):
        for finding in case.timeline:
            if finding.exhibit:
                copies[finding.exhibit.sha256].append(place)
    return (own for own in copies.values() if any(cases[n].kind == files.KIND for n in own))


def _meetings(
    cases: Sequence[Case], holders: Holders, follows_victims: bool
) -> Iterator[list[int]]:
    """For each spell in which a host or user acted, its cases and those that touched it."""
    deeds: dict[str, list[_Mention]] = defaultdict(list)
    visits: dict[str, list[_Mention]] = defaultdict(list)
    for place, case in enumerate(cases):
        for finding in case.timeline:
            if not (finding.start and finding.end):
                continue
            alone = finding if follows_victims else replace(finding, targets=(), roles={})
            for part in parts_in(case.kind, alone, holders):
                mention = _Mention(finding.start, finding.end, place, part)
                (deeds if part.acts else visits)[part.name.key].append(mention)
    for key, own in deeds.items():
        spells = _spells(own)
        ends = [max(mention.end for mention in spell) for spell in spells]
        visitors = defaultdict(list)
        for visit in visits.get(key, ()):
            # What a victim finished before it was touched is another matter.
            at = bisect_left(ends, visit.start - _SKEW)
            while at < len(spells) and spells[at][0].start <= visit.end + _NEAR:
                visitors[at].append(visit)
                at += 1
        for at, spell in enumerate(spells):
            yield from _without_namesakes([*spell, *_few(visitors[at], cases)])


def _spells(mentions: Iterable[_Mention]) -> list[list[_Mention]]:
    first, *later = sorted(mentions, key=lambda mention: mention.start)
    spells, until = [[first]], first.end
    for mention in later:
        if mention.start - until > _NEAR:
            spells.append([])
        spells[-1].append(mention)
        until = max(until, mention.end)
    return spells


def _few(visits: list[_Mention], cases: Sequence[Case]) -> list[_Mention]:
    """All of a few visitors. Of a crowd, only the grave ones, if those are few."""
    for least in (Severity.LOW, Severity.HIGH):
        visits = [visit for visit in visits if cases[visit.case].worst.severity >= least]
        if len(_actors(cases[visit.case] for visit in visits)) <= _MOST_VISITORS:
            return visits
    return []


def _without_namesakes(met: Sequence[_Mention]) -> Iterable[list[int]]:
    """The user backup is not the host backup, nor is alice@one.example alice@other.example."""
    roles = {mention.part.role for mention in met} - {None}
    realms = {mention.part.name.realm for mention in met} - {frozenset()}
    are_strangers = any(one.isdisjoint(other) for one, other in combinations(realms, 2))
    groups = defaultdict(list)
    for mention in met:
        name, role, _ = mention.part
        groups[len(roles) > 1 and role, are_strangers and name.realm].append(mention)
    return ([m.case for m in own] for own in groups.values() if any(m.part.acts for m in own))
