import random
from datetime import timedelta

import polars as pl
import pytest

from tests.alerts.findings import NOON, finding
from tocsin.alerts.cases import Case, rank
from tocsin.alerts.joining import join_incidents
from tocsin.alerts.names import Ties
from tocsin.records.evidence import Exhibit, Role, Severity


def case(kind, minute=0, **changes):
    return Case(kind, (finding(minute, **changes),))


def logon(minute=30, **changes):
    told = {"behaviour": "guessing", "action": "guessed a password", "targets": ("bastion",)}
    return case("events", minute, **told | changes)


def test_one_host_in_two_kinds_is_one_incident_ranked_above_either():
    alone = case("flows", actor="10.0.0.77", targets=(), strength=9.0, severity=Severity.HIGH)
    (story, other), _ = rank(join_incidents([logon(), alone, case("flows")]), 10)
    assert (story.kind, story.severity, story.records, other) == (
        "incident",
        Severity.HIGH,
        824,
        alone,
    )
    assert story.title == "10.0.0.5 scanned 412 ports on 10.0.0.9; guessed a password"
    assert story.reasons[0] == "seen in flows and events"
    assert [part.kind for part in story.parts] == ["flows", "events"]


def test_cases_apart_in_time_or_name_stay_apart():
    cases = [case("flows"), logon(minute=122), logon(actor="10.0.0.6")]
    assert join_incidents(cases) == cases


def test_two_views_of_a_failure_are_no_graver():
    (story,) = join_incidents([case("flows", succeeded=False), logon(succeeded=False)])
    assert story.severity == Severity.MEDIUM


def test_a_server_that_strangers_try_in_vain_joins_none_of_them():
    strangers = [case("flows", actor=f"203.0.113.{n}", succeeded=False) for n in range(5)]
    cases = [*strangers, logon(minute=1, actor="10.0.0.9")]
    assert join_incidents(cases) == cases


def test_a_victim_carries_the_story_on():
    onward = case("flows", 90, actor="10.0.0.9", targets=("198.51.100.1",))
    (story,) = join_incidents([case("flows"), logon(), onward])
    assert len(story.parts) == 3


@pytest.mark.parametrize("user", ["clerk", "CORP\\Clerk", "Clerk@corp.example"])
def test_a_recipient_is_the_user_of_the_logs_but_a_sender_is_not(user):
    phished = case("mail", actor="x@bad.example", targets=("clerk@corp.example",))
    forged = case("mail", actor="clerk@bad.example", targets=())
    story, apart = join_incidents([phished, logon(actor=user), forged])
    assert (story.parts[0], apart) == (phished, forged)


def test_a_host_is_known_without_its_domain():
    named = logon(targets=("Web1.corp.example",), roles={"Web1.corp.example": Role.HOST})
    assert len(join_incidents([named, case("flows", 40, actor="web1", targets=())])) == 1


def test_an_attachment_joins_its_copy_on_disk_at_any_time():
    exhibit = Exhibit("ab" * 32, 10)
    mailed = case("mail", actor="x@bad.example", exhibit=exhibit)
    stored = case("files", actor="/srv/a", targets=(), start=None, end=None, exhibit=exhibit)
    (story,) = join_incidents([stored, mailed])
    assert (story.parts, story.start) == ((mailed, stored), mailed.start)
    (story,) = join_incidents([stored, case("mail", exhibit=exhibit, severity=Severity.LOW)])
    assert rank([story], 0) == ((story,), ())


def test_the_order_of_cases_changes_nothing():
    draw = random.Random(0)
    cases = [
        case(draw.choice(["flows", "events"]), n * 17, actor=f"h{draw.randrange(9)}", targets=())
        for n in range(60)
    ]
    joined = rank(join_incidents(cases), 99)
    assert 1 < len(joined[0]) < 60
    assert joined == rank(join_incidents(draw.sample(cases, 60)), 99)


def deed(actor, minute=30, log="syslog", host="bastion", **changes):
    roles = {actor: Role.USER, host: Role.HOST}
    return logon(minute, actor=actor, targets=(host,), roles=roles, log=log, **changes)


def break_in(account, origin="203.0.113.9", host="bastion", **changes):
    roles = {origin: Role.HOST, host: Role.HOST, account: Role.USER}
    told = {"severity": Severity.HIGH, "succeeded": True, "log": "syslog"} | changes
    return logon(0, actor=origin, targets=(account, host), roles=roles, **told)


def sizes(cases, ties=None):
    return sorted(len(each.parts or [each]) for each in join_incidents(cases, ties))


def test_one_user_in_two_logs_is_one_incident_a_step_graver():
    cases = [deed("Clerk@corp.example", 0, "Okta"), deed("clerk", 50, "CloudTrail", "1111")]
    (story,) = join_incidents(cases)
    assert (story.agreement, story.severity) == ("seen in Okta and CloudTrail", Severity.HIGH)


def test_a_lone_case_that_two_logs_tell_comes_first_among_its_equals():
    both = Case("events", (finding(log="Okta"), finding(5, log="CloudTrail")))
    one = case("events", actor="other", strength=5.0, log="Okta")
    assert rank([one, both], 1) == ((both,), (one,))


def test_a_break_in_and_the_account_are_one_story_though_one_log_tells_both():
    (story,) = join_incidents([deed("clerk", action="added a key"), break_in("clerk")])
    assert story.title == "203.0.113.9 guessed a password; clerk added a key"
    assert (story.severity, story.agreement) == (Severity.HIGH, "seen in syslog")
    assert sizes([deed("clerk"), break_in("clerk", succeeded=False)]) == [1, 1]


def test_root_is_another_account_on_each_machine():
    assert sizes([break_in("root"), deed("root")]) == [2]
    assert sizes([break_in("root"), deed("root", host="printer")]) == [1, 1]


def test_namesakes_stay_apart():
    assert sizes([deed("a@one.example", log="Okta"), deed("a@other.example")]) == [1, 1]
    assert sizes([deed("a@ad.one.example", log="Okta"), deed("a@one.example")]) == [2]
    assert sizes([deed("backup"), case("flows", actor="backup", targets=())]) == [1, 1]


def test_two_visitors_of_one_server_are_strangers():
    assert sizes([case("flows"), logon(actor="10.0.0.6", targets=("10.0.0.9",))]) == [1, 1]


def test_what_a_victim_did_before_is_another_matter():
    assert sizes([case("flows", 60), logon(0, actor="10.0.0.9")]) == [1, 1]


def test_a_busy_server_joins_only_the_grave_one_of_its_crowd():
    crowd = [case("flows", actor=f"203.0.113.{n}") for n in range(9)]
    grave = case("flows", actor="198.51.100.1", severity=Severity.HIGH)
    server = logon(actor="10.0.0.9")
    (story,) = (each for each in join_incidents([*crowd, grave, server]) if each.parts)
    assert story.parts == (grave, server)


def test_a_long_chain_of_hosts_is_cut_back_to_what_each_did():
    flows = [case("flows", n, actor=f"h{n}", targets=(f"h{n + 1}",)) for n in range(40)]
    assert sizes([*flows, logon(actor="h7")]) == [1] * 39 + [2]


def ties_of(*rows):
    ties = Ties()
    for hours, columns in rows:
        ties.add(pl.DataFrame([{"time": NOON + timedelta(hours=hours), **columns}]))
    return ties


DNSMASQ = {"program": "dnsmasq-dhcp", "message": "DHCPACK(a) 10.0.0.5 02:00:00:00:00:01 desk7"}
DHCLIENT = {"program": "dhclient", "host": "desk7", "message": "bound to 10.0.0.5 -- renewal"}


def lease(name):
    return {
        "program": "dhcpd",
        "message": f"DHCPACK on 10.0.0.5 to 02:00:00:00:00:01 ({name}) via x",
    }


@pytest.mark.parametrize(
    ("rows", "is_joined"),
    [
        ([(-5, lease("desk7"))], True),
        ([(-5, DNSMASQ)], True),
        ([(-5, DHCLIENT)], True),
        ([(-5, {"user": "desk7$", "origin": "10.0.0.5", "outcome": "success"})], True),
        ([(-5, {"user": "desk7$", "origin": "10.0.0.5", "outcome": "failure"})], False),
        ([(-5, lease("desk7") | {"program": "sshd"})], False),
        ([(-5, lease("desk7")), (-2, lease("desk8"))], False),
        ([(-5, lease("desk7")), (3, lease("desk8"))], True),
        ([(-5, lease("desk7")), (-5, lease("desk8"))], False),
        ([(-200, lease("desk7"))], False),
    ],
)
def test_an_address_is_the_host_that_logs_last_gave_it_to(rows, is_joined):
    cases = [case("flows"), deed("clerk", 0, host="Desk7.corp.example")]
    for order in (rows, rows[::-1]):
        assert sizes(cases, ties_of(*order)) == ([2] if is_joined else [1, 1])
