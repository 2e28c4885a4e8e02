"""Opens regular files, and nothing that could block, never end or act on being opened."""

import errno
import os
import stat
from contextlib import suppress
from functools import cache
from io import FileIO

from tocsin.records.errors import InputError

# In case the path has become a pipe or a terminal since it was looked at.
_CAUTION = getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_NOCTTY", 0)
EMPTY = "empty"


class NoContentError(InputError):
    """There is nothing at a path that could be scanned, so nothing is lost."""


def open_regular(path: str) -> tuple[FileIO, os.stat_result]:
    try:
        _check(os.stat(path))  # noqa: PTH116 (a Path costs more than the call)
        file = FileIO(path, opener=lambda name, flags: os.open(name, flags | _CAUTION))
    except OSError as error:
        if error.errno == errno.ELOOP:
            raise NoContentError("a loop of links") from error
        if error.errno in (errno.ENOENT, errno.ENOTDIR):
            gone = "a link to nothing" if os.path.lexists(path) else "gone before it could be read"
            raise NoContentError(gone) from error
        raise InputError(f"it cannot be opened: {error.strerror}") from error
    try:
        return file, _check(os.fstat(file.fileno()))
    except BaseException:
        file.close()
        raise


def stamp(status: os.stat_result) -> tuple[int, int, int]:
    """Differs once a file has been written to or replaced."""
    return status.st_ino, status.st_size, status.st_mtime_ns


def _check(status: os.stat_result) -> os.stat_result:
    if not stat.S_ISREG(status.st_mode) or status.st_dev in _kernel_devices():
        raise NoContentError("not a regular file")
    if not status.st_size:
        raise NoContentError(EMPTY)
    return status


@cache
def _kernel_devices() -> set[int]:
    """Their files look regular, but are made up as they are read."""
    devices = set()
    for folder in ("/proc", "/sys"):
        with suppress(OSError):
            if os.path.ismount(folder):
                devices.add(os.lstat(folder).st_dev)
    return devices
