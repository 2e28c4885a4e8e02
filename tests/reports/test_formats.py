import csv
import io
import json
from importlib.resources import files

import jsonschema
import polars as pl
import pytest
from ocsf_json_schema import OcsfJsonSchemaEmbedded

import tocsin
from tests.alerts.findings import finding
from tocsin.alerts.cases import Case
from tocsin.cli.scan import Format
from tocsin.records.evidence import Pointer, Role, Severity
from tocsin.reports.escaping import for_spreadsheet
from tocsin.reports.formats import FORMATS
from tocsin.reports.ocsf import OCSF_VERSION

SCAN = Case("flows", (finding(),))
GUESS = finding(
    5,
    behaviour="password_guessing",
    action="guessed passwords",
    severity=Severity.HIGH,
    succeeded=True,
    techniques=("T1110.001",),
)
STORY = Case("flows", (finding(), GUESS))
NAMELESS = Case(
    "flows", (finding(behaviour="anomaly", actor=None, targets=(), start=None, end=None),)
)
ROLES = {"ann": Role.USER, "web1": Role.HOST, "10.0.0.5": Role.HOST}
LOGON = Case("events", (finding(targets=("ann", "web1", "x"), roles=ROLES),))
HOSTILE = "=cmd|'\x1b[2J\u202e\x9b"
TRAP = Case("flows", (finding(actor=HOSTILE, pointers=(Pointer(HOSTILE, 0),)),))


def test_the_command_offers_every_format():
    assert list(Format) == list(FORMATS)


def test_the_table_says_who_what_when_why_and_where():
    assert tocsin.render([SCAN]).splitlines() == [
        " 1 MEDIUM    10.0.0.5 scanned 412 ports on 10.0.0.9",
        f"             2026-03-03 12:00:00 to 12:01:00 UTC, 412 flows, T1046, case {SCAN.id}",
        "             - 412 ports in a minute; usually 3",
        "               records 7, 8 of conn.log, and 410 more",
        "",
    ]


def test_the_table_gives_each_step_its_time():
    assert "12:05:00  guessed passwords" in tocsin.render([STORY])


def test_jsonl_has_a_case_a_line():
    story, nameless = map(json.loads, tocsin.render([STORY, NAMELESS], "jsonl").splitlines())
    assert story["severity"] == "high"
    assert story["start"] == "2026-03-03T12:00:00.000000Z"
    assert story["subjects"] == ["10.0.0.5", "10.0.0.9"]
    assert (story["records"], story["succeeded"]) == (824, True)
    assert story["timeline"][0]["first_records"][0] == {"source": "conn.log", "record": 7}
    assert (nameless["start"], nameless["subjects"]) == (None, [])


def test_csv_has_a_case_a_row_and_a_header_even_without_any():
    (row,) = csv.DictReader(io.StringIO(tocsin.render([SCAN], "csv")))
    assert (row["id"], row["records"], row["subjects"]) == (SCAN.id, "412", "10.0.0.5 | 10.0.0.9")
    assert tocsin.render([], "csv").startswith("id,severity,title,")


@pytest.mark.parametrize("case", [SCAN, STORY, NAMELESS, TRAP, LOGON])
def test_ocsf_is_a_valid_detection_finding(case):
    definition = json.loads((files("ocsf_json_schema") / f"ocsf/{OCSF_VERSION}.json").read_bytes())
    schema = OcsfJsonSchemaEmbedded(definition).get_class_schema("detection_finding", [])
    event = json.loads(tocsin.render([case], "ocsf"))
    jsonschema.validate(event, schema)
    names = definition["classes"]["detection_finding"]["attributes"]["severity_id"]["enum"]
    assert names[str(event["severity_id"])]["caption"].lower() == str(case.severity)
    types = definition["objects"]["observable"]["attributes"]["type_id"]["enum"]
    for one in event["observables"]:
        assert types[str(one["type_id"])]["caption"] in (one["type"], "Other")


def test_ocsf_tells_users_from_machines():
    observables = json.loads(tocsin.render([LOGON], "ocsf"))["observables"]
    assert [one["type"] for one in observables] == ["IP Address", "User Name", "Hostname", "Entity"]


@pytest.mark.parametrize("format", FORMATS)
def test_no_format_passes_control_characters_on(format):
    assert all(c.isprintable() or c == "\n" for c in tocsin.render([TRAP], format))


def test_no_cell_or_header_starts_a_formula():
    cells = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "  =1", "\t=1", "-", "-1.5", "a=b", None]
    safe = for_spreadsheet(pl.DataFrame({"=header": cells}))
    assert safe["'=header"].to_list() == ["'" + cell for cell in cells[:6]] + cells[6:]
