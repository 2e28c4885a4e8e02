import polars as pl
import pytest
from polars.testing import assert_frame_equal

import tocsin
from tests.readers.logs import conns, lines, read_path, zeek_log
from tests.readers.structured.evtx_files import event, evtx
from tests.readers.structured.samples import call, iso, read_files, trail
from tocsin.records.errors import InputError

KNOWN = {
    "auth": lines(f"{iso(0)} h1 sshd[1]: Failed password for u1 from 192.0.2.7 port 2 ssh2"),
    "trail": trail(call("A", 1, note='a "b", c'), call("B", 2)),
    "evtx": evtx([event(4624, 3, TargetUserName="007", LogonType=2)]),
}
PLAIN = {
    "table": lines(
        "time,User,source,ip,result,size,msg,label",
        f"{iso(0)},007,C1,::1,ok,1.5,job 1 done,a",
        f"{iso(1)},008,C2,::1,denied,,=job 2 done,b",
    )
}


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("files", [KNOWN, PLAIN], ids=["known", "plain"])
def test_converted_events_are_read_back_the_same(tmp_path, files, suffix):
    (folder := tmp_path / "logs").mkdir()
    batches, _ = read_files(folder, files)
    tocsin.convert(folder, out := tmp_path / f"events.{suffix}")
    again = read_path(out)
    assert [batch.layout for batch in again.batches] == [batch.layout for batch in batches]
    for first, second in zip(batches, again.batches, strict=True):
        events = (b.table.drop("source", "record", "line", strict=False) for b in (first, second))
        assert_frame_equal(*events, check_column_order=False)
    assert not again.report.skipped


def test_read_gives_a_table_that_can_be_read_again(tmp_path):
    read_files(tmp_path, KNOWN)
    table = tocsin.read(tmp_path)
    assert table.sort("time")["entity"].to_list() == ["u1", "u1", "u1", "007"]
    kept = pl.col("time", "entity", "action", "log_format")
    assert tocsin.read(table).select(kept).equals(table.select(kept))


def test_flows_and_events_do_not_share_a_table(tmp_path):
    read_files(tmp_path, KNOWN | {"conn": zeek_log(conns(1))})
    with pytest.raises(InputError, match="--kind"):
        tocsin.read(tmp_path)
