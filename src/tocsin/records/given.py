"""Arguments that may be one thing or several."""

from collections.abc import Sequence
from typing import TypeVar, cast

_Item = TypeVar("_Item")


def listed(given: _Item | Sequence[_Item]) -> Sequence[_Item]:
    if isinstance(given, Sequence) and not isinstance(given, str):
        return given
    return [cast(_Item, given)]
