from collections import Counter
from types import SimpleNamespace

import polars as pl
import pytest

import tocsin
from tocsin.assess.exam import ExamOptions, intake_for, sit_exam
from tocsin.assess.grouping import groups_of
from tocsin.assess.truth import Truth, truths
from tocsin.records import limits
from tocsin.records.errors import InputError

MANIFEST = SimpleNamespace(classes=("BENIGN", "Port Scan"), benign=(True, False))


def test_labels_meet_the_models_classes_in_any_spelling():
    spellings = Counter({"normal": 5, "port_scan": 4, "Worm": 3, "worm": 1, "": 9, "Background": 9})
    assert truths(spellings, MANIFEST) == {
        "normal": Truth("BENIGN", False, 0),
        "port_scan": Truth("Port Scan", True, 1),
        "Worm": Truth("Worm", True, None),
        "worm": Truth("Worm", True, None),
    }


def test_a_label_can_be_declared_benign_if_some_record_has_it():
    assert truths(Counter({"": 1}), MANIFEST, ["-"]) == {"": Truth("BENIGN", False, 0)}
    assert not truths(Counter({"port scan": 1}), MANIFEST, ["PortScan"])["port scan"].is_threat
    with pytest.raises(InputError, match="no record is labelled 'Allow'; the labels are 'deny'"):
        truths(Counter({"deny": 1}), MANIFEST, ["Allow"])


def test_groups_are_values_or_subnets():
    table = pl.DataFrame({"source": "a", "Src IP": ["10.1.2.3", "2001:db8::1", "printer", None]})
    assert groups_of(table, "src_ip").to_list() == ["10.1.2.3", "2001:db8::1", "printer", "(none)"]
    subnets = ["10.1.0.0/16", "2001:db8::/64", "(none)", "(none)"]
    assert groups_of(table, "src_ip/16").to_list() == subnets
    with pytest.raises(InputError, match="a has no column 'team' of groups; it has source, Src IP"):
        groups_of(table, "team")


def test_the_sample_keeps_rare_classes_whole_and_points_to_its_answers(
    office, classifier, tmp_path
):
    tocsin.convert(office[1], tmp_path / "day.parquet")
    day = pl.read_parquet(tmp_path / "day.parquet")
    day = day.with_columns(label=pl.when(pl.int_range(pl.len()) % 10 > 0).then("label"))
    exam = sit_exam(classifier, intake_for(classifier, day), ExamOptions("label", rows=1500))
    labelled = day["label"].drop_nulls()
    assert exam.unlabelled == day["label"].null_count()
    assert exam.answers["truth"].to_list() == labelled.to_list()
    assert len(exam.inputs) <= 1500
    assert exam.weights.sum() == pytest.approx(len(labelled))
    assert (exam.sampled["truth"] == "guessing").sum() == (labelled == "guessing").sum()
    again = classifier.judge(exam.inputs)["score"].to_numpy()
    assert again == pytest.approx(exam.sampled["score"].to_numpy(), abs=1e-3)


def test_too_many_records_are_refused(office, baseline, monkeypatch):
    monkeypatch.setattr(limits, "EXAMINED_RECORDS", 1000)
    with pytest.raises(InputError, match="give at most 1,000 records"):
        sit_exam(baseline, intake_for(baseline, office[1]), ExamOptions("label"))
