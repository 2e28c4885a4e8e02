import gzip
import json
import random

import pytest

from tests.readers.logs import at, read, use_blocks_of
from tests.readers.structured.samples import (
    ACCOUNT,
    assume,
    call,
    iam_user,
    in_role,
    json_lines,
    read_files,
    table_of,
    trail,
)
from tocsin.readers import sorting
from tocsin.records import events, limits

CALLS = [call("B", 1, note='a "quote}" and \\'), call("A", 0, note="[\u00e9\\\\")]


def test_a_call_in_the_schema_of_events(tmp_path):
    record = call(
        "AttachUserPolicy",
        5,
        userAgent="aws-cli/2.13.5 Python/3.11.4",
        eventType="AwsApiCall",
        requestParameters={"userName": "u2", "policyArn": "arn:aws:iam::aws:policy/ReadOnly"},
        errorCode="AccessDenied",
        errorMessage="no",
    )
    result = read(tmp_path, trail(record))
    row = result.flows.row(0, named=True)
    assert json.loads(row.pop("fields")) == record
    assert row == {
        **{"record": 0, "time": at(5), "entity": "u1", "host": ACCOUNT, "user": "u1"},
        **{"program": "ec2.amazonaws.com", "action": "AttachUserPolicy", "origin": "192.0.2.7"},
        **{"target_user": "u2", "object": "policy/ReadOnly", "method": "IAMUser"},
        **{"channel": "AwsApiCall", "agent": "aws-cli Python", "place": "eu-west-1"},
        **{"status": "AccessDenied", "outcome": "failure", "category": None, "line": None},
        "message": "no",
    }
    assert (result.layout.name, result.layout.kind) == (events.CLOUDTRAIL, events.KIND)


@pytest.mark.parametrize(
    "text",
    [
        trail(*CALLS),
        "\ufeff" + json.dumps({"Records": CALLS}, indent=2).replace("\n", "\r\n"),
        trail(CALLS[0]) + trail(CALLS[1]),
        json.dumps(CALLS, ensure_ascii=False),
        "\n".join(json.dumps(record, indent=1) for record in CALLS),
        json_lines(*CALLS),
        json.dumps(
            {"Events": [{"EventName": "x", "CloudTrailEvent": json.dumps(c)} for c in CALLS]}
        ),
        json_lines(*({"detail-type": "call", "detail": record} for record in CALLS)),
    ],
    ids=range(8),
)
@pytest.mark.parametrize("block", [7, 1 << 20])
def test_every_way_of_saving_gives_the_same_records(tmp_path, monkeypatch, text, block):
    use_blocks_of(monkeypatch, block)
    result = read(tmp_path, text)
    assert [json.loads(fields) for fields in result.column("fields")] == CALLS[::-1]
    assert (result.column("record"), result.report.skipped, result.report.damage) == (
        [1, 0],
        {},
        None,
    )


def test_any_text_in_a_record_survives_any_cut(tmp_path, monkeypatch):
    for seed in range(5):
        chance = random.Random(seed)
        notes = ["".join(chance.choices('\\"{}[],\n\u20ac', k=9)) for _ in range(4)]
        records = [call("A", n, note={note: [note]}) for n, note in enumerate(notes)]
        use_blocks_of(monkeypatch, chance.randint(3, 40))
        result = read(tmp_path, json.dumps({"Records": records}, indent=0, ensure_ascii=False))
        assert [json.loads(fields) for fields in result.column("fields")] == records
        assert result.column("line") == [3, 22, 41, 60]


def test_what_cannot_be_read_is_counted(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "LINE_BYTES", 2000)
    deep = json.loads("[" * 70 + "]" * 70)
    odd = [call("A", 1, note="x" * 2000), call("A", 2, note=deep), {"a": 1}]
    text = trail(call("A", 0), *odd, call("A", 3, eventTime="soon"), call("B", 4), call("C", 5))
    result = read(tmp_path, text.replace('"B",', '"B",,')[:-30])
    assert result.column("record") == [0]
    assert list(result.report.skipped.values()) == [1] * 5
    assert result.report.damage.startswith("its JSON is cut off")


def test_values_of_the_wrong_type_are_missing(tmp_path):
    result = read(tmp_path, trail(call("A", 0, userIdentity="who", requestParameters=[1])))
    assert result.rows("user", "object", "entity") == [(None, None, "192.0.2.7")]


def test_overlapping_files_are_one_stream_and_digests_are_passed_over(tmp_path):
    files = {
        "a": gzip.compress(trail(call("A", 9), call("A", 2)).encode()),
        "b": trail(call("A", 5), call("A", 1)),
        "digest": json.dumps({"awsAccountId": ACCOUNT, "digestStartTime": "x", "logFiles": []}),
        "none": trail(),
    }
    (batch,), reports = read_files(tmp_path, files)
    assert batch.table["time"].to_list() == [at(1), at(2), at(5), at(9)]
    assert "digest" in reports["digest"].passed_over
    assert (reports["none"].layout, reports["none"].error) == (events.CLOUDTRAIL, None)


@pytest.mark.parametrize("merged_bytes", [1, 1 << 20])
def test_roles_are_resolved_to_who_assumed_them(tmp_path, monkeypatch, merged_bytes):
    monkeypatch.setattr(sorting, "MERGED_BYTES", merged_bytes)
    service = {"type": "AWSService", "invokedBy": "ec2.amazonaws.com"}
    grants = [
        assume(0, iam_user("u1"), "ops", "s", "K1"),
        assume(1, iam_user("u2"), "ops", "s", "K2"),
        assume(2, in_role("ops", "s", "K1"), "admin", "t"),
        assume(3, service, "web", "i-1", "K3"),
        assume(4, iam_user("u3"), "audit", "s") | {"errorCode": "AccessDenied"},
    ]
    uses = {
        0: (in_role("ops", "s", "K1"), "u1"),
        5: (in_role("ops", "s", "K1"), "u1"),
        6: (in_role("ops", "s", "other"), "u2"),
        7: (in_role("admin", "t"), "u1"),
        8: (in_role("web", "i-1", "K3"), "web"),
        9: (in_role("audit", "s"), "audit"),
        10: (in_role("ops", "s", "K1", sourceIdentity="u4"), "u4"),
        11: (in_role("AWSReservedSSO_View_1a", "u5@corp.example"), "u5@corp.example"),
        12: ({"type": "Root", "userName": "alias"}, "root"),
        50_000: (in_role("ops", "s"), "ops"),
    }
    used = trail(*(call("Use", seconds, identity) for seconds, (identity, _) in uses.items()))
    table = table_of(tmp_path, {"a": used, "b": trail(*grants)})
    assert table.filter(action="Use")["user"].to_list() == [user for _, user in uses.values()]
    assert not table["fields"].str.contains("hush").any()


def test_sessions_are_forgotten_past_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(sorting, "MERGED_BYTES", 1)
    monkeypatch.setattr(limits, "KNOWN_IDENTITIES", 1)
    grants = [assume(n, iam_user("u1"), role, "s") for n, role in enumerate("ab")]
    uses = [call("Use", 5, in_role(role, "s")) for role in "ab"]
    assert read(tmp_path, trail(*grants, *uses)).column("user")[2:] == ["a", "u1"]


def test_a_console_login_is_a_logon(tmp_path):
    logins = [
        call("ConsoleLogin", n, responseElements={"ConsoleLogin": word})
        for n, word in enumerate(["Failure", "Success"])
    ]
    assert read(tmp_path, trail(*logins)).rows("category", "outcome") == [
        (events.LOGON, "failure"),
        (events.LOGON, "success"),
    ]
