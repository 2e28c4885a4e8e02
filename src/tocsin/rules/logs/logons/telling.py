"""Attacks on passwords, in words."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any

import polars as pl

from tocsin.records import wording
from tocsin.records.evidence import POINTERS_KEPT, TARGETS_KEPT, Finding, Pointer, Role, Severity
from tocsin.rules.logs.logons import attacks
from tocsin.rules.logs.logons.ledger import (
    AFTERMATH,
    EARLIEST_TIME,
    HOUR,
    LEAST_FAILURES,
    LEAST_NAMES,
    SECOND,
)

Row = Mapping[str, Any]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_GUESSING, _SPRAYING, _STUFFING, _VALID_ACCOUNT = "T1110.001", "T1110.003", "T1110", "T1078"
_NOBODY = "an unnamed account"


@dataclass(frozen=True)
class Attack:
    """A row of `attacks`, with its rows of the ledger, its successes and all that followed any."""

    facts: Row
    tries: pl.DataFrame
    entries: Sequence[Row]
    deeds: pl.DataFrame


def run(attack: Attack) -> Finding:
    facts = attack.facts
    user, failures = facts["user"] or _NOBODY, facts["failures"]
    reasons = [_volume(attack.tries)]
    if facts["is_stolen"]:
        reasons.append(f"it had guessed its way in as {user} before")
    elif facts["is_usual"]:
        reasons.append(f"{user} had logged on from there before, but this is too fast for typing")
    elif facts["was_in_use"]:
        reasons.append(f"{user} had only logged on from elsewhere")
    else:
        reasons.append(f"{user} had not logged on before in these logs")
    doubt = None
    if failures < LEAST_FAILURES:
        doubt = "somebody who had forgotten the password might fail as often"
    elif facts["is_slow"] and facts["is_private"]:
        doubt = "a program with an old password would fail at this pace too"
    finding = _finding(
        attack,
        "password_guessing",
        f"failed {wording.count(failures, 'time')} as {user}",
        ", then got in",
        failures / LEAST_FAILURES,
        [*reasons, doubt] if doubt else reasons,
        _GUESSING,
    )
    if finding.scope:
        finding = replace(finding, scope={**finding.scope, "user": _spellings(attack)})
    if not doubt:
        return finding
    # A doubtful success has the severity of a failed attack, and must stay well ahead of one.
    strength = finding.strength + bool(attack.entries)
    return replace(finding, severity=Severity(finding.severity - 1), strength=strength)


def spray(attack: Attack) -> Finding:
    names, failures = attack.tries["account"].n_unique(), attack.facts["failures"]
    entered = wording.listing(_distinct(attack.entries, "user"), 3)
    reasons = [_volume(attack.tries), f"most tried: {_commonest(attack.tries, 'user')}"]
    if attack.entries:
        reasons.append(f"{entered} had never logged on from there")
    return _finding(
        attack,
        "password_spraying",
        f"failed {wording.count(failures, 'time')} as {wording.count(names, 'account')}",
        f", then got in as {entered}",
        max(names / LEAST_NAMES, failures / attacks.BRISK),
        reasons,
        _SPRAYING,
    )


def swarm(attack: Attack) -> Finding:
    facts, entry = attack.facts, attack.entries[0]
    before = attack.tries.filter(pl.col("start") <= entry["at"])
    origins = before["origin"].n_unique()
    reasons = [_volume(before), f"busiest: {_commonest(before, 'origin')}"]
    took_part = entry["origin"] in before["origin"]
    has_stopped = facts["end"] - entry["at"] <= HOUR
    reasons.append(
        f"nobody had logged on from {entry['origin']}"
        + (", which was among those that failed" if took_part else "")
    )
    reasons.append("the guessing then stopped" if has_stopped else "the guessing went on")
    finding = _finding(
        replace(attack, tries=before),
        "distributed_guessing",
        f"got in as {entry['user']} after {origins:,} addresses had failed "
        f"{wording.count(int(before['failures'].sum()), 'time')} as that account",
        "",
        origins / attacks.LEAST_ORIGINS,
        reasons,
        _STUFFING,
    )
    scope = {"user": _spellings(attack), "origin": [*_values(before, "origin"), entry["origin"]]}
    roles = {entry["origin"]: Role.HOST, **finding.roles}
    finding = replace(finding, actor=entry["origin"], scope=scope, roles=roles)
    if took_part or has_stopped:
        return finding
    # The owner of a name that is guessed at without end may just have moved.
    return replace(finding, severity=Severity.MEDIUM, succeeded=None)


def background(tries: pl.DataFrame) -> Finding:
    origins, names = tries["origin"].n_unique(), tries["account"].drop_nulls().n_unique()
    more = "at least " * tries["account"].has_nulls()
    failures = int(tries["failures"].sum())
    who = tries["origin"][0] if origins == 1 else f"{origins:,} outside addresses"
    finding = _finding(
        Attack({}, tries, (), pl.DataFrame()),
        "background_guessing",
        f"{who} failed to log on {wording.count(failures, 'time')}, and never got in",
        "",
        1,
        (
            f"{_volume(tries)}, as any service open to the Internet receives",
            *_means(tries),
            f"busiest: {_commonest(tries, 'origin')}",
            f"{more}{wording.count(names, 'name')} tried: {_commonest(tries, 'user')}",
        ),
        _GUESSING,
    )
    scope = {"origin": _values(tries, "origin")}
    if not tries["program"].has_nulls():
        scope["program"] = _values(tries, "program")
    targets = (*_values(tries, "host")[:1], *_totals(tries, "origin")["origin"][:TARGETS_KEPT])
    roles = dict.fromkeys(targets, Role.HOST)
    finding = replace(finding, targets=targets[:TARGETS_KEPT], scope=scope, roles=roles)
    return replace(finding, actor=None, severity=Severity.LOW)


def _means(tries: pl.DataFrame) -> Iterator[str]:
    origins, guessers = tries["origin"].n_unique(), tries.filter("has_guessed")["origin"].n_unique()
    if not guessers:
        yield "only names or keys were tried, and no passwords"
    elif others := origins - guessers:
        yield f"{guessers:,} of them guessed passwords, and {others:,} only tried names or keys"


def stale(runs: pl.DataFrame) -> str:
    totals = runs.group_by("user", "origin").agg(pl.col("failures").sum())
    worst = totals.sort("failures", "user", "origin", descending=[True, False, False])
    pairs = [f"{user or _NOBODY} from {origin} ({n:,})" for user, origin, n in worst.iter_rows()]
    return f"Failed logons taken for old or mistyped passwords: {wording.listing(pairs)}."


def _finding(
    attack: Attack,
    behaviour: str,
    action: str,
    if_entered: str,
    merit: float,
    reasons: Sequence[str],
    technique: str,
) -> Finding:
    tries, entries = attack.tries, attack.entries
    origin, is_local = tries["origin"][0], tries["is_local"][0]
    # The successes come first, as the records to look at.
    pointers = [*entries, *_first_records(tries)][:POINTERS_KEPT]
    start, end = tries.select(pl.col("start").min(), pl.col("end").max()).row(0)
    names = _distinct(entries, "user") or _totals(tries, "user")["user"][:3].to_list()
    hosts = [*_distinct(entries, "host"), *_values(tries, "host")]
    where = {"host" if is_local else "origin": [origin]}
    return Finding(
        behaviour=behaviour,
        actor=origin or "somebody",
        action=action + (if_entered if entries else ""),
        targets=tuple(filter(None, dict.fromkeys([*names, *hosts])))[:TARGETS_KEPT],
        start=_time(start),
        end=_time(max([end, *(entry["at"] for entry in entries)])),
        records=int(tries["failures"].sum()) + len(entries),
        severity=Severity.HIGH if entries else Severity.MEDIUM,
        # However long it went on, a failed attack ranks under one that worked.
        strength=math.log10(max(merit, 1)) if entries else -1 / max(merit, 1),
        succeeded=bool(entries),
        reasons=(*reasons, *dict.fromkeys(_aftermath(attack))),
        pointers=tuple(Pointer(p["source"], p["record"], p["line"]) for p in pointers),
        techniques=(_VALID_ACCOUNT, technique) if entries else (technique,),
        scope=where if origin else {},
        roles=dict.fromkeys([origin, *hosts], Role.HOST) | dict.fromkeys(names, Role.USER),
    )


def _first_records(tries: pl.DataFrame) -> list[Row]:
    earliest = tries.sort("start", maintain_order=True)["pointers"].head(POINTERS_KEPT)
    return sorted((p for some in earliest.to_list() for p in some), key=lambda p: p["at"])


def _volume(tries: pl.DataFrame) -> str:
    start, end, failures = tries.select(
        pl.col("start").min(), pl.col("end").max(), pl.col("failures").sum()
    ).row(0)
    text = wording.count(failures, "failed logon")
    if hosts := _values(tries, "host"):
        text += f" on {wording.listing(hosts, 3)}"
    if _time(start) and end > start:
        text += f" in {wording.span((end - start) / SECOND)}"
    return text


def _aftermath(attack: Attack) -> Iterator[str]:
    for entry in attack.entries[:3]:
        moment = _time(entry["at"])
        details = (
            entry["host"] and f" on {entry['host']}",
            entry["method"] and f" by {entry['method']}",
            f" at {moment:%Y-%m-%d %H:%M:%S} UTC" if moment else None,
        )
        yield f"got in as {entry['user'] or _NOBODY}{''.join(filter(None, details))}"
        deeds = attack.deeds.filter(
            pl.col("account") == entry["account"],
            pl.col("at").is_between(entry["at"], entry["at"] + AFTERMATH),
        )
        told = [
            f"{action or 'used'}: {thing}" for action, thing in deeds["action", "object"].rows()
        ]
        if told:
            yield f"next, that account: {'; '.join(list(dict.fromkeys(told))[:5])}"
    told_hosts = _distinct(attack.entries[:3], "host")
    if others := _distinct(attack.entries, "host")[len(told_hosts) :]:
        yield f"also got in on {wording.listing(others)}"


def _time(clock: int) -> datetime | None:
    return _EPOCH + timedelta(microseconds=clock) if clock >= EARLIEST_TIME else None


def _totals(tries: pl.DataFrame, name: str) -> pl.DataFrame:
    totals = tries.drop_nulls(name).group_by(name).agg(pl.col("failures").sum())
    return totals.sort("failures", name, descending=[True, False])


def _values(tries: pl.DataFrame, name: str) -> list[str]:
    return _totals(tries, name)[name].to_list()


def _commonest(tries: pl.DataFrame, name: str) -> str:
    totals = _totals(tries, name)
    return wording.listing([f"{value or _NOBODY} ({n:,})" for value, n in totals.iter_rows()])


def _distinct(entries: Sequence[Row], name: str) -> list[str]:
    return list(dict.fromkeys(entry[name] for entry in entries if entry[name]))


def _spellings(attack: Attack) -> list[str]:
    return list(dict.fromkeys([*_values(attack.tries, "user"), *_distinct(attack.entries, "user")]))
