"""`tocsin scan -` on a pipe: cases as they are found, and a Ctrl-C that ends only the input."""

import os
import signal
import stat
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from tocsin.cli import console

if TYPE_CHECKING:
    from tocsin.alerts.cases import Case
    from tocsin.pipeline.intake import Intake
    from tocsin.pipeline.scan import ScanResult

_LINE_BY_LINE = ("table", "jsonl", "ocsf", "ecs")


class Scanning:
    """`scan` is the function to scan with. It is the ordinary one unless the input is a pipe."""

    def __init__(self, intake: "Intake", format: str, *, has_out: bool) -> None:
        from tocsin.pipeline.scan import scan

        self.scan: Callable[..., ScanResult] = scan
        self._format, self._is_printed = format, format in _LINE_BY_LINE and not has_out
        self._printed: dict[str, Case] = {}
        if intake.only_pipe and _is_piped():
            from tocsin.service.watch.pipe import Pipe
            from tocsin.service.watch.piping import PipeScan

            pipe = Pipe(sys.stdin.fileno())
            self.scan = PipeScan(pipe, self._announce)

            def interrupt(*_: object) -> None:
                if not pipe.interrupt():
                    raise KeyboardInterrupt

            signal.signal(signal.SIGINT, interrupt)

    def unprinted(self, cases: Sequence["Case"]) -> Sequence["Case"]:
        """Those that have not been printed as they are now."""
        return [case for case in cases if self._printed.get(case.id) != case]

    def _announce(self, cases: Sequence["Case"]) -> None:
        if self._is_printed:
            self._printed |= {case.id: case for case in cases}
            console.announce(cases, self._format)
        else:
            console.say(f"Found: {case.title} ({case.severity})." for case in cases)


def _is_piped() -> bool:
    with suppress(OSError, ValueError):
        mode = os.fstat(sys.stdin.fileno()).st_mode
        return os.name == "posix" and (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode))
    return False
