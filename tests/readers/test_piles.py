import os
import sys

import polars as pl
import pytest
from PIL import Image

import tocsin
from tocsin.readers.piles import sort_into_piles
from tocsin.readers.sources import find_sources
from tocsin.records.files import CONTENT, PLOT
from tocsin.records.reading import ReadOptions

MESSAGE = "From: a@example.com\nTo: b@example.com\nSubject: Hello\n\nSee http://example.com/a\n"
LOG = "2024-03-04T09:00:00+00:00 gate sshd[7]: Accepted password for u from 10.0.0.1 port 5 ssh2\n"
FOR_MODEL, FOR_YARA = frozenset({PLOT}), frozenset({CONTENT})


@pytest.fixture
def mixed(tmp_path):
    (tmp_path / "auth.log").write_text(LOG * 3)
    (tmp_path / "letter").write_text(MESSAGE)
    (tmp_path / "blob").write_bytes(bytes(range(256)))
    (tmp_path / ".hidden").write_bytes(bytes(range(256)))
    (tmp_path / "run.sh").write_text("#!/bin/sh\nset -e\necho one two\nexit 0\n")
    return tmp_path


def piles(folder, **options):
    found = sort_into_piles(find_sources([folder]), ReadOptions(**options))
    return {
        name: " ".join(os.path.relpath(source.path, folder) for source in pile)
        for name, pile in vars(found).items()
        if pile
    }


def test_mail_is_known_by_its_content(mixed):
    assert piles(mixed) == {"records": "auth.log blob run.sh", "mail": "letter"}


def test_a_model_of_files_among_others_gets_what_is_no_log_or_mail(mixed):
    found = piles(mixed, file_fields=FOR_MODEL)
    assert (found["files"], found["records"]) == (".hidden blob run.sh", "auth.log")


def test_signatures_see_every_input(mixed):
    found = piles(mixed, file_fields=FOR_YARA)
    assert (found["files"], found["searched"]) == (".hidden blob", "auth.log run.sh")


def test_a_scan_of_files_takes_hidden_ones_and_opens_mail(mixed):
    assert piles(mixed, kind="files", file_fields=FOR_MODEL) == {
        "files": ".hidden auth.log blob letter run.sh",
        "opened": "letter",
    }


def test_training_leaves_hidden_files_out(mixed):
    assert piles(mixed, kind="files") == {"files": "auth.log blob letter run.sh"}


def test_a_maildir_gives_only_its_delivered_messages(tmp_path):
    for name in ("cur/1", "new/2", "tmp/3", "dovecot-uidlist"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("no header at all")
    assert piles(tmp_path) == {"mail": "cur/1 new/2"}


def test_pictures_are_plots_unless_the_model_is_of_real_files(tmp_path):
    Image.new("L", (9, 9)).save(tmp_path / "a.png")
    assert piles(tmp_path) == {"plots": "a.png"}
    assert piles(tmp_path, kind="files", file_fields=FOR_MODEL) == {"files": "a.png"}


def test_real_files_are_drawn_for_a_model_of_plots(mixed):
    assert "blob" in piles(mixed, kind="byteplots", file_fields=FOR_MODEL)["files"]


def test_links_in_circles_and_pipes_are_counted_and_never_opened(tmp_path):
    (tmp_path / "a").symlink_to("b")
    (tmp_path / "b").symlink_to("a")
    (tmp_path / "up").symlink_to(".")
    os.mkfifo(tmp_path / "pipe")
    assert [source.report.passed_over for source in find_sources([tmp_path])] == [
        *["a link that leads to nothing, or in a circle"] * 2,
        "not a regular file",
        "a link to a folder; name it to have it read",
    ]


@pytest.mark.filterwarnings("ignore::tocsin.InputWarning")
def test_what_nothing_could_judge_is_an_error(mixed):
    for path, kind in ((mixed / "letter", "mail"), (sys.executable, "files")):
        (why,) = tocsin.scan(path).errors.values()
        assert why.startswith(f"it takes a model of {kind}, or --rules")


def test_mail_converts_to_csv_with_its_links_as_json(mixed):
    tocsin.convert(mixed / "letter", mixed / "out.csv")
    row = pl.read_csv(mixed / "out.csv").row(0, named=True)
    assert row["links"] == '[{"target":"http://example.com/a","shown":null}]'


def test_a_program_among_plots_is_not_passed_over(tmp_path):
    for name in "ab":
        Image.new("L", (9, 9)).save(tmp_path / f"{name}.png")
    (tmp_path / "c.exe").write_bytes(b"MZ" * 99)
    found = piles(tmp_path, kind="byteplots", file_fields=FOR_MODEL)
    assert found == {"plots": "a.png b.png", "files": "c.exe"}
