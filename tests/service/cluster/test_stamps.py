import os

import pytest

from tocsin.service.cluster import ClusterError
from tocsin.service.cluster.stamps import check_stamps, check_versions, stamps, versions


def _rewrite(path):
    status = path.stat()
    path.write_bytes(path.read_bytes()[:-1] + b"y")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.parametrize(
    ("change", "why"),
    [
        (os.unlink, "cannot read .*conn.log"),
        (_rewrite, "other content in .*conn.log"),
        (lambda path: os.truncate(path, 10), "other content"),
        (lambda path: os.utime(path, (0, 0)), "another time of change"),
    ],
)
def test_a_file_that_is_not_the_clients_is_named(change, why, tmp_path):
    (path := tmp_path / "conn.log").write_bytes(b"x" * 20_000)
    expected = stamps([str(path)])
    check_stamps(expected)
    change(path)
    with pytest.raises(ClusterError, match=why):
        check_stamps(expected)


@pytest.mark.parametrize("name", ["polars", "the Tocsin build"])
def test_other_software_is_named(name):
    check_versions(versions())
    with pytest.raises(ClusterError, match=f"it has {name} .*, and this machine has 0.1"):
        check_versions(versions() | {name: "0.1"})
