"""Column names as people type them."""

import re
from collections.abc import Iterable

# Goes before the name of an input's column that would clash with one of Tocsin's own.
CLASH_PREFIX = "input_"


def column_key(name: str) -> str:
    """The name without the letter case, spacing and punctuation that vary between exports."""
    return re.sub(r"[\W_]+", "", name.casefold()) or name


def find_column(columns: Iterable[str], wanted: str) -> str | None:
    """The input column that a user means by `wanted`, if there is one."""
    names = list(columns)
    for spelling in (CLASH_PREFIX + wanted, wanted):
        if spelling in names:
            return spelling
        key = column_key(spelling)
        if match := next((name for name in names if column_key(name) == key), None):
            return match
    return None
