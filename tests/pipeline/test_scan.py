import gzip
import re

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import tocsin
from tests.pipeline.tables import plain_table
from tocsin.alerts.coverage import covering
from tocsin.records import limits
from tocsin.synthetic import incidents, site
from tocsin.synthetic.office import DESKS, FILE_SERVER
from tocsin.synthetic.traffic import Day


@pytest.fixture(scope="module")
def today():
    return site.office_day(1, incidents=True)


@pytest.fixture(scope="module")
def result(office, baseline):
    return tocsin.scan(office[1], baseline)


def test_the_planted_incidents_are_the_cases(result):
    stories = {case.subjects[0]: [f.behaviour for f in case.timeline] for case in result.cases}
    assert stories == {
        incidents.INTRUDED: ["port_scan", "password_guessing"],
        incidents.INFECTED: ["beacon"],
        incidents.LEAKING: ["bulk_upload"],
    }
    assert (result.cases[0].subjects[0], result.cases[0].succeeded) == (incidents.INTRUDED, True)


def test_a_case_points_to_its_own_records(result, today):
    (case,) = (case for case in result.cases if case.subjects[0] == incidents.INFECTED)
    records = [pointer.record for pointer in case.worst.pointers]
    assert set(today["label"].gather(records)) == {"beacon"}
    assert case.records == 300


def test_a_findings_scope_picks_out_exactly_its_records(result, today):
    steps = [step for case in result.cases for step in case.timeline]
    covered = covering(tocsin.read(today), steps)
    assert covered.is_not_null().equals(today["label"] != "benign")
    assert covered.drop_nulls().sort().unique_counts().to_list() == [s.records for s in steps]


def test_a_clean_day_gives_no_case(baseline):
    clean = tocsin.scan(site.office_day(2, incidents=False), baseline)
    assert clean.cases == ()
    assert clean.alerts < 0.005 * clean.scored


def test_what_no_rule_names_is_found_and_explained_by_the_model(baseline):
    clean = site.office_day(2, incidents=False)
    day = Day(clean["ts"].min(), np.random.default_rng(0))
    times = 40_000 + np.cumsum(day.random.exponential(200, 12))
    sizes = {"sent": 20_000, "received": day.around(4e9, 12), "seconds": 15}
    hoard = day.flows(times, DESKS[0], FILE_SERVER, 445, service="smb", **sizes)
    (case,) = tocsin.scan(pl.concat([clean.drop("label"), hoard]).sort("ts"), baseline).cases
    assert case.title.startswith(f"{DESKS[0]} made {case.records} unusual flows to {FILE_SERVER}")
    assert 12 <= case.records <= 15  # the host's own chance alerts may join
    assert re.match(r"[\d.,]+ (GB|packets) .*; usually [\d.]+( kB)?$", case.reasons[0])


def test_neither_scores_nor_cases_depend_on_cuts(result, today, office, baseline, tmp_path):
    for number, part in enumerate(today.iter_slices(2_345)):
        site.write_conn_log(part, tmp_path / f"conn.{9 - number}.log")
    whole, cut = (tocsin.score(given, baseline)["score"] for given in (office[1], tmp_path))
    np.testing.assert_allclose(cut, whole, rtol=1e-5, atol=1e-5)
    assert [c.id for c in tocsin.scan(tmp_path, baseline).cases] == [c.id for c in result.cases]


def test_a_poorer_layout_is_scored_on_the_shared_fields(today, baseline):
    flows = tocsin.read(today).drop("service", "src_payload_bytes", "dst_payload_bytes")
    result = tocsin.scan(flows, baseline)
    assert result.errors == {}
    assert any("without dst_payload_bytes, service, src_payload_bytes" in n for n in result.notes)


def test_records_that_the_model_does_not_fit_are_an_error_not_a_clean_bill(baseline, tmp_path):
    with pytest.warns(tocsin.InputWarning, match="learned from Zeek"):
        result = tocsin.scan(plain_table(normal=20), baseline, scores=tmp_path / "scores.csv")
    assert list(result.errors) == ["table 1"]
    assert pl.read_csv(tmp_path / "scores.csv")["score"].null_count() == 20


def test_several_models_each_give_their_scores(office, baseline_folder, classifier, tmp_path):
    tocsin.scan(office[1], [baseline_folder, classifier], scores=tmp_path / "scores.csv")
    rows = pl.read_csv(tmp_path / "scores.csv").group_by("model").len()
    assert dict(rows.rows()).keys() == {str(baseline_folder), "model 2"}
    assert rows["len"].n_unique() == 1


def test_a_file_too_small_to_learn_from_says_so_and_is_still_judged(today):
    result = tocsin.scan(today.filter(label="scan").head(150))
    assert [case.worst.behaviour for case in result.cases] == ["port_scan"]
    assert any("too little to learn" in note for note in result.notes)


def test_damaged_files_do_not_hide_the_rest_of_a_folder(office, baseline, tmp_path):
    packed = gzip.compress(office[1].read_bytes())
    (tmp_path / "cut.log.gz").write_bytes(packed[: len(packed) * 9 // 10])
    (tmp_path / "junk.bin").write_bytes(bytes(range(256)))
    with pytest.warns(tocsin.InputWarning):
        result = tocsin.scan(tmp_path, baseline)
    assert list(result.errors) == [str(tmp_path / "junk.bin")]
    assert "cut off" in result.sources[0].damage
    assert result.cases[0].subjects[0] == incidents.INTRUDED


def test_the_alerts_that_are_remembered_are_capped_and_the_rest_counted(
    office, classifier, monkeypatch
):
    monkeypatch.setattr(limits, "ALERT_CELLS", 10)
    result = tocsin.scan(office[1], classifier)
    (dropped,) = (count for what, count in result.remarks.items() if "weakest alerts" in what)
    assert 0 < dropped < result.alerts


@pytest.mark.parametrize("convert", [pl.DataFrame.to_pandas, pl.DataFrame.to_arrow])
def test_pandas_and_arrow_tables_score_as_polars_ones_do(today, baseline, convert):
    rows = today.head(300)
    assert tocsin.score(convert(rows), baseline).equals(tocsin.score(rows, baseline))


@pytest.mark.parametrize("name", ["flows.csv", "flows.parquet"])
def test_converted_records_score_as_the_originals_do(office, baseline, tmp_path, name):
    tocsin.convert(office[1], tmp_path / name)
    before, after = (tocsin.score(path, baseline) for path in (office[1], tmp_path / name))
    assert_frame_equal(after.drop("source"), before.drop("source"), rel_tol=1e-5, abs_tol=1e-5)


def test_a_converted_file_keeps_its_tools_conventions(office, baseline):
    flows = tocsin.read(office[1]).head(50).with_columns(service_convention=pl.lit("by port"))
    assert tocsin.scan(flows, baseline).notes[-1].endswith("without service.")
