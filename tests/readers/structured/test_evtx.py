import gzip
import json
import os
import random
import threading

import pytest

from tests.readers.logs import at, read, read_path
from tests.readers.structured.evtx_files import (
    CHUNK_BYTES,
    FAILURE,
    HEADER_BYTES,
    element,
    event,
    evtx,
)
from tests.readers.structured.samples import table_of
from tocsin.readers import sorting
from tocsin.readers.logs.evtx import BAD_CHECKSUMS, DAMAGED_CHUNKS
from tocsin.records import events

U1, U2 = "S-1-5-21-1-2-3-1001", "S-1-5-21-1-2-3-1002"
BY_U1 = {"SubjectUserSid": U1, "SubjectUserName": "U1"}


def logon(seconds, user="u1", number=4624, **data):
    keywords = {"keywords": FAILURE} if number == 4625 else {}
    return event(number, seconds, TargetUserName=user, **keywords, **{"LogonType": 3} | data)


def install(seconds, sid):
    names = {"ServiceName": "helper", "ImagePath": "C:\\h.exe"}
    return event(7045, seconds, "Service Control Manager", "0x8080000000000000", sid, **names)


def test_a_failed_logon_in_the_schema_of_events(tmp_path):
    data = {"IpAddress": "::ffff:192.0.2.7", "Status": "0xc000006d", "SubStatus": "0xc000006a"}
    data |= {"AuthenticationPackageName": "NTLM", "ProcessName": "-", **BY_U1}
    result = read(tmp_path, evtx([logon(5, "CORP\\U2", 4625, **data)]))
    row = result.flows.row(0, named=True)
    assert json.loads(row.pop("fields")) == {
        **{"EventID": 4625, "Channel": "Security", "Provider_Name": row.pop("program")},
        **{"Computer": "WS1.corp.example", "Keywords": FAILURE, "LogonType": "3", **data},
        **{"Level": None, "EventRecordID": None, "UserID": None, "TargetUserName": "CORP\\U2"},
    }
    assert row == {
        **{"record": 0, "time": at(5), "entity": "u2", "host": "WS1.corp.example", "user": "u2"},
        **{"action": "4625 failed logon", "origin": "192.0.2.7", "target_user": None},
        **{"object": None, "method": "NTLM", "channel": "network", "status": "0xc000006a"},
        **{"outcome": "failure", "category": events.LOGON, "message": None},
    }
    assert result.layout.name == events.WINDOWS


def test_sids_are_named_from_any_file_earlier_or_later(tmp_path):
    security = [
        event(4732, 1, MemberName="-", MemberSid=U2, TargetUserName="Administrators", **BY_U1),
        event(4720, 2, TargetSid=U2, TargetUserName="u2", **BY_U1),
        event(4781, 4, TargetSid=U2, NewTargetUserName="u3", **BY_U1),
    ]
    unknown, builtin = "S-1-5-21-1-2-3-1009", "S-1-5-21-1-2-3-500"
    system = [
        install(n, sid)
        for n, sid in ((3, U2), (5, U2), (6, "S-1-5-18"), (7, unknown), (8, builtin))
    ]
    table = table_of(tmp_path, {"a": evtx(system), "b": gzip.compress(evtx(security))})
    assert table.select("action", "user", "target_user", "object").rows()[:3] == [
        ("4732 member added to a local group", "u1", "u2", "Administrators"),
        ("4720 account created", "u1", "u2", None),
        ("7045 service installed", "u2", None, "helper"),
    ]
    assert table["user"].to_list()[4:] == ["u3", "system", unknown, "administrator"]


@pytest.mark.parametrize("merged_bytes", [1, 1 << 20])
def test_each_attempt_is_one_logon(tmp_path, monkeypatch, merged_bytes):
    monkeypatch.setattr(sorting, "MERGED_BYTES", merged_bytes)

    def check(number, seconds, user="u1", status="0xc000006a"):
        return event(number, seconds, TargetUserName=user, Status=status)

    counted = [
        (check(4776, 0), False),
        (check(4776, 0.5, "u2"), True),
        (logon(1, number=4625), True),
        (check(4771, 10, status="0x18"), True),
        (check(4768, 20, status="0x0"), False),
        (logon(20, ElevatedToken="%%1842", TargetLinkedLogonId="0x5"), True),
        (logon(20, ElevatedToken="%%1843", TargetLinkedLogonId="0x4"), False),
        (check(4768, 21, status="0x0"), False),
        (logon(30, LogonType=5), False),
        (logon(31, "WS2$"), False),
        (logon(32, "ANONYMOUS LOGON"), False),
    ]
    result = read(tmp_path, evtx([each for each, _ in counted]))
    assert result.column("category") == [events.LOGON if is_so else None for _, is_so in counted]
    assert result.column("outcome")[:5] == ["failure"] * 4 + ["success"]


def test_an_events_own_data_cannot_pose_as_the_systems(tmp_path):
    values = element("SubjectUserName", 'u1","EventID":1'), element("Channel", "Setup")
    cleared = element("UserData", element("LogFileCleared", *values, xmlns="x"))
    text = element("EventData", '{"EventID":4624')
    records = [
        event(104, 0, "Microsoft-Windows-Eventlog", body=cleared),
        event(4624, 1, "Other", **{"Event ID": "1", "Threat Name": "a b", "LogonType": 3}),
        event(9, 2, "Other", body=text),
    ]
    result = read(tmp_path, evtx(records))
    assert result.rows("action", "user", "object", "category") == [
        ("104 log cleared", 'u1","eventid":1', "Setup", None),
        ("4624 Other", None, "a b", None),
        ("9 Other", None, None, None),
    ]
    fields = [json.loads(each) for each in result.column("fields")]
    assert [(each["EventID"], each["Channel"]) for each in fields] == [
        (number, "System") for number in (104, 4624, 9)
    ]


def test_a_log_that_has_wrapped_is_read_in_order_through_a_pipe(tmp_path):
    data = evtx([logon(2), logon(3)], [logon(0), logon(1)]) + bytes(CHUNK_BYTES)
    os.mkfifo(pipe := tmp_path / "pipe")
    writer = threading.Thread(target=pipe.write_bytes, args=[gzip.compress(data)])
    writer.start()
    result = read_path(pipe)
    writer.join()
    assert (result.column("record"), result.report.skipped) == ([2, 3, 0, 1], {})


def test_damaged_chunks_are_counted_and_the_rest_is_read(tmp_path):
    data = bytearray(evtx(*([logon(n, f"u{n}")] for n in range(4))))
    data[HEADER_BYTES : HEADER_BYTES + 600] = b"\xff" * 600
    data = data.replace("u1".encode("utf-16-le"), "x1".encode("utf-16-le"))
    result = read(tmp_path, bytes(data[: HEADER_BYTES + 3 * CHUNK_BYTES + 700]))
    assert result.column("user") == ["x1", "u2"]
    assert (result.report.skipped, result.report.remarks) == (
        {DAMAGED_CHUNKS: 2},
        {BAD_CHECKSUMS: 1},
    )


def test_a_log_without_events_is_no_error(tmp_path):
    report = read(tmp_path, evtx() + bytes(CHUNK_BYTES)).report
    assert (report.layout, report.error, report.records) == (events.WINDOWS, None, 0)


def test_damage_is_never_raised_or_silent(tmp_path):
    sound = evtx([logon(n, **BY_U1) for n in range(3)])
    for seed in range(25):
        chance, data = random.Random(seed), bytearray(sound)
        data[HEADER_BYTES + chance.randrange(512, 3000)] ^= chance.randrange(1, 256)
        result = read(tmp_path, bytes(data))
        assert sum(batch.table.height for batch in result.batches) == result.report.records
        assert result.report.skipped or result.report.remarks
