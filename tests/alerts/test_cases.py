from dataclasses import replace

from tests.alerts.findings import finding
from tocsin.alerts.cases import group_cases, rank
from tocsin.records.evidence import Pointer, Severity


def cases(*findings):
    return list(group_cases("flows", findings))


def test_one_hosts_steps_read_as_one_timeline():
    channel = finding(1, 1400, behaviour="channel", action="kept a channel", severity=Severity.HIGH)
    flood = finding(900, behaviour="flood", action="flooded 192.0.2.1", severity=Severity.HIGH)
    download = finding(0, behaviour="download", action="downloaded", severity=Severity.LOW)
    assert cases(flood, channel)[0].severity is Severity.HIGH
    channel = replace(channel, succeeded=True)
    (case,) = cases(flood, download, channel)
    assert case.timeline == (download, channel, flood)
    assert case.title == "10.0.0.5 kept a channel, then flooded 192.0.2.1 (+1 more step)"
    assert (case.start, case.end, case.records) == (download.start, channel.end, 1236)
    assert case.severity is Severity.CRITICAL


def test_other_hosts_and_later_episodes_are_other_cases():
    found = cases(finding(0), finding(100), finding(400), finding(0, actor="10.0.0.6"))
    assert sorted(len(case.timeline) for case in found) == [1, 1, 2]
    assert len({case.id for case in found}) == 3


def test_an_id_depends_on_neither_path_nor_score():
    moved = finding(pointers=(Pointer("elsewhere.log", 99),), strength=9.0, records=5)
    assert cases(finding())[0].id == cases(moved)[0].id


def test_success_anywhere_counts_and_failure_must_be_known_throughout():
    def outcome(*each):
        return cases(*(finding(n, succeeded=s) for n, s in enumerate(each)))[0].succeeded

    assert (outcome(False, True), outcome(False, None), outcome(False, False)) == (
        True,
        None,
        False,
    )


def test_the_budget_is_daily_cuts_the_weakest_and_spares_high_severity():
    today = [finding(actor=f"10.0.0.{n}", strength=n) for n in range(5)]
    tomorrow = [finding(1440, actor="10.0.1.1", severity=Severity.LOW)]
    shown, over = rank(cases(*today, *tomorrow), 2)
    assert [case.subjects[0] for case in shown] == ["10.0.0.4", "10.0.0.3", "10.0.1.1"]
    assert len(over) == 3

    grave = [finding(actor=f"10.0.2.{n}", severity=Severity.HIGH) for n in range(4)]
    shown, over = rank(cases(*today, *grave), 2)
    assert [case.severity for case in shown] == [Severity.HIGH] * 4
    assert len(over) == 5
