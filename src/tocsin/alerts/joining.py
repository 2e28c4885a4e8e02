"""Cases from several kinds of record as one incident, where they share a name and a time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from tocsin.alerts.cases import Case, incident
from tocsin.records import mail
from tocsin.records.evidence import NO_SENDER, Finding, Role, Severity

_NEAR = timedelta(hours=2)


class _Mention(NamedTuple):
    start: datetime
    end: datetime
    case: int


def join_incidents(cases: Iterable[Case]) -> list[Case]:
    """The cases, with those that tell one story replaced by their incident."""
    cases = list(cases)
    if len({case.kind for case in cases}) < 2:
        return cases
    leaders = list(range(len(cases)))

    def leader(place: int) -> int:
        while leaders[place] != place:
            leaders[place] = leaders[leaders[place]]
            place = leaders[place]
        return place

    for first, *others in _meetings(cases):
        for other in others:
            leaders[leader(other)] = leader(first)
    stories = defaultdict(list)
    for place, case in enumerate(cases):
        stories[leader(place)].append(case)
    return [
        joined
        for story in stories.values()
        for joined in ([incident(story)] if len({case.kind for case in story}) > 1 else story)
    ]


def _meetings(cases: Sequence[Case]) -> Iterator[list[int]]:
    """Cases that name one host or user with no long pause between, or that show one file."""
    mentions, copies = defaultdict(list), defaultdict(list)
    for place, case in enumerate(cases):
        for finding in case.timeline:
            if finding.exhibit:
                copies[finding.exhibit.sha256].append(place)
            if finding.start and finding.end:
                for name in names_in(case.kind, finding):
                    mentions[name].append(_Mention(finding.start, finding.end, place))
    yield from copies.values()
    for first, *later in map(sorted, mentions.values()):
        met, until = [first.case], first.end
        for mention in later:
            if mention.start - until > _NEAR:
                yield met
                met = []
            met.append(mention.case)
            until = max(until, mention.end)
        yield met


def names_in(kind: str, finding: Finding) -> set[str]:
    """Who acted, and whoever may have been harmed, as other sources would spell them.

    A server that strangers try all day must not make one story of them all.
    """
    is_harmful = finding.severity > Severity.LOW and finding.succeeded is not False
    targets = finding.targets if is_harmful else ()
    if kind == mail.KIND:  # anyone can send as alice@somewhere, so only recipients are users
        names = {finding.actor or NO_SENDER, *targets, *map(_account, targets)}
        return names - {NO_SENDER}
    names = set()
    for name in filter(None, (finding.actor, *targets)):
        is_named_host = finding.roles.get(name) is Role.HOST and name[-1].isalpha()
        names.add(name.partition(".")[0].lower() if is_named_host else _account(name))
    return names


def _account(name: str) -> str:
    r"""CORP\Alice and alice@example.com are alice."""
    return name.rpartition("\\")[2].partition("@")[0].lower() or name
