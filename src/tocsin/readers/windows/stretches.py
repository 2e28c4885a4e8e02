"""A typed start and end as a stretch of time."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, timedelta

import polars as pl

from tocsin.readers.tables.times import TimeParser, respelled
from tocsin.readers.windows.zones import instants, split_zone
from tocsin.records.errors import InputError

# An end that is only a time of day may be on the next day, if the window is then no longer.
LONGEST_NIGHT = timedelta(hours=16)

_LONGEST_TIME = 80  # characters
_DAY, _MINUTE, _SECOND, _EXACT = (timedelta(seconds=s) for s in (86_400, 60, 1, 0))
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_ANY_DAY = "2000-01-01 "
_CLOCK = re.compile(r"\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)?")
_MIDNIGHT = re.compile(r"(?<![\d:])24:00(:00)?$")
_NUMBER = re.compile(r"\d+([.,]\d+)?(e\+?\d+)?|\d{1,3}([,. ']\d{3})+([.,]\d+)?")
# A signed number, or a spreadsheet's 1.68E+09, which has lost its last digits.
_NO_TIME = re.compile(r"[-+]|[\d.,]{1,10}e")
_COMPACT = re.compile(r"(20\d\d[01]\d[0-3]\d)(\d{4}|\d{6})?")


@dataclass(frozen=True)
class Moment:
    """A typed time.

    Attributes:
        day_first: The clock's reading if a day comes before its month; likewise `month_first`.
        precision: How long it lasts, as an end: a day, a minute, or no time.
        days_later: One for 24:00, which is read as 00:00.
    """

    day_first: datetime | None
    month_first: datetime | None
    zone: str
    precision: timedelta
    is_clock: bool
    is_epoch: bool
    days_later: int

    @property
    def order(self) -> bool | None:
        """Whether its day is first, if it can be read in only one way."""
        return None if self.day_first and self.month_first else self.month_first is None

    @property
    def is_ambiguous(self) -> bool:
        return self.order is None and self.day_first != self.month_first

    def local(self, day_first: bool, on: date | None = None) -> datetime:
        is_day_first = day_first if self.order is None else self.order
        reading = self.day_first if is_day_first else self.month_first
        assert reading is not None
        if self.is_clock and on:
            reading = datetime.combine(on, reading.time())
        return reading + self.days_later * _DAY


def read_moments(texts: Iterable[str], *, decimal_comma: bool = False) -> dict[str, Moment]:
    """The texts that are times, with their meanings."""
    typed = [text for text in set(texts) if 0 < len(text) <= _LONGEST_TIME]
    split = [split_zone(" ".join(text.replace("\u2212", "-").split())) for text in typed]
    bare = [" ".join(m.groups("")).strip() if (m := _COMPACT.fullmatch(t)) else t for t, _ in split]
    regular = respelled(pl.Series(bare, dtype=pl.String)).to_list()
    dated = [_ANY_DAY + text if _CLOCK.fullmatch(text) else text for text in regular]
    cells = pl.Series([_MIDNIGHT.sub("00:00", text) for text in dated], dtype=pl.String)
    readings = (
        TimeParser("UTC", order, decimal_comma)(cells).dt.replace_time_zone(None).to_list()
        for order in (True, False)
    )
    moments = {}
    for text, (_, zone), plain, *both in zip(typed, split, regular, *readings, strict=True):
        if plain[:3] in _WEEKDAYS:
            both = [t if t and _WEEKDAYS[t.weekday()] == plain[:3] else None for t in both]
        is_epoch, is_midnight = bool(_NUMBER.fullmatch(plain)), bool(_MIDNIGHT.search(plain))
        if not any(both) or _NO_TIME.match(plain):
            continue
        clock = _CLOCK.search(plain)
        precision = _EXACT if is_epoch or is_midnight else _DAY
        if clock and precision:
            precision = _EXACT if clock[1] else _MINUTE
        is_clock = bool(_CLOCK.fullmatch(plain))
        moments[text] = Moment(
            both[0],
            both[1],
            "UTC" if is_epoch else zone,
            precision,
            is_clock,
            is_epoch,
            is_midnight,
        )
    return moments


def stretch(
    start: Moment, end: Moment, *, day_first: bool, zones: tuple[str, str], default_zone: str
) -> tuple[datetime, datetime]:
    """The first instant and the first one after, in UTC. A reversed pair stays reversed.

    Args:
        zones: What the file says elsewhere of the start's zone and of the end's, or "".
    """
    if start.is_clock:
        raise InputError("its start has no date; add one, or a column named date")
    if start.is_epoch and not end.is_epoch and start.local(day_first).year == 1970:
        raise InputError("its start is a bare number, but its end is not; write both in full")
    opening_zone = start.zone or (end.zone if end.is_clock else "") or zones[0]
    closing_zone = end.zone or (opening_zone if end.is_clock else zones[1])
    opening = start.local(day_first)
    first, _ = instants(opening, opening_zone, default_zone)

    def after(closing: datetime) -> datetime:
        if end.precision == _DAY:  # which need not have 24 hours
            return instants(closing + _DAY, closing_zone, default_zone)[0]
        _, last = instants(closing, closing_zone, default_zone)
        if last < first and last + end.precision <= first:
            return last
        return last + (end.precision or (_SECOND if last == first else _EXACT))

    closing = end.local(day_first, on=opening.date())
    last = after(closing)
    if end.is_clock and last <= first:
        next_day = after(closing + _DAY)
        if next_day - end.precision - first <= LONGEST_NIGHT:
            return first, next_day
    return first, last
