"""What a user may choose about an audit."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from tocsin.assess.exam import ExamOptions
from tocsin.records import limits
from tocsin.records.errors import InputError

SECTIONS = ("evasion", "transfer", "poisoning", "leaks", "light")
_MOST_ATTACKED = 10_000
_USED_BY = {
    "suspects": ("poisoning",),
    "constraints": ("evasion", "transfer", "poisoning"),
    "target": ("evasion",),
    "attacked": ("evasion", "transfer", "light"),
}


@dataclass(frozen=True)
class AuditOptions(ExamOptions):
    """Those of the exam, and those of the attacks.

    Attributes:
        only: Some of the `SECTIONS`. None of them means all.
        target: The class that targeted attacks aim at.
        attacked: The size of the fair sample that is attacked, if not the default.
        records: Reading stops after so many.
        suspects: The file for the list of suspects. With one, every training record is searched.
    """

    constraints: str | os.PathLike[str] | None = None
    only: Sequence[str] = ()
    target: str | None = None
    attacked: int | None = None
    records: int = limits.AUDITED_RECORDS
    suspects: str | os.PathLike[str] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if strange := [name for name in self.sections if name not in SECTIONS]:
            raise InputError(
                f"an audit has no section {strange[0]!r}; it has {', '.join(SECTIONS)}"
            )
        if self.attacked is not None and not 1 <= self.attacked <= _MOST_ATTACKED:
            raise InputError(f"--attacked takes from 1 to {_MOST_ATTACKED:,} records")
        for name, sections in _USED_BY.items():
            if getattr(self, name) is not None and set(sections).isdisjoint(self.sections):
                needed = " or ".join(sections)
                raise InputError(f"--{name} needs the section {needed}, which --only leaves out")
        if self.records < 1:
            raise InputError("--records takes a number from 1 up")

    @property
    def sections(self) -> tuple[str, ...]:
        names = (name.strip().lower() for given in self.only for name in given.split(","))
        return tuple(filter(None, names)) or SECTIONS
