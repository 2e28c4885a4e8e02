"""What passes between a scan and its worker: bytes of fixed forms, and never objects."""

import os
import struct
from enum import IntEnum
from typing import IO, NamedTuple

from tocsin.records.file_measures import STRUCTURE

READY = b"!"
# An outcome, then a Float32 for each measure.
ANSWER = struct.Struct(f"=B{4 * len(STRUCTURE)}s")

_REQUEST = struct.Struct("=BQQQq")
_CONTENT, _PATH, _ANSWER_NOW = range(3)


class OnDisk(NamedTuple):
    """A file as it was when it was hashed."""

    path: str
    inode: int
    size: int
    modified_ns: int


class Outcome(IntEnum):
    PARSED = 0
    DAMAGED = 1
    CHANGED = 2


def write_request(pipe: IO[bytes], subject: bytes | OnDisk | None) -> None:
    """None asks for the answers to all earlier requests."""
    if isinstance(subject, OnDisk):
        path = os.fsencode(subject.path)
        pipe.write(_REQUEST.pack(_PATH, len(path), *subject[1:]) + path)
    elif subject is None:
        pipe.write(_REQUEST.pack(_ANSWER_NOW, 0, 0, 0, 0))
    else:
        pipe.write(_REQUEST.pack(_CONTENT, len(subject), 0, 0, 0))
        pipe.write(subject)


def read_request(pipe: IO[bytes]) -> bytes | OnDisk | None:
    header = pipe.read(_REQUEST.size)
    if len(header) < _REQUEST.size:
        raise EOFError
    sort, length, *stamp = _REQUEST.unpack(header)
    body = pipe.read(length)
    if sort == _PATH:
        return OnDisk(os.fsdecode(body), *stamp)
    return body if sort == _CONTENT else None
