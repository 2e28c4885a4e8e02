from collections import Counter

import polars as pl
import pytest

from tocsin.records.columns import find_column
from tocsin.records.errors import InputError
from tocsin.records.labels import label_text, sort_classes


def benign_names(*spellings, benign=()):
    classes = sort_classes(Counter(spellings), benign)
    return [name for name, flag in zip(classes.names, classes.benign, strict=True) if flag]


@pytest.mark.parametrize("name", ["BENIGN", "Normal", "normal.", "ham", "0", "false"])
def test_the_usual_names_are_benign(name):
    assert benign_names(name, "attack") == [name]


def test_spellings_of_one_class_merge_under_the_commonest():
    classes = sort_classes(Counter({"Benign": 5, "DDoS": 9, "ddos": 2}))
    assert classes.names == ("Benign", "DDoS")
    assert classes.index == {"Benign": 0, "DDoS": 1, "ddos": 1}


def test_signed_numbers_stay_apart():
    assert sort_classes(Counter(["-1", "1"]), ["1"]).benign == (False, True)


def test_two_unknown_names_need_telling_apart():
    with pytest.raises(InputError, match="--benign"):
        benign_names("cat", "dog")
    assert benign_names("cat", "dog", benign=["CAT"]) == ["cat"]


def test_three_unknown_names_are_all_threats():
    assert benign_names("zeus", "mirai", "remcos") == []


def test_unexamined_records_are_no_class_unless_declared_benign():
    spellings = Counter(["Benign", "Malicious", "Background", ""])
    assert set(sort_classes(spellings).index) == {"Benign", "Malicious"}
    assert benign_names("Background", "Botnet", benign=["background"]) == ["Background"]
    assert benign_names("", "DDoS", benign=["-"]) == ["-"]


def test_a_mistyped_benign_name_is_refused():
    with pytest.raises(InputError, match="no record is labelled 'nromal'"):
        benign_names("a", "b", benign=["nromal"])


def test_only_benign_labels_are_refused():
    with pytest.raises(InputError, match="leave out --label"):
        benign_names("benign", "normal")


def test_labels_of_any_type_become_text():
    assert label_text(pl.Series([0.0, 1.0, None, 1.5])).to_list() == ["0", "1", "", "1.5"]
    assert label_text(pl.Series([" DDoS ", "(empty)"])).to_list() == ["DDoS", ""]


def test_columns_are_found_however_they_are_typed():
    columns = ["source", "Flow Label", "input_source"]
    assert find_column(columns, "flow_label") == "Flow Label"
    assert find_column(columns, "Source") == "input_source"
    assert find_column(columns, "label") is None
