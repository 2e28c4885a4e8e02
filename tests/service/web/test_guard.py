import http.client
import json
import re
import time
from contextlib import closing

import pytest

from tests.service.web.stores import SIGNED, TOKEN, serving
from tocsin.service.web import limits
from tocsin.store import Store, StoreError


def test_every_route_needs_the_token(client_of):
    client = client_of()
    paths = client.get("/openapi.json").json()["paths"]
    routes = [(m, re.sub(r"\{\w+\}", "1", path)) for path in paths for m in paths[path]]
    pages = ("/", "/cases/1", "/unsure", "/suppressions", "/exports", "/docs", "/openapi.json")
    routes += [("get", page) for page in (*pages, "/spot-checks", "/forms/suppress")]
    assert len(routes) > 25
    for given in ("", f"Bearer {TOKEN[:-1]}", f"Basic {TOKEN}"):
        answers = (client.request(*route, headers={"Authorization": given}) for route in routes)
        assert {answer.status_code for answer in answers} == {401}


def test_a_browser_without_a_session_gets_the_door_and_never_a_cookie(client_of):
    client = client_of()
    door = client.get("/cases/1", headers={"Authorization": "", "Accept": "text/html"})
    assert (door.status_code, 'name="token"' in door.text) == (401, True)
    assert "script-src 'self';" in door.headers["content-security-policy"]
    opened = client.post("/api/v1/session")
    assert "set-cookie" not in opened.headers
    session = {"Authorization": f"Bearer {opened.json()['session']}"}
    assert client.get("/health", headers=session).status_code == 200
    client.delete("/api/v1/session", headers=session)
    assert client.get("/health", headers=session).status_code == 401


def test_host_and_origin_are_checked_even_with_the_token(client_of):
    client = client_of(hosts={"127.0.0.1", "::1", "tocsin.example.com"})
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document", "Accept": "text/html"}
    for headers, status in (
        ({"Host": "[::1]:9000"}, 200),
        ({"Host": "Tocsin.example.com", "Origin": "https://tocsin.example.com"}, 200),
        (link, 200),
        ({"Host": "other.example.com"}, 400),
        ({"Host": "127.0.0.1.example.com"}, 400),
        ({"Host": "127.0.0.1:1@example.com"}, 400),
        ({"Origin": "http://127.0.0.1:8732"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
    ):
        answer = client.get("/health", headers=headers)
        assert answer.status_code == status, headers
        assert "access-control-allow-origin" not in answer.headers


def test_no_name_in_a_request_is_taken_for_a_path(client_of, baseline, baseline_folder, office):
    client = client_of({"office": baseline})
    assert client.get("/static/triage.js").status_code == 200
    for name in ("..%2Fpages.py", "..%2Ftemplates%2Fbase.html", "%2E%2E"):
        assert client.get(f"/static/{name}").status_code == 404
    named = client.post("/api/v1/score", params={"model": str(baseline_folder)}, json={"a": 1})
    assert named.json() == {"error": "name a model with ?model=; there is office"}
    for body in (str(office[0]), [str(office[0])], {"records": str(office[0])}):
        assert client.post("/api/v1/score", json=body).status_code == 422
    assert client.post("/api/v1/score/raw", content=str(office[0])).status_code == 422


def test_faults_are_json_without_a_traceback(client_of, monkeypatch, caplog):
    def failing(error):
        def runs(*_):
            raise error

        monkeypatch.setattr(Store, "runs", runs)
        answer = client.get("/health")
        return answer.status_code, answer.json()["error"]

    client = client_of()
    assert failing(StoreError("it is damaged")) == (503, "it is damaged")
    status, why = failing(ValueError("inner \x1b[2J"))
    assert (status, "inner" in why) == (500, False)
    assert caplog.messages == ["GET /health failed: ValueError: inner \\x1b[2J"]


@pytest.fixture
def connect(app_of, baseline):
    with serving(app_of({"office": baseline}, most_bytes=1000)) as url:
        yield lambda: closing(http.client.HTTPConnection(url.removeprefix("http://"), timeout=20))


def answer_of(connection):
    response = connection.getresponse()
    return response.status, json.load(response)["error"]


def test_a_large_body_is_refused_whether_or_not_it_states_its_length(connect):
    for path, most in (("/api/v1/score/raw", 1000), ("/api/v1/suppressions", limits.OTHER_BYTES)):
        refused = 413, f"the body is over the limit of {most:,} bytes"
        with connect() as connection:
            connection.request("POST", path, headers=SIGNED | {"Content-Length": 1 << 40})
            assert answer_of(connection) == refused
        with connect() as connection:
            connection.request("POST", path, iter([b" " * most, b" "]), SIGNED)
            assert answer_of(connection) == refused


def test_slow_senders_hold_only_so_many_places_for_so_long(connect, monkeypatch):
    monkeypatch.setattr(limits, "SCORING_REQUESTS", 1)
    monkeypatch.setattr(limits, "BODY_SECONDS", 1)

    def status():
        with connect() as connection:
            connection.request("POST", "/api/v1/score", b"[]", SIGNED)
            return answer_of(connection)[0]

    assert status() == 422
    with connect() as slow:
        slow.request("POST", "/api/v1/score", b"[", SIGNED | {"Content-Length": 2})
        time.sleep(0.1)
        assert status() == 429
        assert answer_of(slow) == (408, "the body took more than 1 s to arrive")
    assert status() == 422
