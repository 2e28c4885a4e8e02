import random
from datetime import date, timedelta

import pytest

from tests.alerts.findings import NOON, finding
from tests.store.making import SHA256, a_file, an_incident, beacon, flows, logons
from tocsin.alerts.cases import rank
from tocsin.records.errors import InputError
from tocsin.records.evidence import Severity
from tocsin.store import NotFoundError, Query, Status

HOSTILE = 'x\'); DROP TABLE cases; -- "a" OR * \0 \ud800 %'
CASES = {
    "scan": flows(finding(actor="10.0.7.1", severity=Severity.LOW)),
    "beacon": flows(beacon("2001:db8::9", minute=1440, actor="10.0.7.2", strength=2.0)),
    "logons": logons(reasons=(HOSTILE,), severity=Severity.HIGH),
    "file": a_file(),
}


@pytest.mark.parametrize(
    ("filters", "names"),
    [
        ({"severities": [Severity.HIGH, Severity.LOW]}, "logons scan"),
        ({"kinds": ["flows"]}, "beacon scan"),
        ({"subject": "10.0.7.0/24"}, "beacon scan"),
        ({"subject": "2001:DB8:0::9"}, "beacon"),
        ({"subject": "Admin"}, "logons"),
        ({"subject": SHA256}, "file"),
        ({"subject": "10.0.7"}, ""),
        ({"text": "SCANN 10.0.7"}, "scan"),
        ({"text": HOSTILE}, "logons"),
        ({"text": "scanned OR called"}, ""),
        ({"subject": HOSTILE, "kinds": [HOSTILE]}, ""),
        ({"day": date(2026, 3, 4)}, "beacon"),
        ({"since": NOON + timedelta(seconds=30), "until": NOON + timedelta(days=1)}, "logons scan"),
        ({"statuses": [Status.TRUE]}, ""),
    ],
)
def test_filters(store, filters, names):
    store.put(CASES.values())
    page = store.queue(Query(**filters))
    assert [case.id for case in page.cases] == [CASES[name].id for name in names.split()]
    assert page.total == len(page.cases)


def test_each_count_leaves_out_its_own_filter(store):
    store.put(CASES.values())
    store.mark(CASES["scan"].id, False)
    page = store.queue(Query(kinds=["flows"]))
    assert page.statuses == {"open": 1, "false": 1}
    assert page.kinds == {"flows": 1, "events": 1, "files": 1}
    assert page.days == {date(2026, 3, 4): {Severity.MEDIUM: 1}}


def test_pages_follow_the_order_of_a_scan(store):
    chance = random.Random(0)
    cases = [
        flows(
            finding(
                actor=f"10.1.0.{n}",
                severity=chance.choice(list(Severity)),
                strength=chance.choice([-1.5, -0.1, 0.0, 0.3, 12.0]),
                behaviour=chance.choice(["anomaly", "flood"]),
            )
        )
        for n in range(60)
    ]
    store.put(cases := [*cases, an_incident()])
    pages = (store.queue(Query(limit=25, offset=n)).cases for n in (0, 25, 50, 10**30))
    assert [case.id for page in pages for case in page] == [c.id for c in rank(cases, 99)[0]]


def test_a_case_is_found_by_the_start_of_its_id_if_that_is_its_alone(store):
    ids = store.put([flows(finding(actor=f"10.1.0.{n}")) for n in range(17)]).ids
    assert store.case(ids[0][:6].upper()).id == ids[0]
    with pytest.raises(InputError, match="several ids start with"):
        store.case(max("0123456789abcdef", key=[each[0] for each in ids].count))
    for wrong in ("", "%", HOSTILE):
        with pytest.raises(NotFoundError):
            store.case(wrong)


def test_related_cases_name_the_actor(store):
    later, victim = (
        flows(beacon(minute=600)),
        flows(finding(actor="10.9.9.9", targets=("10.0.0.5",))),
    )
    store.put([flows(), later, victim, logons()])
    assert [case.id for case in store.related(flows().id)] == [victim.id, later.id]
