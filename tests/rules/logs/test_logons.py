import random

import pytest

from tests.rules.logs.stream import START, Event, event, findings, table, told, watched
from tocsin.alerts.cases import group_cases, rank
from tocsin.records import events
from tocsin.records.evidence import Pointer, Role
from tocsin.rules.logs.logons import ledger

STRANGER, DESK = "203.0.113.9", "10.0.0.5"
HOUR, DAY = 3600, 86400


def logon(second: float, user: str, origin: str | None, outcome: str, **columns: object) -> Event:
    usual = {"host": "web1", "program": "sshd", "method": "password", "category": events.LOGON}
    return event(second, user=user, origin=origin, outcome=outcome, **(usual | columns))


def success(second: float, user: str, origin: str | None, **columns: object) -> list[Event]:
    return [logon(second, user, origin, "success", **columns)]


def failures(count: int, user: str, origin: str | None, start: float = 0, gap: float = 2):
    return [logon(start + n * gap, user, origin, "failure") for n in range(count)]


def sprayed(count: int, origin: str, start: float = 0, gap: float = 5) -> list[Event]:
    return [logon(start + n * gap, f"name{n}", origin, "failure") for n in range(count)]


def swarming(count: int, user: str, gap: float = 30) -> list[Event]:
    return [logon(n * gap, user, f"198.51.100.{n % 40}", "failure") for n in range(count)]


def test_a_success_after_failures_is_told_with_what_followed():
    rows = failures(40, "ann", STRANGER) + success(85, "ann", STRANGER)
    rows += [
        event(120, user="ann", action="sudo", object="/bin/cat /etc/shadow", host="web1"),
        event(130, user="bob", action="sudo", object="/bin/ls", host="web1"),
        event(2 * HOUR, user="ann", action="sudo", object="/bin/date", host="web1"),
    ]
    (found,) = findings(rows)
    assert told([found]) == [f"high: {STRANGER} failed 40 times as ann, then got in"]
    assert found.reasons == (
        "40 failed logons on web1 in 78 s",
        "ann had not logged on before in these logs",
        "got in as ann on web1 by password at 2026-03-02 09:01:25 UTC",
        "next, that account: sudo: /bin/cat /etc/shadow",
    )
    assert (found.records, found.succeeded, found.targets) == (41, True, ("ann", "web1"))
    assert found.pointers[:2] == (Pointer("log", 40, 41), Pointer("log", 0, 1))
    assert found.scope == {"origin": [STRANGER], "user": ["ann"]}
    assert found.roles == {STRANGER: Role.HOST, "web1": Role.HOST, "ann": Role.USER}


def test_repeats_count_and_spellings_of_a_name_are_one_account():
    rows = [logon(0, "CORP\\ANN", STRANGER, "failure", repeats=25), *success(9, "ann", STRANGER)]
    assert told(findings(rows)) == [f"high: {STRANGER} failed 25 times as CORP\\ANN, then got in"]


def test_fast_guessing_counts_even_from_the_usual_origin():
    rows = success(-DAY, "ann", STRANGER) + failures(2, "ann", STRANGER, -HOUR)
    rows += success(-HOUR + 9, "ann", STRANGER) + failures(90, "ann", STRANGER)
    rows += success(200, "ann", STRANGER)
    assert told(findings(rows)) == [f"high: {STRANGER} failed 90 times as ann, then got in"]


@pytest.mark.parametrize("origin", [STRANGER, DESK, None])
def test_daily_typos_are_no_case(origin):
    rows = []
    for day in range(30):
        rows += failures(4, "ann", origin, day * DAY, 8) + success(day * DAY + 40, "ann", origin)
    assert findings(rows) == []


@pytest.mark.parametrize("gap", [1, 10, 300])
@pytest.mark.parametrize("is_mended", [True, False])
def test_a_stale_password_is_no_case_but_is_named(gap, is_mended):
    count = 2 * HOUR // gap
    rows = success(-HOUR, "backup", DESK) + failures(count, "backup", DESK, gap=gap)
    watch = watched(table(rows + success(2 * HOUR, "backup", DESK) * is_mended))
    assert watch.finish() == []
    assert list(watch.notes()) == [
        f"Failed logons taken for old or mistyped passwords: backup from {DESK} ({count:,})."
    ]


def test_a_password_that_was_stale_before_the_log_began_is_no_case():
    assert findings(failures(99, "backup", DESK, gap=300) + success(30_000, "backup", DESK)) == []


def test_slow_guessing_from_outside_is_high_and_from_inside_doubtful():
    for origin, severity in ((STRANGER, "high"), (DESK, "medium")):
        rows = success(-DAY, "ann", "10.0.0.2") + failures(30, "ann", origin, gap=HOUR)
        assert told(findings(rows + success(30 * HOUR, "ann", origin))) == [
            f"{severity}: {origin} failed 30 times as ann, then got in"
        ]


def nightly(nights: int, user: str, origin: str | None, each: int = 5) -> list[Event]:
    return [row for n in range(nights) for row in failures(each, user, origin, n * DAY, 360)]


@pytest.mark.parametrize("history", [[], success(-DAY, "ann", DESK)])
def test_a_strangers_failures_add_up_over_weeks(history):
    rows = history + nightly(13, "ann", STRANGER) + success(20 * DAY, "ann", STRANGER)
    assert told(findings(rows)) == [f"high: {STRANGER} failed 65 times as ann, then got in"]


def test_a_few_failures_and_a_success_from_a_new_origin_outrank_any_failed_attack():
    rows = success(-DAY, "ann", DESK) + failures(8, "ann", STRANGER) + success(20, "ann", STRANGER)
    rows += failures(900, "root", DESK) + swarming(900, "admin")
    rows += [event(60, user="ann", action="sudo", object="/bin/sh")]
    ranked, _ = rank(group_cases(events.KIND, findings(rows)), 10)
    assert told(case.worst for case in ranked) == [
        f"medium: {STRANGER} failed 8 times as ann, then got in",
        f"medium: {DESK} failed 900 times as root",
        "low: 40 outside addresses failed to log on 900 times, and never got in",
    ]
    assert ranked[0].reasons[-1] == "next, that account: sudo: /bin/sh"


@pytest.mark.parametrize(
    "mistakes",
    [
        success(-DAY, "ann", DESK) + failures(4, "ann", STRANGER),
        success(-DAY, "ann", STRANGER) + failures(9, "ann", STRANGER),
        success(-DAY, "ann", STRANGER) + nightly(13, "ann", STRANGER),
        success(-DAY, "ann", DESK) + nightly(40, "ann", None, 3),
        success(-DAY, "ann", None) + nightly(13, "ann", DESK, 3),
        success(-50 * DAY, "ann", DESK) + failures(9, "ann", STRANGER, -40 * DAY),
        failures(9, "ann", STRANGER),
        nightly(3, "ann", STRANGER, 4),
    ],
    ids=["new machine", "usual", "usual daily", "sudo", "PAM", "long ago", "hired", "hired early"],
)
def test_a_persons_mistakes_are_no_case(mistakes):
    last = (mistakes[-1]["time"] - START).total_seconds()
    assert findings(mistakes + success(max(last, 0) + 9, "ann", STRANGER)) == []


def test_patient_guessing_from_inside_is_told_though_it_fails():
    rows = success(-DAY, "ann", "10.0.0.2") + nightly(13, "ann", DESK)
    assert told(findings(rows)) == [f"low: {DESK} failed 65 times as ann"]


def test_a_few_failures_within_a_spray_leave_it_the_success():
    rows = success(-DAY, "eve", DESK) + sprayed(30, STRANGER) + failures(6, "eve", STRANGER, 200)
    assert told(findings(rows + success(220, "eve", STRANGER))) == [
        f"high: {STRANGER} failed 36 times as 31 accounts, then got in as eve"
    ]


def test_the_internet_is_told_apart_by_what_it_tried():
    rows = [row | {"method": None} for row in swarming(40, "root")]
    assert findings(rows)[0].reasons[1] == "only names or keys were tried, and no passwords"
    rows += [logon(1, "root", "198.51.100.0", "failure"), *failures(1, "root", STRANGER)]
    rows += [logon(2, "root", "198.51.100.1", "failure", method="publickey")]
    reasons = findings(rows)[0].reasons
    assert reasons[1] == "2 of them guessed passwords, and 39 only tried names or keys"


def test_a_table_without_logons_is_told_what_to_do():
    rows = failures(2, "ann", DESK)
    assert list(watched(table(rows), "plain table").notes()) == []
    for frame in (table(rows).drop("category"), table(row | {"category": "x"} for row in rows)):
        (note,) = watched(frame, "plain table").notes()
        assert "`login_result`" in note


@pytest.mark.parametrize("second", [12, 151])
def test_a_spray_that_gets_in_at_any_point(second):
    assert told(findings(sprayed(30, STRANGER) + success(second, "eve", STRANGER))) == [
        f"high: {STRANGER} failed 30 times as 30 accounts, then got in as eve"
    ]


def test_a_guesser_that_returns_days_later_with_a_password():
    rows = failures(200, "root", STRANGER) + success(3 * DAY, "pi", STRANGER)
    assert told(findings(rows)) == [
        f"high: {STRANGER} failed 200 times as 1 account, then got in as pi"
    ]


def test_an_insiders_own_logon_is_not_the_sprays_success():
    rows = success(-DAY, "eve", DESK) + sprayed(30, DESK) + success(200, "eve", DESK)
    assert told(findings(rows)) == [f"medium: {DESK} failed 30 times as 30 accounts"]


def test_a_gateways_many_typists_are_no_spray_but_a_spray_through_it_is():
    rows = [row for n in range(200) for row in success(n * 60, f"staff{n}", DESK)]
    rows += sprayed(30, DESK, gap=400)
    assert findings(rows) == []
    assert told(findings(rows + sprayed(50, DESK, DAY, gap=1))) == [
        f"medium: {DESK} failed 50 times as 50 accounts"
    ]


def test_many_addresses_guess_at_one_account_and_a_new_one_gets_in():
    rows = success(-DAY, "ann", DESK) + swarming(80, "ann")
    assert told(findings(rows + success(2400, "ann", STRANGER))) == [
        f"high: {STRANGER} got in as ann after 40 addresses had failed 80 times as that account",
        "low: 40 outside addresses failed to log on 80 times, and never got in",
    ]
    for owner in (
        success(2400, "ann", DESK),
        success(2400, "ann", "10.0.0.77"),
        success(2400, "ann", STRANGER, method="publickey"),
        success(DAY, "ann", STRANGER),
    ):
        assert [found.behaviour for found in findings(rows + owner)] == ["background_guessing"]


def test_a_new_origin_amid_endless_guessing_is_only_a_lead():
    rows = success(-DAY, "root", DESK) + swarming(500, "root", 600) + success(DAY, "root", STRANGER)
    lead, _ = findings(rows)
    assert (str(lead.severity), lead.succeeded) == ("medium", None)


def test_the_internet_is_one_low_finding_and_an_inside_guesser_its_own():
    rows = failures(50, "root", DESK) + failures(900, "root", STRANGER)
    rows += [row for n in range(60) for row in sprayed(10, f"198.51.100.{n}", n * DAY)]
    inside, outside = findings(rows)
    assert told([inside, outside]) == [
        f"medium: {DESK} failed 50 times as root",
        "low: 61 outside addresses failed to log on 1,500 times, and never got in",
    ]
    assert outside.reasons[1].startswith(f"busiest: {STRANGER} (900), 198.51.100.0 (10), ")
    assert outside.reasons[2].startswith("11 names tried: root (900), name0 (60), ")


@pytest.mark.parametrize(
    ("origin", "is_inside"),
    [
        ("C17", True),
        ("pc.example.com", True),
        ("pc.office.local", True),
        ("::ffff:10.1.1.1", True),
        ("fd00::1", True),
        (None, True),
        ("dsl.example.net", False),
        ("2001:db8::1", False),
    ],
)
def test_which_origins_are_inside(origin, is_inside):
    rows = [row | {"host": "web1.example.com"} for row in failures(50, "root", origin)]
    (found,) = findings(rows)
    assert (found.behaviour == "password_guessing") == is_inside


def test_without_times_the_order_decides():
    watch = watched(
        table(failures(40, "ann", STRANGER) + success(99, "ann", STRANGER)).drop("time")
    )
    (found,) = watch.finish()
    assert (found.action, found.start) == ("failed 40 times as ann, then got in", None)
    assert "by their order alone" in next(watch.notes())


def test_the_files_of_two_machines_may_come_in_any_order():
    frame = table(failures(40, "ann", STRANGER) + success(99, "ann", STRANGER, host="db1"))
    assert watched(frame[40:].vstack(frame[:40])).finish() == watched(frame).finish() != []


def _mixture(seed: int) -> list[Event]:
    draw = random.Random(seed)
    rows = failures(60, "ann", STRANGER, 500) + success(640, "ann", STRANGER) + sprayed(20, DESK)
    for _ in range(500):
        origin = draw.choice(["10.0.1.", "198.51.100."]) + str(draw.randrange(60))
        outcome = "success" if origin.startswith("10.") and draw.random() < 0.8 else "failure"
        rows.append(logon(draw.uniform(0, 9000), f"u{draw.randrange(30)}", origin, outcome))
    return rows


def test_blocks_change_no_verdict(monkeypatch):
    whole = findings(_mixture(0))
    monkeypatch.setattr(ledger, "BLOCK_EVENTS", 37)
    assert findings(_mixture(0)) == whole
    assert len(whole) == 3


@pytest.mark.parametrize("seed", range(2))
def test_cuts_change_nothing_even_when_the_ledger_overflows(monkeypatch, seed):
    for name, most in (("BLOCK_EVENTS", 100), ("MOST_TRIES", 80), ("MOST_ARRIVALS", 50)):
        monkeypatch.setattr(ledger, name, most)
    whole, cut = (watched(table(_mixture(seed)), batch=size) for size in (1000, 23))
    assert whole.finish() == cut.finish()
    assert f"high: {STRANGER} failed 60 times as ann, then got in" in told(whole.finish())
    assert whole.remarks() == cut.remarks()
    assert whole.remarks()["old failed logons that the rules could no longer judge"] > 0
    outside = sum(row["origin"].startswith("198.") for row in _mixture(seed))
    assert whole.finish()[-1].records == outside


def break_in(host: str, count: int, start: float, gap: float = 3) -> list[Event]:
    rows = failures(count, "root", STRANGER, start, gap)
    return [row | {"host": host} for row in rows + success(start + count * gap, "root", STRANGER)]


@pytest.mark.parametrize("block", [7, 1000])
@pytest.mark.parametrize(
    "second",
    [(40, 10), (55, 10), (56, 11), (0, 900), (3, 900), (25, 600, 20), (25, 9 * DAY, 20)],
    ids=["together", "just before", "a moment before", "known", "few", "slow", "days later"],
)
def test_a_break_in_on_a_second_host_is_told_too(second, block, monkeypatch):
    monkeypatch.setattr(ledger, "BLOCK_EVENTS", block)
    found = findings(break_in("web1", 60, 0) + break_in("web2", *second))
    entered = [r.split()[5] for f in found for r in f.reasons if r.startswith("got in as root on")]
    assert sorted(entered) == ["web1", "web2"]
    assert {name for f in found for name in f.targets} == {"root", "web1", "web2"}
    assert {str(f.severity) for f in found} == {"high"}


def test_a_host_that_withstood_a_break_in_elsewhere_is_still_a_target():
    (found,) = findings(break_in("web1", 60, 0)[:-1] + break_in("web2", 60, 10))
    assert found.targets == ("root", "web2", "web1")


def test_an_origin_that_guessed_its_way_in_is_usual_after_a_month():
    (found,) = findings(break_in("web1", 60, 0) + break_in("web2", 25, 31 * DAY, 20))
    assert found.targets == ("root", "web1")
