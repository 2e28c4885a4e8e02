import gzip
import hashlib
import io
import os
import socket
import subprocess
import sys
import tracemalloc

import pytest

from tests.readers.files.samples import IS_LINUX, read
from tocsin.readers.files import describe_attachments, describer, reader
from tocsin.records import files

EVERYTHING = files.LEARNED_FROM | files.FOR_SIGNATURES
linux_only = pytest.mark.skipif(not IS_LINUX, reason="needs its special files")


@pytest.fixture
def note(tmp_path):
    (tmp_path / "note").write_bytes(b"Some text. " * 99)
    return tmp_path / "note"


def test_a_compressed_file_is_taken_as_it_lies(tmp_path):
    content = gzip.compress(bytes(range(256)) * 9)
    (tmp_path / "a.gz").write_bytes(content)
    table, (report,) = read(tmp_path / "a.gz", fields={files.HEAD, *files.FOR_SIGNATURES})
    assert table.row(0, named=True) == {
        "source": str(tmp_path / "a.gz"),
        "record": 0,
        "size": len(content),
        **{name: hashlib.new(name, content).hexdigest() for name in ("sha256", "md5", "sha1")},
        files.HEAD: content[:256],
        files.CONTENT: content,
        files.PATH: os.fsencode(tmp_path / "a.gz"),
    }
    assert (report.layout, report.records) == ("file", 1)


def test_only_what_is_asked_for_is_loaded(note):
    script = (
        "import sys; from tests.readers.files.samples import read\n"
        "table, _ = read(sys.argv[1], fields={'head'})\n"
        "print(table.columns, {'numba', 'PIL', 'lief'} & {*sys.modules})"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, note], text=True)
    assert printed == "['source', 'record', 'sha256', 'size', 'head'] set()\n"


def test_cuts_into_batches_change_nothing(tmp_path, monkeypatch):
    paths = [tmp_path / str(size) for size in (70_000, 5, 2048, 400_000, 63)]
    for path in paths:
        path.write_bytes((b"http://a\0" * 50_000)[: int(path.name)])
    together, _ = read(*paths, fields=EVERYTHING)
    monkeypatch.setattr(reader, "BATCH_FILES", 2)
    assert read(*reversed(paths), fields=EVERYTHING)[0].reverse().equals(together)


def test_no_attachments_give_the_same_columns():
    none, one = (describe_attachments(contents, EVERYTHING) for contents in ([], [b""]))
    assert (none.schema, none.height, one["size"].to_list()) == (one.schema, 0, [0])


@linux_only
def test_what_has_no_content_is_passed_over(tmp_path, note, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.mkfifo("fifo")
    (tmp_path / "empty").touch()
    (tmp_path / "dangling").symlink_to("nowhere")
    (tmp_path / "loop").symlink_to("loop")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("socket")
    special = ("fifo", "socket", "/dev/zero", "/proc/self/status", ".")
    table, reports = read(*special, "empty", "dangling", "loop", "gone", note)
    assert [report.passed_over for report in reports] == [
        *["not a regular file"] * len(special),
        *("empty", "a link to nothing", "a loop of links", "gone before it could be read", None),
    ]
    assert table["source"].to_list() == [str(note)]


def test_an_unreadable_file_is_an_error(note, monkeypatch):
    def refuse(*_):
        raise PermissionError(13, "Permission denied")

    with monkeypatch.context() as patch:
        patch.setattr(os, "open", refuse)
        _, (report,) = read(note)
    assert (report.error, report.records) == ("it cannot be opened: Permission denied", 0)


@linux_only
def test_large_files_are_streamed_and_huge_ones_refused(tmp_path, note):
    paths = [tmp_path / os.fsdecode(b"large\xff"), tmp_path / "huge"]
    for path, size in zip(paths, (40 << 20, reader.FILE_BYTES + 1), strict=True):
        path.touch()
        os.truncate(path, size)
    read(note, fields=EVERYTHING)
    tracemalloc.start()
    table, reports = read(*paths, fields=EVERYTHING)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 4 << 20
    assert table.select("sha256", files.CONTENT, files.PATH).rows() == [
        (hashlib.sha256(bytes(40 << 20)).hexdigest(), None, os.fsencode(paths[0]))
    ]
    assert reports[1].error == "it is over 64 GiB"


@pytest.mark.parametrize(
    ("sizes", "kept", "remarks", "error"),
    [
        ([500_000], 500_000, {}, None),
        ([900_000], 800_000, {reader.CHANGED: 1}, None),
        ([600_000, 500_000], None, {}, "it kept shrinking while it was read"),
    ],
)
def test_a_file_that_changes(tmp_path, note, monkeypatch, sizes, kept, remarks, error):
    content, path, sizes = b"12345\n78" * 100_000, tmp_path / "log", iter(sizes)
    path.write_bytes(content)
    add_file = describer.Describer.add_file

    def change_first(*arguments):
        if size := next(sizes, None):
            os.truncate(path, size)
        add_file(*arguments)

    monkeypatch.setattr(describer.Describer, "add_file", change_first)
    table, (report, _) = read(path, note, fields=None)
    contents = [*([content[:kept]] if kept else []), note.read_bytes()]
    assert table.drop("source", "record").equals(describe_attachments(contents, files.LEARNED_FROM))
    assert (report.remarks, report.error) == (remarks, error)


def test_standard_input(monkeypatch):
    monkeypatch.setattr(reader, "HELD_BYTES", 1 << 20)
    for content in (gzip.compress(b"text"), bytes(2 << 20)):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        table, (report,) = read("-", fields={files.CONTENT})
        if len(content) < reader.HELD_BYTES:
            assert table.select("source", files.CONTENT).rows() == [("stdin", content)]
    assert report.error == "over 1 MiB came through a pipe; name the file instead"
