import re
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from tests.alerts.findings import finding
from tests.service.web.stores import put_scan
from tests.store.making import beacon, doubts_of, flow_batch, flows
from tocsin.alerts.cases import Case
from tocsin.records.evidence import Severity

CASES, SUPPRESSIONS = "/api/v1/cases", "/api/v1/suppressions"


@pytest.fixture
def client(client_of):
    return client_of()


@pytest.fixture
def ids(store):
    worst = finding(60, actor="10.0.0.6", severity=Severity.HIGH)
    logged = finding(-2000, actor="backup", action="logged on at night", severity=Severity.LOW)
    cases = Case("flows", (worst,)), Case("flows", (finding(),)), Case("events", (logged,))
    return store.put(cases).ids


def listed(client, query=""):
    return [case["id"] for case in client.get(f"{CASES}?{query}").json()["cases"]]


def test_cases_are_filtered_ordered_and_paged(client, ids):
    for query, places in {
        "": [0, 1, 2],
        "order=oldest&limit=1&offset=1": [1],
        "severity=low&severity=high": [0, 2],
        "kind=events": [2],
        "subject=10.0.0.6/31": [0],
        "q=NIGHT": [2],
        "since=2026-03-03T13:30:00%2B01:00": [0],
        "day=2026-03-02": [2],
        f"offset={10**30}": [],
    }.items():
        assert listed(client, query) == [ids[place] for place in places], query
    for query in ("severty=low", "status=closed", "limit=0", "since=0001-01-01T00:00%2B01:00"):
        assert client.get(f"{CASES}?{query}").status_code == 422


def test_verdicts_and_notes_are_kept_and_can_be_undone(client, ids):
    case = f"{CASES}/{ids[0][:6]}"
    assert client.post(f"{case}/verdict", json={"verdict": True}).json()["status"] == "true"
    client.post(f"{case}/verdict", json={"verdict": "false", "note": "ours", "author": "night"})
    assert listed(client, "status=false") == ids[:1]
    assert client.delete(f"{case}/verdict").json()["status"] == "true"
    assert client.post(f"{case}/notes", json={"text": "asked"}).json()["notes"] == 1
    whole = client.get(case).json()
    assert [(e["what"], e["text"], e["author"], e["is_undone"]) for e in whole["history"]] == [
        ("true", "", None, False),
        ("false", "ours", "night", True),
        ("note", "asked", None, False),
    ]
    assert (whole["severity"], whole["timeline"][0]["actor"]) == ("high", "10.0.0.6")
    assert 'tocsin_cases{status="true"} 1\n' in client.get("/metrics").text


def test_a_verdict_that_cannot_stand_changes_nothing(client, ids):
    path, as_json = f"{CASES}/{ids[0]}/verdict", {"Content-Type": "application/json"}
    assert client.post(path, json={"verdict": False, "severity": "medium"}).status_code == 409
    assert client.post(f"{CASES}/none/verdict", json={"verdict": True}).status_code == 404
    for body in ("", "{", '{"verdict": "maybe"}', '{"verdict": null}', "[" * 60_000):
        answer = client.post(path, content=body, headers=as_json)
        assert (answer.status_code in (400, 422), list(answer.json())) == (True, ["error"])
    assert "application/json" in client.post(path, data={"verdict": "true"}).json()["error"]
    assert listed(client) == ids


def test_a_suppression_is_previewed_applied_counted_and_lifted(client, ids):
    scope = {"host": "10.0.0.0/24", "behaviour": "port_scan"}
    preview = client.post(f"{SUPPRESSIONS}/preview", json=scope).json()
    assert preview == {"wording": "port_scan from 10.0.0.0/24", "cases": 2}
    for unfit in ({"reason": "all"}, scope, scope | {"reason": "ours", "expires": "2001-01-01"}):
        assert client.post(SUPPRESSIONS, json=unfit).status_code == 422
    kept = client.post(SUPPRESSIONS, json=scope | {"reason": "ours"}).json()
    assert (kept["cases"], listed(client), client.get(SUPPRESSIONS).json()) == (2, ids[2:], [kept])
    assert "10.0.0.0/24" in client.get("/api/v1/exports/allow-list").text
    assert [client.delete(f"{SUPPRESSIONS}/1").status_code for _ in "12"] == [204, 404]
    assert listed(client) == ids


def test_a_slip_widens_no_suppression(client):
    rule = {"behaviour": "beacon", "reason": "ours"}
    assert client.post(SUPPRESSIONS, json=rule | {"host": " "}).status_code == 422
    expires = datetime.fromisoformat(client.post(SUPPRESSIONS, json=rule).json()["expires"])
    assert timedelta(89) < expires - datetime.now(UTC) <= timedelta(90)
    assert client.post(SUPPRESSIONS, json=rule | {"expires": None}).json()["expires"] is None
    assert '<option value="90" selected>' in client.get("/forms/suppress").text


def test_a_verdict_is_refused_if_the_case_has_gained_a_deed_since_it_was_read(client, store):
    (case,) = store.put([flows()]).ids
    seen = {"verdict": False, "gist": client.get(f"{CASES}/{case}").json()["gist"]}
    assert all(f'data-gist="{seen["gist"]}"' in client.get(p).text for p in ("/", f"/cases/{case}"))
    store.put([flows(finding(minutes=5, records=900))])
    assert client.post(f"{CASES}/{case}/verdict", json=seen).status_code == 200
    store.put([flows(beacon())])
    assert client.post(f"{CASES}/{case}/verdict", json=seen).status_code == 409


def test_a_block_list_lasts_as_long_as_is_asked(client, store):
    store.mark(*store.put([flows(beacon())]).ids, True)
    path = "/api/v1/exports/block-list?format=nftables"
    assert re.search("timeout (2d863|3d1s)", client.get(f"{path}&days=3").text)
    assert [client.get(f"{path}&{q}").status_code for q in ("day=3", "days=0")] == [422, 422]


def test_the_chart_says_how_many_cases_it_leaves_out(client, store, ids):
    assert "not drawn" not in client.get("/").text
    store.put([flows(finding(-100 * 24 * 60))])
    assert "not drawn: 1 case of other days" in client.get("/").text


def test_verdicts_come_out_as_labels_and_block_lists(client, store, office, baseline):
    put_scan(store, office[1], baseline)
    (upload,) = listed(client, "q=uploaded")
    assert "203.0.113.200" in client.get(f"{CASES}/{upload}").json()["wireshark_filter"]
    assert len(client.get(f"{CASES}/{upload}/records").json()) == 3
    client.post(f"{CASES}/{upload}/verdict", json={"verdict": True})
    unsure = client.get("/api/v1/unsure").json()[0]["id"]
    client.post(f"/api/v1/unsure/{unsure}/verdict", json={"verdict": False})
    labels = pl.read_csv(client.get("/api/v1/exports/labels").content)
    assert sorted(labels["label"]) == ["benign", "threat", "threat", "threat"]
    assert "203.0.113.200" in client.get("/api/v1/exports/block-list?format=nftables").text


def test_a_spot_check_gives_an_estimate_and_leaves_the_queue(client, store):
    store.put([], doubts=doubts_of(flow_batch(5), [0.0] * 5, 5))
    first, *others = client.get("/api/v1/spot-checks").json()["waiting"]
    client.post(f"/api/v1/unsure/{first['id']}/verdict", json={"verdict": False})
    after = client.get("/api/v1/spot-checks").json()
    assert after["waiting"] == others
    assert [(m["judged"], m["threats"], m["shares"]) for m in after["misses"]] == [
        (1, 0, [0, 0.975])
    ]
    assert "0 threats in 1 spot check. So 0% to 98% of" in client.get("/spot-checks").text


def test_metrics_are_in_the_text_format_and_name_nothing_from_a_request(client, ids):
    for path in (f"{CASES}/{ids[0]}", f"{CASES}/{ids[1]}", "/made-up"):
        client.get(path)
    lines = client.get("/metrics").text.splitlines()
    sample = r'[a-z_]+(\{[a-z]+="[\w.+]+"(,[a-z]+="[\w.+]+")*\})? [\d.e-]+'
    assert all(re.fullmatch(rf"# (HELP|TYPE) \w+ .+|{sample}", line) for line in lines)
    assert {
        'tocsin_http_requests_total{route="get_a_case",status="200"} 2',
        'tocsin_http_requests_total{route="none",status="404"} 1',
        'tocsin_http_request_duration_seconds_bucket{route="get_a_case",le="+Inf"} 2',
        'tocsin_open_cases{severity="high"} 1',
    } <= set(lines)


def test_half_of_a_character_in_one_case_breaks_no_answer(client, store):
    (case,) = store.put([Case("events", (finding(actor="a\udcff\x9b"),))]).ids
    assert client.get(CASES).json()["cases"][0]["subjects"][0] == "a\udcff\x9b"
    assert client.get(f"{CASES}/{case}").text.isascii()
    assert "a\\udcff\\x9b scanned" in client.get(f"/cases/{case}").text


def test_pages_bear_an_empty_store_and_a_case_without_a_time_or_a_name(client, store):
    assert "The store has no cases" in client.get("/").text
    bare = finding(actor=None, targets=(), start=None, end=None)
    (case,) = store.put([Case("flows", (bare,))]).ids
    for page in ("/?offset=900", f"/cases/{case}"):
        assert "scanned 412 ports" in client.get(page).text
    for page in ("/unsure", "/suppressions", "/exports", f"/forms/suppress?case={case}"):
        assert client.get(page).status_code == 200
    reference = client.get("/docs").text
    assert all(path in reference for path in client.get("/openapi.json").json()["paths"])
