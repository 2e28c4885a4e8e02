import subprocess
import sys
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from pydantic import ValidationError

from tocsin.features import cells
from tocsin.features.feature import Feature
from tocsin.features.tabular import TableEncoder

FEATURES = (
    Feature("port", "port", is_category=True),
    Feature("bytes", "size", is_optional=True),
    Feature("empty", "empty"),
)
TABLE = pl.DataFrame({"bytes": [0, 40, 40, None], "port": ["tcp", "TCP", None, "6"], "empty": None})
NAN = np.nan


def test_fit_keeps_the_features_that_have_values_and_counts_them():
    encoder = TableEncoder.fit(TABLE, (*FEATURES, Feature("absent", "absent")))
    assert encoder.names == ("bytes", "port")
    assert encoder.numbers[0].counts == {0: 1, 560: 2}
    assert encoder.categories[0].counts == {cells.bucket("tcp"): 2, cells.bucket("6"): 1}
    assert TableEncoder.model_validate_json(encoder.model_dump_json()) == encoder


def test_counts_of_parts_merge_into_those_of_the_whole():
    blank = TableEncoder.unfitted(FEATURES[:2])
    first, second = TableEncoder.fit(TABLE[:3], FEATURES), TableEncoder.fit(TABLE[3:], FEATURES)
    assert blank.merge(first).merge(second) == TableEncoder.fit(TABLE, FEATURES)


def test_encoding_does_not_depend_on_what_was_fitted():
    fitted, blank = TableEncoder.fit(TABLE[:1], FEATURES), TableEncoder.unfitted(FEATURES[:2])
    np.testing.assert_equal(fitted.encode(TABLE), blank.encode(TABLE))


@pytest.mark.parametrize("rows", [0, 2])
def test_an_absent_column_is_missing(rows):
    inputs = TableEncoder.fit(TABLE, FEATURES).encode(pl.DataFrame({"other": range(rows)}))
    np.testing.assert_array_equal(inputs["numbers"], np.full((rows, 1), NAN, "f4"), strict=True)
    np.testing.assert_array_equal(inputs["categories"], np.zeros((rows, 1), "i8"), strict=True)


def test_a_column_name_is_never_a_pattern():
    table = pl.DataFrame({"*": [1], "^a.*$": [2], "ab": [3]})
    encoder = TableEncoder.fit(table, [Feature(name, name) for name in table.columns])
    assert encoder.encode(table)["numbers"].tolist() == [[1, 2, 3]]


def test_a_stored_encoder_with_impossible_counts_is_refused():
    column = {"name": "bytes", "group": "size", "counts": {"3": -1}}
    with pytest.raises(ValidationError):
        TableEncoder.model_validate({"numbers": [column], "categories": []})


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pl.Series([" 1.5", "-", "", None, "1e3"]), [1.5, NAN, NAN, NAN, 1000]),
        (pl.Series(["Infinity", "-inf", "NaN", "True", "false"]), [np.inf, -np.inf, NAN, 1, 0]),
        (pl.Series([True, False, None]), [1, 0, NAN]),
        (pl.Series([1e300, -1e300, 2.0]), [np.inf, -np.inf, 2]),
        (pl.Series([2**63], dtype=pl.UInt64), [2.0**63]),
        (pl.Series(["7", "x"], dtype=pl.Enum(["x", "7"])), [7, NAN]),
        (pl.Series(["7", "x"], dtype=pl.Categorical), [7, NAN]),
        (pl.Series([None, None]), [NAN, NAN]),
        (pl.Series([[1], [2]]), [NAN, NAN]),
        (pl.Series([b"\xff"]), [NAN]),
        (pl.Series([timedelta(1)]), [NAN]),
    ],
)
def test_numbers(column, expected):
    np.testing.assert_array_equal(cells.numbers(column), np.array(expected, "f4"), strict=True)


@pytest.mark.parametrize(
    "column",
    [
        pl.Series([6, None]),
        pl.Series([6, None], dtype=pl.UInt8),
        pl.Series([6.0, NAN], dtype=pl.Float32),
        pl.Series(["6", ""]),
        pl.Series([" 6.0 ", "NaN"]),
        pl.Series(["6", None], dtype=pl.Enum(["x", "6"])),
        pl.Series(["6", None], dtype=pl.Categorical),
    ],
)
def test_every_spelling_of_a_category_has_one_bucket(column):
    assert cells.buckets(column).tolist() == [cells.bucket("6"), 0]
    assert cells.buckets(column[1:]).tolist() == [0]
    assert cells.buckets(column[:0]).tolist() == []


def test_truth_values_are_one_and_zero():
    spellings = [True, False], ["TRUE", "false"], [1.0, -0.0]
    for spelling in spellings:
        assert cells.buckets(pl.Series(spelling)).tolist() == [cells.bucket("1"), cells.bucket("0")]


def test_buckets_never_change_since_stored_models_rely_on_them():
    assert list(map(cells.bucket, ["tcp", "6", "Straße", "x" * 100])) == [2110, 571, 2974, 3795]


def test_a_value_lies_within_its_bin():
    random = np.random.default_rng(0)
    values = (random.choice([-1, 1], 500) * 10 ** random.uniform(-8, 29, 500)).astype("f4")
    for value, log_bin in zip(values, cells.log_bins(values), strict=True):
        assert cells.value_at(log_bin - 0.5) <= value <= cells.value_at(log_bin + 0.5)


def test_the_encoder_imports_neither_torch_nor_numba():
    code = "import sys, tocsin.features.tabular; print({'torch', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
