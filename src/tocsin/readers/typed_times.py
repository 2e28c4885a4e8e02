"""Single times as people type them, in an option or a cell."""

import re
from datetime import UTC, datetime, timedelta

from tocsin.readers.windows.stretches import Moment, read_moments
from tocsin.readers.windows.zones import instants
from tocsin.records.errors import InputError
from tocsin.records.reading import ReadOptions

_SPAN = re.compile(r"(\d{1,4}) ?(h|hours?|d|days?|w|weeks?)")
_HOURS = {"h": 1, "d": 24, "w": 168}


def read_span(text: str) -> timedelta | None:
    """Such as "12h" or "30 days"."""
    span = _SPAN.fullmatch(text.strip().lower())
    return timedelta(hours=int(span[1]) * _HOURS[span[2][0]]) if span else None


def instant(text: str, moment: Moment | None, options: ReadOptions, *, is_end: bool) -> datetime:
    """The time that `read_moments` found in the text. As an end, a date lasts all day."""
    # A small number is a spreadsheet's count of days, or a span without its unit.
    if moment is None or moment.is_clock or (moment.is_epoch and moment.local(True).year < 2000):
        raise InputError(f"{text[:40]!r} is not a date; write it as 2030-01-31 or 2030-01-31 14:00")
    if moment.is_ambiguous and options.day_first is None:
        raise InputError(f"{text!r} may have its day or its month first; write it as 2030-01-31")
    local = moment.local(bool(options.day_first))
    if is_end and moment.precision >= timedelta(days=1):
        local += moment.precision
    return instants(local, moment.zone, options.timezone)[is_end]


def read_period(
    since: str | None, until: str | None, options: ReadOptions
) -> tuple[datetime | None, datetime | None]:
    """Each is a time, or a span before now."""

    def read(text: str | None, *, is_end: bool) -> datetime | None:
        if text is None:
            return None
        if (span := read_span(text)) is not None:
            return datetime.now(UTC) - span
        return instant(text, read_moments([text]).get(text), options, is_end=is_end)

    return read(since, is_end=False), read(until, is_end=True)
