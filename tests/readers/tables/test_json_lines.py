import itertools
import json

import pytest

from tests.readers.logs import lines, read, use_blocks_of


@pytest.mark.parametrize("block", [30, 1 << 20])
def test_keys_are_found_wherever_they_first_appear(tmp_path, monkeypatch, block):
    use_blocks_of(monkeypatch, block)
    records = [{"a": 1}] * 5 + [{"a": 2.5, "b": {"c": 7, "d": None}, "e": [1, 2], "f": True}]
    result = read(tmp_path, lines(*map(json.dumps, records)))
    assert result.flows.columns == ["record", "a", "b.c", "b.d", "e", "f"]
    assert result.flows.rows()[-2:] == [
        (4, 1.0, None, None, None, None),
        (5, 2.5, 7, None, "[1, 2]", True),
    ]


def test_bad_lines_are_counted_and_keep_their_places(tmp_path):
    deep = '{"a":' + "[" * 64 + "]" * 64 + "}"
    brackets_in_text = '{"a":4,"uid":"' + "[" * 99 + '"}'
    text = lines('{"a":1}', '{"a":}', "[1]", "", deep, '{"a":NaN}', brackets_in_text) + '{"a":5'
    result = read(tmp_path, text)
    assert result.rows("record", "a") == [(0, 1), (4, None), (5, 4)]
    assert result.report.skipped == {
        "lines that are not JSON objects": 2,
        "lines nested more than 64 deep": 1,
        "cut-off last lines": 1,
    }


def test_a_key_may_hold_an_object_or_a_value(tmp_path):
    result = read(tmp_path, lines('{"a":1,"b":{"c":1}}', '{"a":2,"b":"x"}'), kind="flows")
    assert result.column("b") == ['{"c": 1}', "x"]


def test_too_many_keys_are_refused(tmp_path):
    text = lines(*(json.dumps({f"k{n}": 1}) for n in range(4097)))
    assert read(tmp_path, text).report.error == "it has more than 4,096 columns"


@pytest.mark.parametrize("block", [30, 1 << 20])
@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_an_object_has_its_columns_though_it_starts_as_null(tmp_path, monkeypatch, block, order):
    use_blocks_of(monkeypatch, block)
    objects = [None, {"c": None}, {"c": {"d": 7}}]
    records = [{"a": n, "b": objects[n]} for n in order for _ in range(3)]
    result = read(tmp_path, lines(*map(json.dumps, records)), kind="flows")
    assert result.flows.columns == ["record", "a", "b.c.d"]
    assert set(result.rows("a", "b.c.d")) == {(0, None), (1, None), (2, 7)}
