import json
from datetime import UTC, datetime

import polars as pl
import pytest

from tests.readers.logs import START, at, lines, read, use_blocks_of
from tests.readers.structured.samples import iso, json_lines, read_files
from tocsin.records import events


def features(result):
    return set(result.flows.columns) - result.layout.passengers - {"record", "time", "entity"}


def test_lanl(tmp_path):
    text = lines(
        "1,U1@DOM1,U2@DOM1,C1,C2,NTLM,Network,LogOn,Fail",
        "x,U1@DOM1,U1@DOM1,C1,C1,?,?,TGT,Success",
        "86400,ANONYMOUS LOGON@C3,?,C3,C3,?,Network,LogOff,Success",
    )
    result = read(tmp_path, lines("1,U1@DOM1,U2@DOM1,C1,C2,NTLM,Network,LogOn,Fail") + text)
    assert result.flows.row(0, named=True) == {
        **{"record": 0, "time": datetime(1970, 1, 1, 0, 0, 1, tzinfo=UTC), "entity": "U1@DOM1"},
        **{"host": "C2", "action": "LogOn", "user": "U1@DOM1", "origin": "C1", "line": 1},
        **{"target_user": "U2@DOM1", "method": "NTLM", "channel": "Network"},
        **{"outcome": "failure", "category": events.LOGON},
    }
    assert result.rows("line", "method", "outcome", "category")[2] == (4, None, "success", None)
    assert result.report.skipped == {"rows with no readable time": 1}


@pytest.mark.parametrize("separator", [",", ", "])
def test_lanl_is_known_with_a_damaged_first_line(tmp_path, separator):
    rows = (f"{time},U1@D,U1@D,C1,C2,NTLM,Network,LogOn,Fail" for time in ("", 1, 2))
    result = read(tmp_path, lines(*rows).replace(",", separator))
    assert result.rows("origin", "line") == [("C1", 2), ("C1", 3)]


def test_the_cert_tables_are_one_stream(tmp_path):
    def table(columns, *rows):
        cells = (f"{{A{n}-B}},01/02/2010 07:0{n}:00,AB1,PC-1,{row}" for n, row in rows)
        return lines(f"id,date,user,pc,{columns}", *cells)

    files = {
        "logon": table("activity", (0, "Logon"), (6, "Logoff")),
        "device": table("file_tree,activity", (1, "R:\\;R:\\a,Connect")),
        "file": table("filename,content", (2, "Q1.DOC,D0-CF hush")),
        "file6": table("filename,activity,from_removable_media", (3, "R:\\a.zip,File Open,True")),
        "http": table("url,content", (4, "http://a.example/b/c.htm,hush words")),
        "email": table("to,cc,bcc,from,size,attachments", (5, "a@z.example;b@y.example,,,c@d,9,2")),
        "psychometric": lines("employee_name,user_id,O,C,E,A,N", "A B,AB1,1,2,3,4,5"),
    }
    (batch,), reports = read_files(tmp_path, files)
    assert batch.table.select("program", "action", "object", "channel", "category").rows() == [
        ("logon", "Logon", None, None, events.LOGON),
        ("device", "Connect", None, None, None),
        ("file", "File Copy", ".doc", "to removable media", None),
        ("file", "File Open", ".zip", "from removable media", None),
        ("http", "WWW Visit", "a.example", None, None),
        ("email", "Send", "y.example z.example", "with attachments", None),
        ("logon", "Logoff", None, None, None),
    ]
    assert batch.table.select("time", "entity", "host").row(0) == (
        *(datetime(2010, 1, 2, 7, tzinfo=UTC), "AB1", "PC-1"),
    )
    assert "hush" not in batch.table.write_csv()
    assert reports["psychometric"].passed_over


def test_a_label_added_to_a_cert_table_is_a_passenger(tmp_path):
    result = read(
        tmp_path, lines("id,date,user,pc,activity,insider", "a,1/2/2010 7:00,U,P,Logon,1")
    )
    assert (result.layout.passengers, result.column("insider")) == ({"insider"}, ["1"])


def test_a_plain_table_keeps_every_column(tmp_path):
    cells = {"time": START, "User": "007", "source": "C1", "target": "C2", "class": "a"}
    cells |= {"gateway": "10.0.0.1", "pid": 4, "src_port": 5, "label": "x", "seen": iso(0)}
    rows = [",".join(map(str, cells.values())) + f",4624,{n}" for n in range(2)]
    result = read(tmp_path, lines(",".join(cells) + ",event_id,ticket_id", *rows), entity="USER")
    assert features(result) == {"input_source", "target", "class", "gateway", "event_id"}
    assert result.rows("time", "entity", "User", "pid", "line")[1] == (at(0), "007", "007", 4, 3)
    assert result.layout.is_plain


def test_the_entity_is_named_or_likely_or_absent(tmp_path):
    text = lines("host,account,command", "h,a,ls")
    assert read(tmp_path, text).column("entity") == ["a"]
    assert read(tmp_path, text, entity="host").column("entity") == ["h"]
    assert read(tmp_path, text, entity="who").report.error == (
        "it has no column 'who' for --entity; it has host, account, command"
    )
    assert "entity" not in read(tmp_path, lines("call,process", "a,b")).table


def test_events_without_a_time_keep_their_order(tmp_path):
    assert read(tmp_path, lines("user,command", "b,z", "a,y")).column("command") == ["z", "y"]


@pytest.mark.parametrize(
    ("columns", "failed", "succeeded"),
    [
        ("result", "Denied", "OK"),
        ("success", "false", "true"),
        ("event", "login_failed", "LOGIN_SUCCESS"),
        ("action,outcome", "logon,FAILURE", "logon,success"),
    ],
)
def test_evident_logons_are_marked_newest_last(tmp_path, columns, failed, succeeded):
    rows = [f"{iso(1)},u1,192.0.2.7,{succeeded}", f"{iso(0)},u1,192.0.2.7,{failed}"]
    result = read(tmp_path, lines(f"created_at,username,client_ip,{columns}", *rows))
    assert result.rows("record", "user", "origin", "outcome", "category") == [
        (1, "u1", "192.0.2.7", "failure", events.LOGON),
        (0, "u1", "192.0.2.7", "success", events.LOGON),
    ]
    assert {"user", "origin", "outcome", "category"} <= result.layout.passengers


@pytest.mark.parametrize(
    ("others", "are_logons"),
    [
        ("Application,Location", True),
        ("clientApp,MFA used,Operating System,FAILURE_REASON,geo.country_code,2FA", True),
        ("Resource,Compliant,Sign-in error code", True),
        ("category,login_result", True),
        ("path", False),
        ("Application,File name", False),
        ("Application,Операция", False),
        ("Last login time,Plan", False),
        ("operation,Logon type", False),
    ],
)
def test_the_other_columns_say_whether_rows_are_logons(tmp_path, others, are_logons):
    row = "u,::1,Failure" + ",x" * len(others.split(","))
    table = read(tmp_path, lines(f"User,IP address,Status,{others}", row, row)).table
    assert ("category" in table and table["category"][0] == events.LOGON) == are_logons


def test_a_sign_in_is_by_the_user_name_and_an_interrupted_one_has_no_outcome(tmp_path):
    rows = (f"Ann Lee,ann@x.example,::1,{end}" for end in ("Interrupted,50140", "Success,"))
    result = read(tmp_path, lines("User,Username,IP address,Status,Sign-in error code", *rows))
    assert result.rows("entity", "user", "outcome") == [
        ("ann@x.example", "ann@x.example", None),
        ("ann@x.example", "ann@x.example", "success"),
    ]


def test_a_message_is_learned_as_its_template(tmp_path):
    records = [{"user": {"name": "u1"}, "msg": f"job {n} is done"} for n in (17, 180)]
    result = read(tmp_path, "\n" + json_lines(*records))
    assert features(result) == {"action"}
    assert result.rows("entity", "action", "message", "line") == [
        ("u1", "job <*> is done", "job 17 is done", 2),
        ("u1", "job <*> is done", "job 180 is done", 3),
    ]


@pytest.mark.parametrize("block", [9, 1 << 20])
def test_lines_are_those_of_the_file(tmp_path, monkeypatch, block):
    use_blocks_of(monkeypatch, block)
    text = lines("Export", "user,note,place", "a,b,c", "", 'd,"e', 'f",g', "short", "h,i,j")
    assert read(tmp_path, text).rows("user", "line") == [("a", 3), ("d", 5), ("h", 8)]


def test_a_table_without_a_header_keeps_its_first_row(tmp_path):
    result = read(tmp_path, lines(f"{iso(0)},u1,open", f"{iso(1)},u2,shut"))
    assert result.rows("time", "column_2") == [(at(0), "u1"), (at(1), "u2")]


def test_parquet_with_nested_objects(tmp_path):
    records = [{"time": at(0), "actor": {"name": "u1"}, "tags": ["a"], "outcome": "odd"}]
    pl.DataFrame(records).write_parquet(tmp_path / "made")
    result = read(tmp_path, (tmp_path / "made").read_bytes())
    assert result.rows("entity", "tags", "input_outcome") == [("u1", json.dumps(["a"]), "odd")]
