import json
import random

import pytest

from tests.readers.logs import lines
from tests.readers.text_logs.samples import REQUEST, read, utc

AFTER_USER = REQUEST.partition(" - - ")[2]


def test_a_combined_line(tmp_path):
    target = "/orders/1234/0a1b2c3d4e5f/v2.php?q=1"
    line = (
        f'shop.example:443 192.0.2.1 - al [10/Oct/2023:13:55:36 -0700] "POST {target} HTTP/2.0" '
        r'401 17 "https://a.example/" "Fox/86.0 \"x\" \\" "10.0.0.1" 0.003'
    )
    log = read(tmp_path, lines(line))
    assert log.layout.name == "web access log"
    row = log.table.drop("source", "record", "message").row(0, named=True)
    assert json.loads(row.pop("fields")) == {
        "c-ip": "192.0.2.1",
        "cs-host": "shop.example",
        "cs-username": "al",
        "cs-method": "POST",
        "cs-uri": target,
        "cs-uri-stem": "/orders/1234/0a1b2c3d4e5f/v2.php",
        "cs-uri-query": "q=1",
        "sc-status": 401,
        "sc-bytes": 17,
        "cs-referer": "https://a.example/",
        "cs-user-agent": 'Fox/86.0 "x" \\',
    }
    assert row == {
        "time": utc("2023-10-10 20:55:36"),
        "host": "shop.example",
        "action": "POST",
        "user": "al",
        "origin": "192.0.2.1",
        "object": "/orders/<*>/<*>/v2.php",
        "agent": 'Fox/<*> "x" \\',
        "status": "401",
        "outcome": "failure",
        "category": "logon",
        "line": 1,
    }


@pytest.mark.parametrize(
    ("who", "expected"),
    [
        ("::1 - -", (None, "::1", None)),
        ('192.0.2.1 - ""', (None, "192.0.2.1", None)),
        ("192.0.2.1 ident al", (None, "192.0.2.1", "al")),
        ("site 192.0.2.1 - -", ("site", "192.0.2.1", None)),
        ("10.6.6.6, 192.0.2.1 - -", (None, "192.0.2.1", None)),
    ],
)
def test_clients(tmp_path, who, expected):
    log = read(tmp_path, lines(f"{who} {AFTER_USER}"))
    assert log.rows("host", "origin", "user") == [expected]


def test_a_name_forges_nothing(tmp_path):
    chance = random.Random(0)
    bits = [" 10.6.6.6", " -", ",", r" [01/Jan/2020:00:00:00 +0000] \"", r"\" 404 1", r"\\", " "]
    names = ["x" + "".join(chance.choices(bits, k=chance.randint(1, 5))) for _ in range(300)]
    log = read(tmp_path, lines(*(f"192.0.2.1 - {name} {AFTER_USER}" for name in names)))
    assert log.column("user") == names
    assert set(log.rows("host", "origin", "status", "time")) == {
        (None, "192.0.2.1", "200", utc("2023-10-10 20:55:36"))
    }


def test_odd_requests_are_kept_and_other_lines_counted(tmp_path):
    requests = ["-", r"\x16\x03\x01", r"GET /a b\" 404 1 HTTP/1.0", "GET /old"]
    odd = [REQUEST.replace("GET /a HTTP/1.1", request) for request in requests]
    log = read(tmp_path, lines(*odd, "restarted", REQUEST[:50], REQUEST[:-1] + "-"))
    assert log.rows("line", "action", "object", "status") == [
        (1, "no request", None, "200"),
        (2, "malformed request", None, "200"),
        (3, "GET", '/a b" <*> <*>', "200"),
        (4, "GET", "/old", "200"),
        (7, "GET", "/a", "200"),
    ]
    assert log.report.skipped == {"lines that are not requests": 2}
