"""The store may repeat a finding, but never takes one attack for another."""

import pytest

from tests.alerts.findings import finding
from tests.store.making import beacon, everything, flows, logons
from tocsin.records.evidence import Pointer, Role, Severity
from tocsin.store import Status

ORIGIN = "198.51.100.7"
ROLES = dict.fromkeys([ORIGIN, "web", "db"], Role.HOST) | dict.fromkeys(["al", "root"], Role.USER)
ELSEWHERE = {"pointers": (Pointer("other.log", 900, 901),)}
WITHIN = {"minute": 2, "minutes": 3, "records": 9, **ELSEWHERE}


def guessing(*targets, minutes=10, **changes):
    return logons(targets=targets, roles=ROLES, minutes=minutes, **changes)


def sweep(subnet, first=1, minutes=10, **changes):
    targets = tuple(f"10.{subnet}.0.{first + n}" for n in range(5))
    return flows(finding(behaviour="host_scan", targets=targets, minutes=minutes, **changes))


def crowd(*origins, **changes):
    targets, scope = ("web", *origins[:4]), {"origin": sorted(origins)}
    return logons(actor=None, targets=targets, scope=scope, roles={}, **changes)


def told(store):
    return [f for case in everything(store).values() for f in case.timeline]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    "cases",
    [
        (guessing("root", "web"), guessing("root", "db", **WITHIN)),
        (guessing("root", "web"), guessing("root", "db", minutes=3, records=9)),
        (guessing("root", "web"), guessing("al", "web", **WITHIN)),
        (guessing("root", "web"), guessing("root", "web", "db", **WITHIN)),
        (guessing("root", "web"), guessing("root", "web", log="web access log", **WITHIN)),
        (
            guessing("root", "web", "db", succeeded=True),
            guessing("root", "db", succeeded=True, **WITHIN),
        ),
        (sweep(1), sweep(2, **WITHIN)),
        (sweep(1, scope={"protocol": [6]}), sweep(1, scope={"protocol": [17]}, **WITHIN)),
        (sweep(1, scope={"dst_port": [22]}), sweep(1, **WITHIN)),
        (sweep(1), flows(finding(behaviour="anomaly", targets=(), **WITHIN))),
    ],
)
def test_different_attacks_at_one_time_both_stay(store, cases, order):
    for case in cases[::order]:
        store.put([case])
    assert sorted(map(ascii, told(store))) == sorted(ascii(case.worst) for case in cases)
    assert store.put(cases).known == 2


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("whole", "part"),
    [
        (guessing("root", "web", "db"), guessing("root", "db", **WITHIN)),
        (guessing("root", "web", succeeded=True), guessing("al", "web", minutes=3, records=9)),
        (sweep(1), sweep(1, first=50, minutes=3, records=9)),
        (crowd(*"abcdef", minutes=10), crowd(*"fedc", **WITHIN)),
    ],
)
def test_a_part_of_an_attack_is_not_told_beside_the_whole(store, whole, part, order):
    for case in (whole, part)[::order]:
        store.put([case])
    assert told(store) == [whole.worst]
    assert store.put([part, whole]).known == 2


def test_a_break_in_outlives_more_failures_from_another_log(store):
    store.put([guessing("root", "web", succeeded=True, severity=Severity.HIGH, **WITHIN)])
    store.put([guessing("root", "web", succeeded=False)])
    assert [(f.succeeded, f.severity) for f in told(store)] == [(True, Severity.HIGH)]


GROWN = {"minutes": 60, "records": 900}


@pytest.mark.parametrize("is_threat", [True, False])
@pytest.mark.parametrize(
    ("seen", "later", "is_back"),
    [
        (guessing("al", "web"), guessing("al", "web", **GROWN), False),
        (sweep(1), sweep(1, first=50, **GROWN), False),
        (guessing("al", "web"), guessing("root", "web", minute=5, **ELSEWHERE), True),
        (guessing("al", "web"), guessing("al", "root", "web", **GROWN), True),
        (guessing("al", "web"), guessing("al", "web", succeeded=True, **GROWN), True),
        (guessing("al", "web"), guessing("al", "web", severity=Severity.HIGH, **GROWN), True),
        (sweep(1), sweep(2, **WITHIN), True),
        (sweep(1, succeeded=True), sweep(1, first=50, succeeded=True, **GROWN), True),
        (sweep(1, severity=Severity.HIGH), flows(beacon(minute=1)), True),
    ],
)
def test_a_verdict_covers_only_what_its_giver_saw(store, seen, later, is_back, is_threat):
    status = store.mark(*store.put([seen]).ids, is_threat).status
    store.put([later])
    listed = store.case(seen.id).listed
    assert (listed.status, listed.is_back) == (Status.OPEN if is_back else status, is_back)
    assert store.mark(seen.id, is_threat).status is status


@pytest.mark.parametrize("verdicts", [(True, False), (False, True)])
def test_halves_with_different_verdicts_are_open_again_once_they_are_one(store, verdicts):
    halves = store.put([flows(beacon()), flows(beacon(minute=300))]).ids
    for half, verdict in zip(halves, verdicts, strict=True):
        store.mark(half, verdict)
    (whole,) = store.put([flows(beacon(minutes=301, records=9000))]).ids
    stored = store.case(whole)
    assert (stored.status, stored.confirmed, stored.dismissed) == (Status.OPEN, None, None)
    assert store.mark(whole, False).status is Status.FALSE
