import random
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from tests.readers.logs import CONN, as_csv, lines, read, use_blocks_of
from tocsin.readers.tables.times import TimeParser

MOMENT = datetime(2024, 1, 31, 15, 4, 5, tzinfo=UTC)


def parse(*cells, **settings):
    return TimeParser(**settings)(pl.Series(cells)).to_list()


@pytest.mark.parametrize(
    "text",
    [
        *("2024-01-31T15:04:05Z", "2024-01-31T16:04:05.000+0100", "2024-01-31 10:04:05-05:00"),
        *("2024-01-31 15:04:05 UTC", "2024/01/31 15:04:05", "31.01.2024 15:04:05,000"),
        *("31/01/2024 15:04:05", "1/31/24 3:04:05 PM", "31 Jan 2024 15:04:05"),
        *("January 31, 2024 @ 15:04:05.000", "31/Jan/2024:20:34:05 +0530"),
        "Wed, 31 Jan 2024 15:04:05 GMT",
        *("1706713445", "1706713445000", "1706713445000000", "1706713445000000000"),
    ],
)
def test_spellings(text):
    assert parse(text) == [MOMENT]
    assert parse("2024-01-31 15:04:05", text) == parse("1706713445", text) == [MOMENT] * 2


@pytest.mark.parametrize("text", ["soon", "2024-02-30 00:00:00", "15:04:05", "0001-01-01", "1e30"])
def test_what_is_no_time_is_null(text):
    assert parse(text) == [None]


def test_epoch_seconds_keep_every_microsecond():
    chance = random.Random(0)
    micros = [chance.randrange(4 * 10**15) for _ in range(5000)]
    expected = [datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=m) for m in micros]
    assert parse(*(f"{m // 10**6}.{m % 10**6:06}" for m in micros)) == expected


def test_the_zone_applies_only_where_none_is_written():
    cells = "2024-01-31 16:04:05", "2024-01-31T15:04:05Z", "1706713445"
    assert parse(*cells, timezone="Europe/Prague") == [MOMENT] * 3


def test_no_time_is_lost_when_clocks_change():
    assert parse("2024-03-31 02:30:00", "2024-10-27 02:30:00", timezone="Europe/Prague") == [
        datetime(2024, 3, 31, 1, 30, tzinfo=UTC),
        datetime(2024, 10, 27, 0, 30, tzinfo=UTC),
    ]


def test_an_ambiguous_date_needs_an_option(tmp_path):
    text = as_csv([CONN | {"ts": "01/02/2024 10:00"}])
    assert "--day-first or --month-first" in read(tmp_path, text).report.error
    assert read(tmp_path, text, day_first=True).column("time")[0].month == 2
    assert read(tmp_path, text, day_first=False).column("time")[0].month == 1


def test_a_late_date_settles_the_order(tmp_path, monkeypatch):
    use_blocks_of(monkeypatch, 60)
    result = read(tmp_path, lines("time,a", *["12/02/2024,1"] * 20, "13/02/2024,1"))
    assert {time.month for time in result.column("time")} == {2}


def test_spreadsheet_days_are_not_taken_for_seconds(tmp_path):
    assert "spreadsheet" in read(tmp_path, lines("timestamp,a", "45322.628,1")).report.error


def test_times_typed_by_hand():
    cells = pl.Series(["5th of March 2024 at 2 p.m.", "Tue Mar  5 14:00:00 2024", "20240305T1400Z"])
    assert TimeParser()(cells).to_list() == [datetime(2024, 3, 5, 14, tzinfo=UTC)] * 3
