"""Whether a worker sees the files that the client sees, and has the same software."""

import copy
import hashlib
import os
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path

from tocsin.readers.files.opening import open_regular
from tocsin.readers.sources import Source
from tocsin.records.errors import InputError
from tocsin.service.cluster import ClusterError

# A file's size, the second of its last change, and a hash. None if it cannot be read or is empty.
Stamp = tuple[int, int, str] | None

_EDGE_BYTES = 4096
# Another version of these could give other hashes or other last digits.
_LIBRARIES = ("polars", "numpy", "numba", "onnxruntime")


def abroad(source: Source) -> Source:
    """The same input, by a path that holds in any working folder. It keeps its name."""
    twin = copy.copy(source)
    twin.path, twin.report = str(Path(source.path).absolute()), copy.deepcopy(source.report)
    return twin


def stamps(paths: Iterable[str]) -> dict[str, Stamp]:
    return {path: _stamp(path) for path in paths}


def _stamp(path: str) -> Stamp:
    """The time counts because a log without years is dated by it."""
    try:
        file, status = open_regular(path)
        with file:
            edges = file.read(_EDGE_BYTES)
            file.seek(max(status.st_size - _EDGE_BYTES, 0), os.SEEK_SET)
            edges += file.read(_EDGE_BYTES)
    except (OSError, InputError):
        return None
    return status.st_size, int(status.st_mtime), hashlib.sha256(edges).hexdigest()


def check_stamps(expected: Mapping[str, Stamp]) -> None:
    for path, stamp in expected.items():
        if (seen := _stamp(path)) == stamp:
            continue
        if seen is None:
            raise ClusterError(
                f"it cannot read {path}. Every worker needs the inputs and rules at the same "
                "paths as here, as on a shared mount"
            )
        if stamp and seen[::2] == stamp[::2]:
            raise ClusterError(
                f"its copy of {path} has another time of change. Copy with `cp -p` or `rsync -t`"
            )
        raise ClusterError(
            f"it sees other content in {path}. Either that is another file there, or it is still "
            "being written (`tocsin watch` follows such files)"
        )


@cache
def versions() -> dict[str, str]:
    """As first found, so that a worker that outlives an upgrade does not pass for a new one."""
    code = hashlib.sha256()
    for path in sorted(Path(__file__).parents[2].rglob("*.py")):
        code.update(path.read_bytes())
    return {"the Tocsin build": code.hexdigest()[:12]} | {
        name: version(name) for name in _LIBRARIES
    }


def check_versions(expected: Mapping[str, str]) -> None:
    for name, own in versions().items():
        if own != expected[name]:
            raise ClusterError(
                f"it has {name} {own}, and this machine has {expected[name]}. "
                "Install the same versions everywhere, and restart the workers"
            )
