import numpy as np
import polars as pl
import pytest

from tocsin.features.logs.habits import HabitEncoder
from tocsin.features.logs.lines import Field
from tocsin.learning.logs.counting import Counting
from tocsin.learning.logs.fields import choose_fields

ROWS = 4000


def test_columns_are_told_apart_by_their_values_alone():
    random = np.random.default_rng(0)
    who, machine = (random.integers(20, size=ROWS).astype(str) for _ in range(2))
    events = pl.DataFrame(
        {
            "entity": np.char.add("u", who),
            "serial": np.arange(ROWS),
            "process": np.arange(ROWS) // 3 % 900,
            "session": (np.arange(ROWS) // 5).astype(str),
            "port": random.integers(1024, 65536, ROWS).astype(str),
            "empty": [None] * ROWS,
            "code": random.choice([4624, 4625, 4634], ROWS),
            "amount": random.lognormal(5, 1, ROWS),
            "as": np.char.add("u", who),
            "from": np.char.add("m", machine),
            "to": np.where(random.random(ROWS) < 0.5, np.char.add("m", machine), "hub"),
        }
    )
    fields = choose_fields(events, events.columns[1:], np.arange(ROWS) >= 3000)
    assert [(f.name, bool(f.bins), f.same_as) for f in fields] == [
        ("code", False, ()),
        ("amount", True, ()),
        ("as", False, ("entity",)),
        ("from", False, ()),
        ("to", False, ("from",)),
    ]


def test_repeats_within_an_hour_weigh_as_their_square_root():
    seconds = pl.Series([*range(400), *range(0, 4 * 3600, 3600)])
    events = pl.DataFrame({"entity": ["a"] * 404, "did": ["flood"] * 400 + ["hourly"] * 4})
    counting = Counting(HabitEncoder(fields=(Field(name="did", in_token=True),), vocabulary=()))
    followed = counting.follow(events.with_columns(time=pl.from_epoch(seconds)))
    counting.count(followed)
    weights = counting.counts.find(
        followed.lines.values[0, followed.lines.of_event[[0, -1]]]
    ).weight
    assert weights == pytest.approx([20, 4])
