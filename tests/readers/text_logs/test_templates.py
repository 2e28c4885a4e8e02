import random
import uuid

import polars as pl
import pytest

from tests.readers.logs import lines, use_blocks_of
from tests.readers.text_logs.samples import read, utc
from tocsin.readers.logs.templates import templates_of
from tocsin.records.errors import InputError


def test_variables_are_masked():
    expected = {
        "link to fe80::abcd:beef down after 3.5s": "link to <*> down after <*>",
        "sent to al@mail.example via mx.mail.example": "sent to <*> via <*>",
        "opened '/var/a' and /tmp/b: denied": "opened <*> and <*>: denied",
        "reset for user al at Sun Jun 17 07:07:00 2005": "reset for user <*> at <*>",
        "got https://a.example/b?c=d mask=ffffffff": "got <*> mask=<*>",
        "first#012second": "first",
        "": None,
    }
    assert templates_of(pl.Series(list(expected))).to_list() == list(expected.values())


def test_ids_never_make_a_new_template():
    chance = random.Random(0)
    ids = [
        value
        for bits in (chance.getrandbits(128) for _ in range(300))
        for value in (uuid.UUID(int=bits), f"{bits:x}", bits % 9999, f"10.0.0.{bits % 256}:4000")
    ]
    messages = pl.Series([f"job {value} ended (id={value})" for value in ids])
    assert set(templates_of(messages)) == {"job <*> ended (id=<*>)"}


def test_commands_keep_their_names_and_order(tmp_path):
    log = read(tmp_path, lines("ls", "", "x11perf", " python3 -m a 80", "./a.out", "cat /etc/b"))
    assert log.layout.name == "text log"
    assert "time" not in log.table.columns
    assert log.rows("line", "action", "object") == [
        (1, "ls", None),
        (3, "x11perf", None),
        (4, "python3 -m a <*>", None),
        (5, "./a.out", None),
        (6, "cat <*>", "/etc/b"),
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("[Tue Mar 07 11:00:00.000000 2023] [error] up", "[error] up"),
        ("2023/03/07 11:00:00 [error] up", "[error] up"),
        ("2023-03-07 11:00:00,000 INFO up", "INFO up"),
        ("INFO [2023-03-07T10:00:00Z] up", "INFO up"),
        ("2023-03-07 12:00:00 +0200: up", "up"),
        ("07.03.2023 11:00:00 up", "up"),
        ("07-Mar-2023 11:00:00.000 up", "up"),
        ("Mar 07, 2023 11:00:00 AM up", "up"),
        ("Mar  7 11:00:00 up", "up"),
        ("- 1678183200 up", "- up"),
        ("#1678183200\nup", "up"),
        ("type=UP msg=audit(1678183200.000:45): up", "type=UP msg=audit(45): up"),
    ],
)
def test_leading_times(tmp_path, line, message):
    log = read(tmp_path, lines(line), timezone="Europe/Prague")
    assert log.rows("time", "message") == [(utc("2023-03-07 10:00"), message)]


def test_a_later_date_settles_the_order_of_day_and_month(tmp_path, monkeypatch):
    use_blocks_of(monkeypatch, 30)
    doubtful = lines("01/02/2023 10:00:00 up")
    with pytest.raises(InputError, match="--day-first"):
        read(tmp_path, doubtful)
    log = read(tmp_path, doubtful * 2 + lines("13/02/2023 10:00:00 up"))
    assert log.column("time")[0] == utc("2023-02-01 10:00")


def test_a_trace_joins_its_record_across_blocks(tmp_path, monkeypatch):
    use_blocks_of(monkeypatch, 20)
    trace = "failed 7\nTraceback:\n  File a\n  File b"
    log = read(tmp_path, lines(f"2023-03-07 10:00:00 {trace}", "2023-03-07 10:00:01 up"))
    assert log.rows("line", "action", "message") == [(1, "failed <*>", trace), (5, "up", "up")]


def test_error_logs_name_their_clients(tmp_path):
    messages = [
        "[core:error] [pid 7] [client 192.0.2.1:40000] no [client 10.6.6.6]",
        "[error] 7#7: no, client: 192.0.2.1, server: a",
        '[error] 7#7: "/, client: 10.6.6.6, server: " failed, client: 192.0.2.1, server: a',
    ]
    log = read(tmp_path, lines(*(f"2023/03/07 10:00:00 {message}" for message in messages)))
    assert log.column("origin") == ["192.0.2.1", "192.0.2.1", None]
