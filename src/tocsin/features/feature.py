"""A column that a model may learn from, and how to speak of it."""

from collections.abc import Callable
from dataclasses import dataclass

from tocsin.records import wording


@dataclass(frozen=True)
class Feature:
    """One input of a model.

    Attributes:
        name: Its column.
        group: Features that move together. A reason puts a whole group back to usual values.
        is_optional: Some layouts lack its group, so training drops that group at times.
        phrase: How a reason words a value, which replaces the braces: "{} ports in a minute".
        show: Words a number, with its unit.
    """

    name: str
    group: str
    is_category: bool = False
    is_optional: bool = False
    phrase: str = ""
    show: Callable[[float], str] = wording.number
