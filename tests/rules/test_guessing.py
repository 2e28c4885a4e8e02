import pytest

from tests.rules.traffic import DESK, SERVER, STRANGER, every, findings, flows, hosts, told


def tries(times, src=DESK, dst=SERVER, port=22, **fields):
    return flows(times, src, dst, port, **{"sent": 1500, "received": 1900} | fields)


def test_failed_guessing_is_not_also_a_beacon():
    (run,) = findings(tries(every(5, 200), dst=STRANGER))
    assert run.action == f"guessed SSH passwords on {STRANGER}, 200 times"
    assert (str(run.severity), run.succeeded, run.records) == ("high", False, 200)


@pytest.mark.parametrize(("login_time", "succeeded"), [(-20, False), (150, True), (305, True)])
def test_a_real_session_counts_as_success_only_after_failures(login_time, succeeded):
    login = tries([login_time], received=90_000, duration=5.0)
    (run,) = findings(
        tries(every(3, 100), STRANGER),
        login.with_columns(src_ip=login["src_ip"].replace(DESK, STRANGER)),
    )
    assert run.succeeded is succeeded
    assert str(run.severity) == ("high" if succeeded else "low")


def test_the_service_is_known_on_any_port():
    assert told(tries(every(2, 20), port=4022, service="ssh")) == [
        f"medium: {DESK} guessed SSH passwords on {SERVER}, 20 times"
    ]


def test_spraying_is_one_finding():
    assert told(tries(every(1, 600), dst=hosts(30) * 20)) == [
        f"high: {DESK} guessed SSH passwords on 30 hosts, 600 times"
    ]


@pytest.mark.parametrize(
    "ordinary",
    [
        pytest.param(tries(every(2, 100), received=40_000), id="real sessions"),
        pytest.param(tries(every(5, 100), sent=25, received=40), id="banner checks"),
        pytest.param(tries(every(300, 200)), id="a scheduled job"),
        pytest.param(tries(every(0.5, 500), port=3306, received=2000), id="database queries"),
    ],
)
def test_ordinary_logins_are_not_guessing(ordinary):
    assert told(ordinary) == []
