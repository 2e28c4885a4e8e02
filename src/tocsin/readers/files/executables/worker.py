"""The process in which LIEF runs. It is ended if one file takes too much time or memory."""

import faulthandler
import os
import signal
import sys
from contextlib import suppress

import lief

from tocsin.readers.files.executables import elf, pe, protocol
from tocsin.readers.files.executables.program import Content, measure
from tocsin.readers.files.executables.protocol import ANSWER, OnDisk, Outcome
from tocsin.readers.files.formats import is_elf
from tocsin.readers.files.opening import open_regular, stamp
from tocsin.records.errors import InputError

MEMORY_BYTES = 2 << 30
# For each file, and as much again for each `_ALLOWANCE_BYTES` of it, up to the memory.
CPU_S, WALL_S = 2.0, 60.0
_ALLOWANCE_BYTES = 100 << 20


def main() -> None:
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    lief.logging.disable()
    _confine()
    answers.write(protocol.READY)
    answers.flush()
    held = bytearray()
    with suppress(EOFError):
        while True:
            if (subject := protocol.read_request(sys.stdin.buffer)) is None:
                answers.write(held)
                answers.flush()
                held.clear()
                continue
            size = subject.size if isinstance(subject, OnDisk) else len(subject)
            _set_deadline(1 + min(size, MEMORY_BYTES) / _ALLOWANCE_BYTES)
            held += ANSWER.pack(*answer(subject))
            _set_deadline(0)


def answer(subject: bytes | OnDisk) -> tuple[Outcome, bytes]:
    try:
        if not isinstance(subject, OnDisk):
            return _parse(Content.of_bytes(subject))
        file, status = open_regular(subject.path)
        with file:
            if stamp(status) != subject[1:]:
                return Outcome.CHANGED, b""
            return _parse(Content.of_file(file, subject.size))
    except (InputError, OSError):
        return Outcome.CHANGED, b""
    except (RuntimeError, ValueError, TypeError, OverflowError, IndexError):  # from LIEF's C++
        return Outcome.DAMAGED, b""


def _parse(content: Content) -> tuple[Outcome, bytes]:
    program = (elf if is_elf(content.read(0, 4)) else pe).parse(content)
    return (Outcome.PARSED, measure(program, content)) if program else (Outcome.DAMAGED, b"")


def _confine() -> None:
    if sys.platform == "win32":
        return
    import resource

    for timer in (signal.SIGPROF, signal.SIGALRM):
        signal.signal(timer, signal.SIG_DFL)
    for kind, most in ((resource.RLIMIT_AS, MEMORY_BYTES), (resource.RLIMIT_CORE, 0)):
        with suppress(ValueError, OSError):  # it is already lower
            resource.setrlimit(kind, (most, most))


def _set_deadline(allowances: float) -> None:
    """0 lifts it. The process is ended from outside Python, so that LIEF cannot hold that up."""
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_PROF, CPU_S * allowances)
        signal.setitimer(signal.ITIMER_REAL, WALL_S * allowances)
    elif allowances:
        faulthandler.dump_traceback_later(WALL_S * allowances, exit=True)
    else:
        faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    main()
