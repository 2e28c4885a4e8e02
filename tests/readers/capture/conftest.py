import polars as pl
import pytest

from tests.readers.capture.builders import pcap
from tocsin.readers.capture import read_captures
from tocsin.readers.sources import Source


@pytest.fixture
def read_files(tmp_path, monkeypatch):
    """Writes files, given by name, and reads them. Returns the flows, and the reports by name."""
    monkeypatch.chdir(tmp_path)

    def read(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_bytes(content)
        sources = [Source(name) for name in files]
        tables = [batch.table for batch in read_captures(sources)]
        flows = pl.concat(tables) if tables else pl.DataFrame()
        return flows, {source.name: source.report for source in sources}

    return read


@pytest.fixture
def read_file(read_files):
    def read(content):
        flows, reports = read_files({"test.pcap": content})
        return flows, reports["test.pcap"]

    return read


@pytest.fixture
def meter(read_file):
    """The flows of some timed packets, or some of their columns as rows."""

    def read(records, *columns, **options):
        flows = read_file(pcap(records, **options))[0]
        return flows.select(columns).rows() if columns else flows

    return read
