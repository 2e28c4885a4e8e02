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


def inbound(**columns):
    shaken = {"outcome": "answered", "ending": "closed"}
    return [flow_batch(9, src_ip=OUTSIDE, dst_ip="10.0.0.5", **shaken | columns)]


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
        (flows(finding(actor=OUTSIDE, targets=(OTHER,))), []),
        (flows(finding(behaviour="listed_knocked", actor=OUTSIDE)), [OUTSIDE]),
        (flows(finding(behaviour="background_probing", targets=(OUTSIDE, OTHER))), []),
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


@pytest.mark.parametrize("case", [learned("DoS"), flows(finding(actor=OUTSIDE))])
@pytest.mark.parametrize(
    ("columns", "is_proven"),
    [
        ({}, True),
        ({"ending": "open", "dst_payload_bytes": 40}, True),
        ({"ending": "open", "dst_packets": 3, "dst_bytes": 900}, True),
        ({"ending": "src_reset", "dst_packets": 3, "dst_bytes": 180}, False),
        ({"protocol": 17, "dst_payload_bytes": 40}, False),
        ({"outcome": "unanswered"}, False),
    ],
)
def test_a_source_is_blocked_only_if_it_completed_a_handshake(store, case, columns, is_proven):
    confirm(store, case, batches=inbound(**columns))
    assert blocked(store) == [OUTSIDE] * is_proven
    assert ["may be forged" in why for why in block_list(store).left_out] == [True] * (
        not is_proven
    )


def test_a_case_says_that_some_of_its_attackers_are_not_known(store):
    case = flows(beacon(), finding(behaviour="background_probing", targets=(OTHER,)))
    confirm(store, case)
    assert block_list(store).left_out == (
        f"Case {case.id} may have more attackers: not all are known for 1 finding.",
    )


@pytest.mark.parametrize("scope", [{"host": "*"}, {"host": "10.0.0.9", "target": "0.0.0.0/0"}])
def test_a_catch_all_part_of_a_suppression_spares_nobody(store, scope):
    confirm(store, logons())
    store.suppressions.add(Suppression(**scope, port=123, reason="time servers"))
    assert blocked(store) == [OTHER]
    store.suppressions.add(Suppression(target="198.51.100.0/24", port=123, reason="a partner"))
    assert block_list(store).left_out == (
        f"{OTHER} of case {logons().id} is left out: suppression 2 names it.",
    )


def test_a_confirmed_attacker_stays_listed_when_its_case_is_open_again(store):
    confirm(store, logons())
    store.put([logons(minutes=9, records=900, targets=("admin", "root", "web"))])
    assert (store.case(logons().id).status, blocked(store)) == ("open", [OTHER])
    store.mark(logons().id, False)
    assert blocked(store) == []


def test_a_false_verdict_on_a_later_stretch_takes_no_address_off_the_list(store):
    confirm(store, flows(beacon()))
    store.mark(*store.put([flows(beacon(minute=300))]).ids, False)
    store.put([flows(beacon(minutes=301, records=9000))])
    assert blocked(store) == [OUTSIDE]


def test_nothing_is_blocked_that_nobody_confirmed(store):
    confirm(store, flows(beacon()))
    store.put([flows(beacon(), beacon("203.0.113.10", minute=1)), logons()])
    assert blocked(store) == [OUTSIDE]
    assert block_list(store).left_out == (
        f"203.0.113.10 of case {flows().id} is left out: its finding has not been confirmed.",
    )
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
