"""The ways of helping rare classes that `--balance` names. Importing this needs no PyTorch."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tocsin.records.errors import InputError

RARE_BELOW = 500


class Balance(NamedTuple):
    """How classes of unequal size share a training.

    Attributes:
        drawing: A class is drawn in proportion to this power of its size.
        weighting: A row's loss is weighted by this power of its class's size.
        invents_rows: A GAN makes extra rows of the rare classes.
    """

    drawing: float
    weighting: float = 0
    invents_rows: bool = False

    def invented(self, sizes: Sequence[int]) -> list[int]:
        """The places of the classes that get extra rows: small, and under half of the largest."""
        limit = min(RARE_BELOW, max(sizes) / 2) if self.invents_rows else 0
        return [place for place, size in enumerate(sizes) if 0 < size < limit]


BY_NAME: Mapping[str, Balance] = {
    "none": Balance(drawing=1),
    "root": Balance(drawing=0.5),
    "weights": Balance(drawing=1, weighting=-1),
    "oversample": Balance(drawing=0),
    "gan": Balance(drawing=0.5, invents_rows=True),
}
DEFAULT = "root"
NOT_FOR_FILES = "--balance does not apply to files, whose nets always draw classes as `root` does"
GAN_NEEDS_TABLES = (
    "--balance gan makes rows of flows and tables, not mail or payloads: try `oversample`"
)


def named(name: str) -> Balance:
    if name not in BY_NAME:
        raise InputError(f"there is no --balance {name!r}; there is {', '.join(BY_NAME)}")
    return BY_NAME[name]


def check(name: str | None, *, has_full_labels: bool, goes_on: bool) -> None:
    """Refuses a balance that was asked for and would do nothing."""
    if name is None:
        return
    named(name)
    if goes_on:
        raise InputError("--balance is for a new model: with --from, leave it out")
    if not has_full_labels:
        raise InputError(
            "--balance needs a class for every record: give --label, without --bag or --windows"
        )
