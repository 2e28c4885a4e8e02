import math

import polars as pl
import pytest

from tocsin.features.logs.context import EventContext
from tocsin.records import events

SPRAY = pl.DataFrame(
    {
        "entity": ["ann", "bob", "cy", "cy", None],
        "origin": ["x", "x", "x", "x", None],
        "outcome": pl.Series(["failure"] * 3 + ["success", None], dtype=events.OUTCOME),
    }
).with_columns(time=pl.from_epoch(pl.Series([0, 0, 0, 60, 60])).dt.replace_time_zone("UTC"))


def test_context_counts_the_event_and_those_before_it():
    seen = EventContext().annotate(SPRAY)
    assert seen["origin_entities"].to_list() == [1, 2, 3, 3, None]
    assert seen["entity_failures"].to_list() == [1, 1, 1, 1, None]
    assert seen["origin_events"][3] == pytest.approx(1 + 3 / math.e, abs=0.05)
    assert seen["origin_age"].to_list() == [0, 0, 0, 60, None]
    assert seen["entity_hosts"].null_count() == 5


@pytest.mark.parametrize("table", [SPRAY, SPRAY.drop("time")])
def test_cuts_change_nothing(table):
    context = EventContext()
    one_by_one = pl.concat(context.annotate(row) for row in table.iter_slices(1))
    assert one_by_one.equals(EventContext().annotate(table))
