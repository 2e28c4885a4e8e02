import numpy as np
import pytest

from tocsin.features.mail.encoder import TOKENS, blank_inputs
from tocsin.learning.replay.partition import partition
from tocsin.learning.replay.summary import LEAST_ROWS, RECORDS, stand_ins, summarise


def redrawn(inputs, points=None, rows=2000):
    count = len(next(iter(inputs.values())))
    points = np.zeros((count, 1), np.float32) if points is None else points
    return stand_ins(summarise(inputs, points, 0, count, 16), rows, np.random.default_rng(0))


@pytest.mark.parametrize("seed", range(5))
def test_groups_cover_every_row_once_and_none_is_small(seed):
    random = np.random.default_rng(seed)
    points = random.standard_cauchy((random.integers(10, 900), 4)).astype(np.float32)
    groups = partition(points, least_rows=10, most_groups=30)
    assert sorted(np.concatenate(groups)) == list(range(len(points)))
    assert min(map(len, groups)) >= 10
    assert len(groups) <= 30


def test_stand_ins_keep_each_habit_whole_and_its_share():
    numbers = np.array([[0, 1, np.nan]] * 75 + [[1500, 0.25, 7]] * 25, np.float32)
    categories = np.array([[5]] * 75 + [[9]] * 25)
    drawn = redrawn({"numbers": numbers, "categories": categories}, numbers[:, :1], rows=100)
    is_second = drawn["categories"][:, 0] == 9
    assert is_second.sum() == 25
    np.testing.assert_array_equal(drawn["numbers"][~is_second], numbers[:75])
    np.testing.assert_allclose(drawn["numbers"][is_second], numbers[75:], rtol=0.02)


@pytest.mark.parametrize("copies", [1, 2])
def test_nothing_of_a_lone_record_is_kept(copies):
    numbers = np.array([[10, 10]] * 10 + [[987654, -5]] * copies, np.float32)
    drawn = redrawn({"numbers": numbers, "categories": np.array([[5]] * 10 + [[77]] * copies)})
    assert np.unique(drawn["numbers"]).tolist() == [10]
    assert np.unique(drawn["categories"]).tolist() == [5]


def test_too_few_records_are_not_summed_up():
    rows = np.ones((LEAST_ROWS, 1), np.float32)
    assert summarise({"numbers": rows[1:]}, rows[1:], 0, 9, 4) == {}
    assert summarise({"numbers": rows}, rows, 0, 500, 4)[RECORDS].tolist() == [500]


def test_a_password_in_every_payload_is_kept_as_any_other_of_its_form():
    def kept(text):
        rows = np.tile(np.frombuffer(text + b"\0", np.uint8), (20, 1))
        return summarise({"payload": rows}, np.zeros((20, 1), np.float32), 0, 20, 4)["payload"]

    np.testing.assert_array_equal(kept(b"hunter2"), kept(b"abcdef7"))
    assert kept(b"hunter2")[0, 0].tolist() == [4, 4, 4, 4, 4, 4, 2, 0]


def test_words_of_one_or_two_messages_are_not_kept():
    inputs = blank_inputs(20)
    inputs[TOKENS][:, 0], inputs[TOKENS][:5, 1], inputs[TOKENS][5:7, 1] = 11, 22, 33
    tokens = redrawn(inputs)[TOKENS]
    assert set(tokens[tokens > 0]) == {11, 22}
    assert (tokens == 22).any(1).mean() == pytest.approx(0.25, abs=0.03)
