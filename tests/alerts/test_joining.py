import random

import pytest

from tests.alerts.findings import finding
from tocsin.alerts.cases import Case, rank
from tocsin.alerts.joining import join_incidents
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
    assert len(join_incidents([named, case("flows", actor="web1", targets=())])) == 1


def test_an_attachment_joins_its_copy_on_disk_at_any_time():
    exhibit = Exhibit("ab" * 32, 10)
    mailed = case("mail", actor="x@bad.example", exhibit=exhibit)
    stored = case("files", actor="/srv/a", targets=(), start=None, end=None, exhibit=exhibit)
    (story,) = join_incidents([stored, mailed])
    assert (story.parts, story.start) == ((mailed, stored), mailed.start)


def test_the_order_of_cases_changes_nothing():
    draw = random.Random(0)
    cases = [
        case(draw.choice(["flows", "events"]), n * 17, actor=f"h{draw.randrange(9)}", targets=())
        for n in range(60)
    ]
    joined = rank(join_incidents(cases), 99)
    assert 1 < len(joined[0]) < 60
    assert joined == rank(join_incidents(draw.sample(cases, 60)), 99)
