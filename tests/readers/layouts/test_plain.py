from datetime import UTC, datetime

import polars as pl

from tests.readers.logs import START, at, lines, read, use_blocks_of


def test_types_are_settled_by_the_whole_file(tmp_path, monkeypatch):
    use_blocks_of(monkeypatch, 100)
    text = lines("whole,late,empty,flag,word", *["1,1,,true,1"] * 30, *["2,1.5,3,FALSE,x"] * 10)
    result = read(tmp_path, text)
    assert {tuple(batch.table.dtypes[2:]) for batch in result.batches} == {
        (pl.Int64, pl.Float64, pl.Int64, pl.Boolean, pl.String)
    }
    assert result.flows.row(-1) == (39, 2, 1.5, 3, False, "x")
    assert result.layout.is_plain


def test_a_dirty_cell_is_counted_and_leaves_its_column_numeric(tmp_path):
    result = read(tmp_path, lines("a,b", *["1,2"] * 20, "#DIV/0!,n/a", "inf,3"))
    assert result.rows("a", "b")[-3:] == [(1, 2), (None, None), (None, 3)]
    assert result.report.skipped == {"unreadable values of a": 1}


def test_identity_and_volumes_are_found_by_their_usual_names(tmp_path):
    header = "Timestamp,Source IP,sport,daddr,Destination Port,proto,dur,sbytes,service,outcome"
    result = read(
        tmp_path, lines(header, f"{START}000,10.0.0.5,0x50,2001:DB8::0:1,22,TCP,2,90,a,b")
    )
    assert result.flows.row(0, named=True) == {
        **{"record": 0, "time": at(0), "src_ip": "10.0.0.5", "src_port": 80},
        **{"dst_ip": "2001:db8::1", "dst_port": 22, "protocol": 6, "duration": 2.0},
        **{"src_bytes": 90, "service": "a", "input_outcome": "b"},
    }


def test_nothing_is_mapped_at_a_loss(tmp_path):
    text = lines("time,protocol,proto,src_ip,dst_port,src_bytes", "3,ARP,6,786,0.25,-0.5")
    result = read(tmp_path, text)
    assert result.flows.row(0, named=True) == {
        **{"record": 0, "time": datetime(1970, 1, 1, 0, 0, 3, tzinfo=UTC)},
        **{"input_protocol": "ARP", "proto": 6, "input_src_ip": 786},
        **{"input_dst_port": 0.25, "src_bytes": -0.5},
    }
    assert result.layout.passengers == {"input_src_ip"}


def test_ids_labels_and_other_times_are_passengers(tmp_path):
    cells = {"": 0, "Flow ID": 7, "record": 1, "attack_cat": "dos", "Label": 1, "ltime": START}
    cells |= {"seen": "2024-01-31", "gateway": "10.0.0.1", "idle_time": 30, "bag": 4, "size": 9}
    result = read(tmp_path, lines(",".join(cells), ",".join(map(str, cells.values()))))
    features = set(result.flows.columns) - result.layout.passengers
    assert features == {"record", "idle_time", "bag", "size"}
    assert result.flows.width == len(cells) + 1


def test_a_date_and_a_clock_make_one_time(tmp_path):
    assert read(tmp_path, lines("Date,Time,a", "2023-11-14,22:13:20,1")).column("time") == [at(0)]


def test_mostly_text_is_events_unless_said_otherwise(tmp_path):
    text = lines("time,user,command,status", "1,ann,ls,0")
    assert read(tmp_path, text).layout.kind == "events"
    assert read(tmp_path, text, kind="flows").column("user") == ["ann"]
    assert read(tmp_path, lines("a,b", "1,2"), kind="events").layout.kind == "events"


def test_whole_numbers_keep_every_digit(tmp_path):
    assert read(tmp_path, lines("a,b", f"{2**60 + 1},0.5")).column("a") == [2**60 + 1]


def test_a_spreadsheets_row_of_totals_is_no_record(tmp_path):
    result = read(tmp_path, lines("total,bytes", "1,20", "2,30", "Total,50", ","))
    assert result.rows("total", "bytes") == [(1, 20), (2, 30)]
