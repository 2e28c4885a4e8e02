import json

import pytest

from tests.readers.logs import at, read
from tests.readers.structured.samples import iso, json_lines
from tocsin.records import events


def okta(seconds, kind="user.session.start", result="SUCCESS", **more):
    client = {
        "ipAddress": "2001:DB8:0::1",
        "userAgent": {"rawUserAgent": "Tool/1.2"},
        "geographicalContext": {"country": "Peru"},
    }
    return {
        **{"actor": {"alternateId": "U1@corp.example"}, "client": client, "eventType": kind},
        **{"outcome": {"result": result}, "published": iso(seconds), "target": None, **more},
    }


def entra(seconds, code=0, **more):
    return {
        **{"createdDateTime": iso(seconds), "userPrincipalName": "U1@corp.example"},
        **{"ipAddress": "192.0.2.7", "appDisplayName": "Mail", "isInteractive": True},
        **{"status": {"errorCode": code}, "location": {"countryOrRegion": "PE"}, **more},
    }


def diagnostic(record):
    return {"time": iso(999), "location": "PE", "tenantId": "t", "properties": record}


@pytest.mark.parametrize("save", [lambda records: json_lines(*records), json.dumps])
def test_okta(tmp_path, save):
    targets = [
        {"type": "UserGroup", "alternateId": "unknown", "displayName": "Admins"},
        {"type": "User", "alternateId": "u2@corp.example"},
    ]
    records = [okta(2, "group.user_membership.add", target=targets), okta(1, result="FAILURE")]
    result = read(tmp_path, save(records))
    assert result.layout.name == events.OKTA
    assert result.rows("time", "action", "target_user", "object", "outcome", "category") == [
        (at(1), "user.session.start", None, None, "failure", events.LOGON),
        (at(2), "group.user_membership.add", "u2@corp.example", "Admins", "success", None),
    ]
    assert set(result.rows("entity", "origin", "agent", "place")) == {
        ("u1@corp.example", "2001:db8::1", "Tool", "Peru")
    }
    assert json.loads(result.column("fields")[1]) == records[0]


@pytest.mark.parametrize(
    "save",
    [
        lambda records: json_lines(*records),
        lambda records: json.dumps(records, indent=2),
        lambda records: json.dumps({"@odata.context": "x", "value": records, "next": "y"}),
        lambda records: json_lines(*map(diagnostic, records)),
        lambda records: json_lines(*({"records": [diagnostic(each)]} for each in records)),
    ],
)
def test_entra(tmp_path, save):
    records = [entra(3, isInteractive=False), entra(2), entra(1, 50074), entra(0, 50126)]
    result = read(tmp_path, save(records))
    assert result.layout.name == events.ENTRA
    assert result.rows("time", "action", "status", "outcome", "category") == [
        (at(0), "sign-in", "50126", "failure", events.LOGON),
        (at(1), "sign-in", "50074", None, None),
        (at(2), "sign-in", "0", "success", events.LOGON),
        (at(3), "non-interactive sign-in", "0", "success", None),
    ]
    assert set(result.rows("entity", "origin", "program", "place")) == {
        ("u1@corp.example", "192.0.2.7", "Mail", "PE")
    }


def test_lines_that_are_no_sign_ins_are_counted(tmp_path):
    text = json_lines({"category": "AuditLogs"}) + "\n{oops\n" + json_lines(entra(0))
    result = read(tmp_path, text)
    assert result.rows("record", "line") == [(2, 4)]
    assert result.report.skipped == {
        "records of other logs": 1,
        "records that are not valid JSON": 1,
    }


def test_the_entity_can_be_chosen(tmp_path):
    assert read(tmp_path, json_lines(entra(0)), entity="Origin").column("entity") == ["192.0.2.7"]
    assert "no column 'who'" in read(tmp_path, json_lines(entra(0)), entity="who").report.error
