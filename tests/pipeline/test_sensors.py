import polars as pl
import pytest

import tocsin
from tests.pipeline import bastion
from tocsin.synthetic import site
from tocsin.synthetic.incidents import INFECTED

pytestmark = pytest.mark.filterwarnings("ignore::tocsin.InputWarning")


def branch(folder, prefix):
    folder.mkdir()
    moved = pl.col("id.orig_h", "id.resp_h").str.replace(r"^10\.20\.", prefix)
    day = site.office_day(1, incidents=True).drop("label").with_columns(moved)
    site.write_conn_log(day, folder / "conn.log")
    return folder


def findings(*results):
    cases = (case for result in results for case in (*result.cases, *result.over_budget))
    return sorted(repr(finding) for case in cases for finding in case.timeline)


def test_one_sensor_gives_the_ordinary_result(office, baseline):
    assert tocsin.scan(office[1], baseline, by_sensor=True) == tocsin.scan(office[1], baseline)


def test_each_sensor_finds_what_it_would_alone_and_all_share_one_budget(baseline, tmp_path):
    folders = [branch(tmp_path / "a", "10.20."), branch(tmp_path / "b", "10.21.")]
    alone = [tocsin.scan(folder, baseline, budget=1) for folder in folders]
    both = tocsin.scan(folders, baseline, budget=1, by_sensor=True)
    assert findings(both) == findings(*alone)
    assert (both.scored, both.alerts) == (alone[0].scored * 2, alone[0].alerts + alone[1].alerts)
    assert both.sources == alone[0].sources + alone[1].sources
    ids = [case.id for case in (*both.cases, *both.over_budget)]
    assert len(set(ids)) == len(ids)


def test_a_lease_at_one_sensor_joins_cases_of_two_others(office, baseline, tmp_path):
    day = tocsin.read(office[1])["time"].median().replace(hour=7)
    lease = f"dhcpd[9]: DHCPACK on {INFECTED} to 02:00:00:00:00:01 (desk12) via eth0"
    added = (
        "useradd[5]: new user: name=helper, UID=1500, GID=1500, home=/home/helper, shell=/bin/sh"
    )
    for name in ("dhcp", "desk"):
        (tmp_path / name).mkdir()
    bastion.written(tmp_path / "dhcp" / "log", [(day, lease)])
    line = f"{day.replace(hour=9, minute=30).isoformat()} desk12 {added}\n"
    (tmp_path / "desk" / "log").write_text(line)
    of_logs = tocsin.train(bastion.written(tmp_path / "usual.log", bastion.days(0, 8)))
    inputs = [office[1], tmp_path / "dhcp", tmp_path / "desk"]
    result = tocsin.scan(inputs, [baseline, of_logs], by_sensor=True)
    (story,) = (case for case in result.cases if INFECTED in case.subjects)
    assert (story.sources, "desk12" in story.subjects) == (("flows", "syslog"), True)


def test_what_needs_all_records_at_once_is_refused(office, baseline):
    for inputs, given, why in (
        (office[1], {}, "needs a --model"),
        (office[1], {"model": baseline, "days": True}, "--days compares all records"),
        (pl.DataFrame({"a": [1]}), {"model": baseline}, "no table or standard input"),
    ):
        with pytest.raises(tocsin.InputError, match=why):
            tocsin.scan(inputs, by_sensor=True, **given)
