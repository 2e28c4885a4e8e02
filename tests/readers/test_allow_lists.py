import csv
import random
from datetime import UTC, datetime

import pytest

from tocsin.readers.allow_lists import read_allow_list, read_expiry
from tocsin.records.allowing import Suppression
from tocsin.records.errors import InputError
from tocsin.reports.allow_lists import as_allow_list

END_OF_JANUARY = datetime(2030, 2, 1, tzinfo=UTC)
CLEAN = [Suppression(f"10.0.0.{n}", port=22, reason="ours", expires=END_OF_JANUARY) for n in (5, 6)]


def read(tmp_path, text):
    (tmp_path / "allow.csv").write_bytes(text.encode())
    return read_allow_list(tmp_path / "allow.csv")


@pytest.mark.parametrize(
    "text",
    [
        "host,port,reason,expires\n10.0.0.5,22,ours,2030-01-31\n10.0.0.6,22,ours,2030-01-31\n",
        "\ufeffOur list\r\n\r\nSource IP;Dst Port;Comment;Valid until;Ticket\r\n"
        '"10.0.0.5, 10.0.0.6";22.0;ours;31.01.2030;7\r\n;;;;',
        "# ours\nhosts\tuser\tport\twhy\texpiry\n"
        "10.0.0[.]5 10.0.0.6/32\t-\t22\tours\t1/31/2030\n#10.0.0.7\t\t22",
        "| host | port | reason | expires |\n|---|---|---|---|\n"
        "| 10.0.0.5; 10.0.0.6 | 22 | ours | 2030-02-01T01:00+01:00 |",
    ],
)
def test_a_list_reads_the_same_however_it_is_typed(tmp_path, text):
    assert read(tmp_path, text) == CLEAN


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("host,reason\n10.0.0.5,ours\n10.0.0.300,ours", "line 3: the host '10.0.0.300' is not an"),
        ("host,reason\n10.0.0.5:22,ours", "line 2: .*without a port"),
        ("host,reason\n\n,ours", "line 3: this would suppress everything"),
        ("host,reason\n10.0.0.5,10.0.0.6,ours", "line 2: 'ours' is in no column"),
        ("host,prot\n10.0.0.5,22", "line 1: there is no column 'prot'"),
        ("host,port\n10.0.0.5,ssh", "line 2: the port 'ssh'"),
        ("host,expires\n10.0.0.5,01/02/2030", "line 2: .*day or its month first"),
        ("host,expires\n10.0.0.5,47514", "line 2: the expiry '47514' is not a date"),
        ("host,expires\n10.0.0.5,30d", "line 2: the expiry '30d' is not a date"),
        ("10.0.0.5\n10.0.0.6", "its first row must name its columns"),
    ],
)
def test_a_bad_row_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=rf"allow\.csv: {message}"):
        read(tmp_path, text)


def test_what_is_exported_reads_back_the_same_and_starts_no_formula(tmp_path):
    chance, pieces = random.Random(0), [*"ab=+-@#'\",;| é", "all", "//"]

    def name():
        return "".join(chance.choices(pieces, k=chance.randint(1, 4)))

    scopes = ({chance.choice(["host", "user", "sender", "target"]): name()} for _ in range(600))
    valid = (Suppression.if_valid(scope | {"reason": name()}) for scope in scopes)
    rules = list(dict.fromkeys([*CLEAN, *filter(None, valid)]))
    text = as_allow_list(rules)
    assert read(tmp_path, text) == rules
    assert not any(c.startswith(("=", "@")) for row in csv.reader(text.splitlines()) for c in row)


@pytest.mark.parametrize("host", ["10.20.1.23/2", '","', "'"])
def test_a_slip_that_would_widen_a_row_is_refused(tmp_path, host):
    (tmp_path / "allow.csv").write_text(f"host,behaviour\n{host},beacon\n")
    with pytest.raises(InputError, match="line 2: the host"):
        read_allow_list(tmp_path / "allow.csv")


def test_an_empty_expiry_does_not_mean_never():
    with pytest.raises(InputError, match="the expiry is empty"):
        read_expiry(" ")
