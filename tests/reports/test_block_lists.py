from datetime import UTC, datetime, timedelta

import pytest

from tests.alerts.findings import finding
from tests.store.making import a_file, beacon, flow_batch, flows, logons
from tocsin.records.evidence import Role
from tocsin.reports.block_lists import block_list
from tocsin.store import Store, Suppression, gather
from tocsin.store import store as storing
from tocsin.store.documents import ticks

OUTSIDE, OTHER = "203.0.113.9", "198.51.100.7"


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "cases.db", create=True) as opened:
        yield opened


def confirm(store, *cases, batches=(), **options):
    for case_id in store.put(cases, records=gather(cases, batches), **options).ids:
        store.mark(case_id, True)


def blocked(store, **options):
    return [line for line in block_list(store, **options).text.splitlines() if line[0] != "#"]


def learned(threat):
    return flows(finding(behaviour="learned_threat", threat=threat, targets=(OUTSIDE,)))


@pytest.mark.parametrize(
    ("case", "addresses"),
    [
        (flows(beacon()), [OUTSIDE]),
        (flows(beacon(actor=OTHER)), [OUTSIDE]),
        (flows(beacon("::ffff:203.0.113.9")), [OUTSIDE]),
        (flows(finding(actor=OUTSIDE, targets=(OTHER,))), [OUTSIDE]),
        (flows(finding(behaviour="flood", targets=(OUTSIDE,))), []),
        (flows(finding(behaviour="distributed_flood", actor=OTHER, targets=(OUTSIDE,))), []),
        (learned("C&C"), [OUTSIDE]),
        (learned("DDoS"), []),
        (logons(), [OTHER]),
        (logons(roles={OTHER: Role.USER}), []),
        (logons(scope={"host": [OTHER]}), []),
        (a_file(OUTSIDE), []),
        *(
            (flows(beacon(target)), [])
            for target in (
                *("192.168.1.1", "127.0.0.1", "::1", "0.0.0.0", "::", "224.0.0.251", "ff02::1"),
                *("255.255.255.255", "169.254.1.1", "fe80::1", "::ffff:10.0.0.1", "8.0.0.0/8"),
                *(f"{OUTSIDE} }}\nflush ruleset", "2001:db8::1%x }; flush ruleset"),
            )
        ),
    ],
)
def test_only_the_outside_attacker_is_blocked(store, case, addresses):
    confirm(store, case)
    assert blocked(store) == addresses
    assert len(block_list(store).left_out) == (not addresses)


def test_a_models_finding_blames_the_outsider_who_began_its_flows(store):
    confirm(store, learned("DoS"), batches=[flow_batch(9, src_ip=OUTSIDE, dst_ip="10.0.0.5")])
    assert blocked(store) == [OUTSIDE]


def test_nothing_is_blocked_that_nobody_confirmed(store):
    confirm(store, flows(beacon()))
    store.put([flows(beacon(), beacon("203.0.113.10", minute=1)), logons()])
    assert blocked(store) == [OUTSIDE]
    store.undo(flows().id)
    assert blocked(store) == []


def test_allowed_hosts_the_home_network_and_victims_are_left_out(store):
    confirm(store, flows(beacon()), logons(), logons("10.0.0.8"), home_net=["198.51.100.0/24"])
    assert blocked(store) == [OUTSIDE]
    assert blocked(store, home_net=["203.0.113.0/24"]) == [OTHER]
    assert blocked(store, allow=[Suppression(target=OUTSIDE)]) == []
    store.suppressions.add(Suppression("203.0.113.0/24", behaviour="flood", reason="a partner"))
    assert blocked(store, unsafe_block_home=True) == ["10.0.0.8", OTHER]
    confirm(store, flows(beacon(actor=OTHER)))
    assert blocked(store, home_net=["10.0.0.0/8"]) == []


def test_a_block_counts_from_its_verdict_in_every_format(store, monkeypatch):
    then = datetime.now(UTC) - timedelta(days=10, hours=12)
    monkeypatch.setattr(storing, "now", lambda: ticks(then))
    case = flows(beacon("2001:db8::9"))
    confirm(store, case)
    *_, element = blocked(store, format="nftables")
    assert element.startswith("add element inet tocsin blocked_v6 { 2001:db8::9 timeout 19d43")
    assert blocked(store, format="suricata") == [
        f'drop ip 2001:db8::9 any <> any any (msg:"Tocsin: address of confirmed case {case.id}"; '
        f"metadata:expires {then + timedelta(days=30):%Y_%m_%d}; sid:1623978; rev:1;)"
    ]
    assert blocked(store, days=10) == []
