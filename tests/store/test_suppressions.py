from datetime import UTC, datetime, timedelta

import pytest

from tests.alerts.findings import finding
from tests.store.making import SHA256, a_file, an_incident, beacon, flows, logons
from tocsin.alerts.cases import Case
from tocsin.alerts.suppression import scopes_for, sift
from tocsin.records.errors import InputError
from tocsin.records.evidence import Severity
from tocsin.store import Query, Status, Suppression, suppressions
from tocsin.store.documents import ticks

CASES = {
    "beacon": flows(beacon()),
    "sweep": flows(finding(actor="10.0.9.1", targets=tuple(f"10.0.1.{n}" for n in range(5)))),
    "pair": flows(finding(actor="10.0.9.2", targets=("10.0.1.1", "10.0.2.1"))),
    "logons": logons(),
    "sudo": logons(actor="Admin", behaviour="sudo_shell", targets=("web",), roles={}, scope={}),
    "mail": Case("mail", (finding(actor="a@news.example.com", targets=("b@example.org",)),)),
    "lookalike": Case("mail", (finding(actor="a@notexample.com", targets=()),)),
    "file": a_file(),
}


@pytest.mark.parametrize(
    ("scope", "names"),
    [
        ({"host": "10.0.0.5"}, "beacon"),
        ({"host": "::ffff:10.0.0.5"}, "beacon"),
        ({"host": "10.0.0.0/16"}, "beacon sweep pair"),
        ({"host": "10.0.0.0/16", "behaviour": "Port scan"}, "sweep pair"),
        ({"host": "203.0.113.9"}, ""),
        ({"target": "203.0.113.0/24", "port": 443}, "beacon"),
        ({"target": "203.0.113.9", "port": 80}, ""),
        ({"target": "10.0.1.0/24"}, ""),
        ({"target": "10.0.0.0/8"}, "pair"),
        ({"target": "web"}, "logons sudo"),
        ({"user": "admin"}, "sudo"),
        ({"user": "adm*"}, "sudo"),
        ({"user": "198.51.100.7"}, ""),
        ({"sender": "@Example.com"}, "mail"),
        ({"sender": "a@news.example.com", "target": "example.org"}, "mail"),
        ({"sender": "b@news.example.com"}, ""),
        ({"sha256": SHA256.upper()}, "file"),
        ({"behaviour": "worm"}, "file"),
    ],
)
def test_a_scope_covers_the_same_in_a_scan_and_in_the_store(store, scope, names):
    rule, expected = Suppression(**scope, reason="ours"), {CASES[n].id for n in names.split()}
    assert {case.id for case in sift(CASES.values(), [rule]).suppressed} == expected
    store.put(CASES.values())
    assert store.suppressions.preview(rule) == store.suppressions.add(rule).cases == len(expected)
    assert {case.id for case in store.queue(Query([Status.SUPPRESSED])).cases} == expected


@pytest.mark.parametrize(
    "scope",
    [
        {},
        {"user": "*"},
        {"host": "0.0.0.0/0"},
        {"host": "10.0.0.256"},
        {"port": 70_000},
        {"sha256": "ab"},
        {"host": "", "behaviour": "beacon"},
        {"user": " ", "behaviour": "beacon"},
        {"host": "10.20.1.23/2"},
        {"target": "2001:db8::7/12"},
    ],
)
def test_a_scope_that_is_mistyped_or_covers_everything_is_refused(scope):
    with pytest.raises(InputError):
        Suppression(**scope, reason="ours")


def test_a_host_may_be_written_with_the_prefix_of_its_subnet():
    rule = Suppression(host="10.20.1.23/24", target="10.0.0.0/8")
    assert rule.hosts == ["10.20.1.0/24", "10.0.0.0/8"]


def test_other_findings_stay_in_sight_and_lifting_brings_all_back(store):
    case = flows(finding(severity=Severity.HIGH), beacon(minute=5))
    added = store.suppressions.add(Suppression(behaviour="port_scan", reason="our scanner"))
    store.put([case])
    stored = store.case(case.id)
    assert (stored.status, stored.listed.severity) == (Status.OPEN, Severity.MEDIUM)
    assert (stored.case.id, stored.case.title) == (case.id, "10.0.0.5 called 203.0.113.9")
    assert stored.hidden == case.timeline[:1]
    assert [(each.cases, each.findings) for each in store.suppressions.all()] == [(1, 1)]
    store.mark(case.id, False)
    store.suppressions.lift(added.number)
    assert (store.case(case.id).case, store.case(case.id).status) == (case, Status.OPEN)


def test_a_scan_can_put_back_what_it_sifted_out():
    sifted = sift([an_incident()], [Suppression(behaviour="beacon")])
    assert (sifted.cases, sifted.findings) == (an_incident().parts[1:], 1)
    assert sifted.whole(sifted.cases[0]) == an_incident()


def test_cases_come_back_when_a_suppression_expires(store, monkeypatch):
    tomorrow = datetime.now(UTC) + timedelta(days=1)
    rule = Suppression(host="10.0.0.5", reason="a test", expires=tomorrow)
    store.put([flows()])
    store.suppressions.add(rule)
    assert store.queue().statuses == {"suppressed": 1}
    monkeypatch.setattr(suppressions, "now", lambda: ticks(tomorrow))
    assert store.queue().statuses == {"open": 1}
    assert [each.has_expired for each in store.suppressions.all()] == [True]
    assert sift([flows()], [rule], tomorrow).expired == (rule,)
    with pytest.raises(InputError, match="has already passed"):
        store.suppressions.add(rule)


def test_the_store_follows_an_allow_list_as_it_is_edited(store):
    store.put([flows(), logons()])
    for host, left in (("10.0.0.5", logons()), ("198.51.100.7", flows())) * 2:
        store.suppressions.follow("allow.csv", [Suppression(host=host)])
        assert [case.id for case in store.queue().cases] == [left.id]
    assert len(store.suppressions.all()) == 1


def test_offers_go_from_narrow_to_wide_and_no_scanned_name_widens_them():
    assert list(map(str, scopes_for(flows(beacon())))) == [
        "beacon from 10.0.0.5 to 203.0.113.9 on port 443",
        "beacon from 10.0.0.5",
        "beacon to 203.0.113.9 on port 443",
        "anything from 10.0.0.5",
        "beacon",
    ]
    offers = scopes_for(logons(actor="a*", roles={}))
    assert [offer.scope for offer in offers] == [{"behaviour": "password_guessing"}]
