"""Results as plain values, ready to be written as JSON."""

import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from enum import StrEnum
from typing import Any

import numpy as np
from pydantic import BaseModel

# The metadata of a field that only a page shows.
UNPRINTED = {"is_printed": False}

_DIGITS = 6


def plain(value: object) -> Any:
    """A number that is not finite becomes None."""
    if is_dataclass(value):
        names = (field.name for field in fields(value) if field.metadata != UNPRINTED)
        return {name: plain(getattr(value, name)) for name in names}
    if isinstance(value, BaseModel):
        return {name: plain(part) for name, part in value}
    if isinstance(value, Mapping):
        return {name: plain(part) for name, part in value.items()}
    if isinstance(value, tuple | list):
        return list(map(plain, value))
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return float(f"{value:.{_DIGITS}g}") if math.isfinite(value) else None
    return str(value) if isinstance(value, StrEnum) else value
