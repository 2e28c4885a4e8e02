import gzip
import random
from datetime import UTC, date, datetime, timedelta

import pytest

from tests.readers.logs import lines
from tests.readers.text_logs.samples import read, read_file, utc, write
from tocsin.readers.logs.text import first_times
from tocsin.readers.sources import Source
from tocsin.readers.tables.content import Content
from tocsin.records.reading import ReadOptions


def on(*days):
    return lines(*(f"{day} 12:00:00 web app[1]: up" for day in days))


def years(log):
    return [time.year for time in log.column("time")]


@pytest.mark.parametrize(
    ("days", "written", "expected"),
    [
        (["Dec 31", "Jan  1"], "2023-01-01", [2022, 2023]),
        (["Dec 31", "Jan  1", "Dec 31", "Jan  1"], "2023-05-01", [2022, 2023, 2022, 2023]),
        (["Jan  1", "Dec 31", "Jan  1"], "2023-05-01", [2023, 2022, 2023]),
        (["Dec 20", "Jan 10"], "2023-01-04", [2021, 2022]),
        (["Jan  1"], "2022-12-31", [2023]),  # written east of Greenwich
        (["Jun  1", "Dec 31", "Jun 20", "Jan 20"], "2023-05-01", [2021, 2021, 2022, 2023]),
        (["Feb 28", "Feb 29", "Mar  1"], "2023-05-01", [2020] * 3),
        (["Dec 31", "Feb 29"], "2023-05-01", [2019, 2020]),
        (["Aug  1", "Jan  1", "Aug  1"], "2023-08-02", [2023] * 3),  # a boot without a clock
        (["Jan  8", "Jan 14", "Dec 25", "Jan  7"], "2023-05-01", [2023, 2023, 2022, 2023]),
    ],
)
def test_years(tmp_path, days, written, expected):
    log = read(tmp_path, on(*days), written)
    assert years(log) == expected
    assert [f"{time:%b} {time.day:2}" for time in log.column("time")] == days
    assert log.report.remarks == {"times whose year was inferred": len(days)}


@pytest.mark.parametrize("seed", range(8))
def test_a_files_own_time_restores_its_dates(tmp_path, seed):
    chance = random.Random(seed)
    days = [date(2011, 1, 1) + timedelta(chance.randrange(2000))]
    for _ in range(150):
        days.append(days[-1] + timedelta(chance.choice([-1, 0, 1, 1, 2, 30])))
    log = read(tmp_path, on(*(f"{day:%b %d}" for day in days)), str(max(days)))
    assert [time.date() for time in log.column("time")] == days


def test_dates_that_survive_copying(tmp_path):
    packed = gzip.compress(on("Mar  7").encode(), mtime=utc("2019-03-08").timestamp())
    assert years(read(tmp_path, packed)) == [2019]
    assert years(read(tmp_path, gzip.compress(on("Mar  7").encode(), mtime=0))) == [2023]
    assert years(read_file(write(tmp_path / "secure-20180310", on("Mar  7")))) == [2018]


@pytest.mark.parametrize("written", ["2199-01-01", "1970-01-01"])
def test_an_impossible_file_time_means_today(tmp_path, written):
    today = datetime.now(UTC).date()
    assert read(tmp_path, on(f"{today:%b %d}"), written).column("time")[0].date() == today


def test_rotated_files_copied_on_one_day_stay_in_order(tmp_path):
    files = {"auth.log.2": ["Dec 20"], "auth.log.1": ["Dec 28", "Jan  2"], "auth.log": ["Jan  9"]}
    paths = [write(tmp_path / name, on(*days), "2023-01-04") for name, days in files.items()]
    sources = [Source(str(path)) for path in paths]
    assert [first_times(Content(source), source, ReadOptions())[0] for source in sources] == [
        utc(f"{day} 12:00") for day in ("2021-12-20", "2021-12-28", "2022-01-09")
    ]


def test_daylight_saving(tmp_path):
    clocks = {
        "Mar 26 01:59:00": "03-26 00:59",
        "Mar 26 03:00:00": "03-26 01:00",
        "Oct 29 02:30:00": "10-29 00:30",
        "Oct 29 02:29:00": "10-29 00:29",
        "Oct 29 02:05:00": "10-29 01:05",
        "Oct 29 02:45:00": "10-29 01:45",
        "Oct 29 03:00:00": "10-29 02:00",
        "2023-10-29T03:00:00Z": "10-29 03:00",
        "2023-10-29T05:00:00": "10-29 04:00",
    }
    data = lines(*(f"{clock} web app[1]: up" for clock in clocks))
    log = read(tmp_path, data, "2023-11-01", timezone="Europe/Prague")
    assert log.column("time") == [utc(f"2023-{time}") for time in clocks.values()]


def test_an_impossible_time_is_counted(tmp_path):
    log = read(tmp_path, on("Mar  7", "Feb 31", "Mar  8"))
    assert log.column("time") == [utc("2023-03-07 12:00"), None, utc("2023-03-08 12:00")]
    assert log.report.remarks["records whose time could not be read"] == 1
