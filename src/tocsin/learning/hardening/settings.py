"""What a user asks of a hardening. Nothing in here imports PyTorch."""

import os
from dataclasses import dataclass
from pathlib import Path

from tocsin.records.errors import InputError

_MOST_DROPOUT, _MOST_STABILITY = 0.9, 100


@dataclass(frozen=True)
class Harden:
    """How to harden. What is None stays as in the model of `--from`, or else is the default.

    Attributes:
        constraints: A file that says what an intruder could do to each column.
        attack_budget: How far the intruder may go. By default, as far as an audit's headline.
        dropout: The share of hidden units that each step leaves out. By default none.
        stability: The weight on answering alike for a row and its near copies. By default none.
    """

    constraints: str | os.PathLike[str] | None = None
    attack_budget: float | None = None
    dropout: float | None = None
    stability: float | None = None

    def __post_init__(self) -> None:
        if self.constraints is not None and not Path(self.constraints).exists():
            raise InputError(f"there is no constraints file {os.fspath(self.constraints)}")
        if self.attack_budget is not None and not 0 < self.attack_budget <= 1:
            raise InputError("the attack budget is above 0 and at most 1, such as 0.2")
        if not 0 <= (self.dropout or 0) <= _MOST_DROPOUT:
            raise InputError(f"the dropout is a share from 0 to {_MOST_DROPOUT}, such as 0.1")
        if not 0 <= (self.stability or 0) <= _MOST_STABILITY:
            raise InputError(f"the stability is a weight from 0 to {_MOST_STABILITY}, such as 1")


def asked(harden: bool | None, details: Harden, *, was_hardened: bool) -> Harden | None:
    """The hardening to be done, if any. Unless `harden` says, a model goes on as it was."""
    if was_hardened if harden is None else harden:
        return details
    if given := [name for name, value in vars(details).items() if value is not None]:
        raise InputError(f"--{given[0].replace('_', '-')} needs --harden")
    return None
