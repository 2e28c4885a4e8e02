"""Arguments that may be one thing or several."""

from collections.abc import Sequence
from typing import Any


def listed(given: object) -> Sequence[Any]:
    return given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
