import random

import polars as pl
import pytest

from tests.readers.logs import as_csv, at, conns, lines, read, zeek_log
from tests.readers.structured.samples import call, iso, read_files, table_of, trail
from tocsin.readers import sorting
from tocsin.readers.sorting import KEY, Sorter
from tocsin.records import events

DAY = 86_400
README = lines("These logs are from the lab.", "Ask before you share them, please.")


def syslog(*seconds):
    return lines(*(f"{iso(second)} h1 cron[1]: job done" for second in seconds))


@pytest.mark.parametrize("seed", range(10))
def test_sorting_on_disk_is_sorting_in_memory(monkeypatch, seed):
    chance = random.Random(seed)
    monkeypatch.setattr(sorting, "PIECE_BYTES", chance.choice([1, 100, 10_000]))
    monkeypatch.setattr(sorting, "MERGED_BYTES", chance.choice([1, 300]))
    table = pl.DataFrame({KEY: chance.choices(range(12), k=90), "place": map(str, range(90))})
    with Sorter() as sorter:
        for part in table.iter_slices(7):
            sorter.add(part)
            if chance.random() < 0.5:
                sorter.spill()
        assert pl.concat(list(sorter)).equals(table.sort(KEY, maintain_order=True))


@pytest.mark.parametrize("held_bytes", [1, 1 << 20])
def test_logs_of_one_period_are_merged(tmp_path, monkeypatch, held_bytes):
    monkeypatch.setattr(sorting, "HELD_BYTES", held_bytes)
    files = {"auth": syslog(6, 9, 8), "auth.1": syslog(0, 4), "syslog": syslog(1, 5, 7)}
    assert table_of(tmp_path, files)["time"].to_list() == [at(n) for n in (0, 1, 4, 5, 6, 7, 9, 8)]


def test_layouts_take_turns_by_day(tmp_path):
    files = {"a": syslog(0, 2, DAY, 2 * DAY), "b": trail(call("A", 1), call("A", 2 * DAY + 1))}
    batches, _ = read_files(tmp_path, files)
    assert [(batch.layout.name, batch.table.height) for batch in batches] == [
        *((events.CLOUDTRAIL, 1), (events.SYSLOG, 3), (events.CLOUDTRAIL, 1), (events.SYSLOG, 1))
    ]


def test_what_is_no_log_in_a_folder_of_logs_is_passed_over(tmp_path):
    wtmp = b"\x07\0\0\0pts/0".ljust(383, b"\0") + b"\x01"
    other = lines(f"{iso(0)} status installed a", f"{iso(1)} status removed b now")
    files = {"auth": syslog(0), "wtmp": wtmp, "btmp": b"", "README": README, "dpkg": other}
    _, reports = read_files(tmp_path, files)
    assert {name for name, report in reports.items() if report.records} == {"auth", "dpkg"}
    assert {n for n, report in reports.items() if report.passed_over} == {"wtmp", "btmp", "README"}
    assert not any(report.error for report in reports.values())


@pytest.mark.parametrize("kind", [None, "flows"])
def test_notes_beside_flow_logs_are_passed_over(tmp_path, kind):
    files = {"README": README, "conn": zeek_log(conns(1)), "stderr": f"{iso(0)} it has started\n"}
    batches, reports = read_files(tmp_path, files, kind=kind)
    assert [batch.layout.kind for batch in batches] == ["flows"]
    assert reports["README"].passed_over and reports["stderr"].passed_over


def test_a_folder_of_nothing_but_text_is_read(tmp_path):
    assert table_of(tmp_path, {"a": "ls\ncat\n", "b": "vi\n"})["action"].to_list() == [
        "ls",
        "cat",
        "vi",
    ]


@pytest.mark.parametrize(("kind", "other"), [("flows", "auth"), ("events", "conn")])
def test_the_kind_chooses_among_a_folders_logs(tmp_path, kind, other):
    batches, reports = read_files(
        tmp_path, {"auth": syslog(0), "conn": zeek_log(conns(1))}, kind=kind
    )
    assert [batch.layout.kind for batch in batches] == [kind]
    assert "were asked for" in reports[other].passed_over


@pytest.mark.parametrize(
    "rows",
    [
        ["2024-01-05 10:00:00,123 INFO started", "2024-01-05 10:00:01,456 WARN slow"],
        ["2024-01-05 10:00:00, Info CBS Loaded a", "2024-01-05 10:00:01, Info CBS Ended b"],
        ["2024-01-05 10:00:00 sent to=a,size=1,ok", "2024-01-05 10:00:01 sent to=b,size=2,ok"],
        ["Starting up, please wait", "Loaded the keys, all of them", "Ready now, go on"],
        ["[ 0.1] usb ready", "[ 0.2] disk ready", "[ 0.3] net ready"],
        ["{worker} began a job", "{worker} ended the same job"],
        [f"{iso(0)}\tINFO\tthe job has begun", f"{iso(1)}\tWARN\tthe job is slow"],
    ],
    ids=range(7),
)
def test_sentences_with_separators_are_no_table(tmp_path, rows):
    report = read(tmp_path, lines(*rows)).report
    assert (report.layout, report.records) == (events.TEXT_LOG, len(rows))


def test_a_broken_table_of_flows_is_no_text_log(tmp_path):
    header, row = as_csv(conns(1)).splitlines()
    rows = [",".join(row.split(",")[:n]) for n in range(2, 20)]
    assert read(tmp_path, lines(header, *rows)).report.error
