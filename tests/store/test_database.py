import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest

from tests.alerts.findings import finding
from tests.store.making import a_file, an_incident, beacon, everything, flows
from tocsin.store import Status, Store, StoreError, StoreFullError, Suppression, database

VERSION_1 = Path(__file__).with_name("version_1.sql")


def run_script(path, script):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)


def test_only_the_owner_can_read_a_store_and_its_log(store):
    store.put([flows()])
    modes = {p.name: p.stat().st_mode & 0o777 for p in store.path.parent.iterdir()}
    assert modes == {"cases.db": 0o600, "cases.db-wal": 0o600, "cases.db-shm": 0o600}


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("CREATE TABLE cookies (name)", "another program's database"),
        (
            f"PRAGMA application_id = {database.APPLICATION_ID}; PRAGMA user_version = 99",
            "version 99.*upgrade Tocsin",
        ),
        (None, "not a Tocsin store"),
    ],
)
def test_a_foreign_or_newer_file_is_refused_and_left_alone(tmp_path, script, message):
    path = tmp_path / "other.db"
    run_script(path, script) if script else path.write_text("host,reason\n" * 20)
    before = path.read_bytes()
    with pytest.raises(StoreError, match=message):
        Store(path, create=True)
    assert path.read_bytes() == before


def test_a_mistyped_path_makes_no_store(tmp_path):
    with pytest.raises(StoreError, match="there is no store"):
        Store(tmp_path / "caess.db")
    assert not any(tmp_path.iterdir())


def test_a_store_of_version_1_opens_whole(tmp_path):
    run_script(tmp_path / "old.db", VERSION_1.read_text())
    with Store(tmp_path / "old.db") as store:
        incident, file = store.case(an_incident().id), store.case(a_file().id)
        assert (incident.whole, file.whole) == (an_incident(), a_file())
        assert (incident.status, file.status) == (Status.TRUE, Status.SUPPRESSED)
        assert [(e.what, e.text) for e in incident.history] == [("true", "seen"), ("note", "told")]
        assert [r.fields["src_port"] for r in store.records(incident.id)] == [50_000, 50_001]
        expiry = datetime(2999, 1, 1, tzinfo=UTC)
        rule = Suppression(behaviour="worm", reason="a drill", expires=expiry)
        assert store.suppressions.in_force() == [rule]
        assert [(doubt.score, doubt.is_threat) for doubt in store.doubts.judged()] == [(2.5, False)]
        assert store.resume("watch")[0] == b"state"
        assert store.put([an_incident(), a_file()]).known == 2


def test_a_migration_is_applied_whole_or_not_at_all(store, monkeypatch):
    store.put([flows()])
    adding, first = "ALTER TABLE runs ADD COLUMN more;\n", database.MIGRATIONS
    monkeypatch.setattr(database, "MIGRATIONS", (*first, adding + "nonsense"))
    with pytest.raises(StoreError, match="syntax error"):
        Store(store.path)
    monkeypatch.setattr(database, "MIGRATIONS", (*first, adding))
    for _ in range(2):
        with Store(store.path) as later:
            assert everything(later) == {flows().id: flows()}


def test_a_full_disk_keeps_nothing_of_a_change_and_the_store_goes_on(store):
    store.put([flows()], stream="watch", checkpoint=b"1")
    many = [flows(finding(actor=f"10.1.0.{n}")) for n in range(200)]
    (db,) = store._database._idle
    db.execute("PRAGMA max_page_count = 1")  # which SQLite raises to the present size
    with pytest.raises(StoreFullError):
        store.put(many, stream="watch", checkpoint=b"2")
    assert (store.queue().total, store.resume("watch")[0]) == (1, b"1")
    db.execute("PRAGMA max_page_count = 1000000")
    assert store.put(many).added == 200


def test_writers_that_start_together_store_each_case_once(tmp_path):
    cases = [flows(beacon(actor=f"10.1.0.{n}")) for n in range(10)]

    def write(number):
        with Store(tmp_path / "cases.db", create=True) as store:
            added = sum(store.put([case]).added for case in cases)
            store.note(cases[0].id, f"from {number}")
            return added

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(write, range(4))) == 10
    with Store(tmp_path / "cases.db") as store:
        assert store.case(cases[0].id).listed.notes == 4


def test_a_writer_in_another_process_holds_no_reader_up_and_dies_without_trace(store):
    store.put([flows()])
    script = (
        "import sqlite3, sys; db = sqlite3.connect(sys.argv[1]); db.execute('BEGIN EXCLUSIVE');"
        "db.execute('DELETE FROM cases'); print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, store.path], **pipes) as writer:
        writer.stdout.readline()
        assert store.queue().total == 1
        writer.kill()
    assert store.mark(flows().id, True).status is Status.TRUE
