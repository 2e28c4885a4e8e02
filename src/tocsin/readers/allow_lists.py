"""An allow-list: a CSV file of suppressions, one a row, as people type it."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from itertools import islice, product, zip_longest
from math import prod
from typing import Any

from tocsin.readers.tables.dialect import SEPARATORS, Row, split_rows
from tocsin.readers.typed_files import typed_lines
from tocsin.readers.typed_times import instant, read_span
from tocsin.readers.windows.stretches import Moment, read_moments
from tocsin.records.allowing import SCOPE, Suppression
from tocsin.records.columns import column_key
from tocsin.records.errors import InputError
from tocsin.records.reading import ReadOptions

MOST_ENTRIES = 10_000
# A cell that starts with this, and may end with it too, is one value exactly as it stands.
LITERAL = "'"
ANY = frozenset({"", "*", "-", "any", "all", "n/a", "na", "none", "null", "nan"})

_TITLE_ROWS = 50
_ADDRESS = "(ip|ipaddress|ipaddresse|addr|address|addresse|host|hostname)"
_ROLES = {
    "host": f"(src|source)?{_ADDRESS}|src|source|network|subnet|cidr|hostornetwork",
    "user": "user|username|account",
    "sender": "sender|senderdomain|domain|senderordomain|from|email",
    "target": f"(target|dst|dest|destination){_ADDRESS}?|peer",
    "port": "(dst|dest|destination|target)?port|dport",
    "behaviour": "behaviou?r|rule|rulename|behaviou?rorrule",
    "sha256": "(file)?(sha256|hash)",
    "reason": "reason|why|justification|comment|note|remark|description",
    "expires": "(expire|expiry|expiration|until|validuntil)(at|on|date|time)?(utc)?",
    # Any other column might have been meant to narrow the scope, so it cannot be passed over.
    "ignored": r"#|id|no|index|unnamed\d*|ticket|owner|author|(added|created|approved)(by|on|at)?",
}
_FAR_OFF = re.compile(r"(2[1-9]|[3-9]\d)\d\d-\d\d-\d\d")  # as in 9999-12-31
_NEVER = ANY | {"never", "permanent", "forever"}


def read_allow_list(path: str | os.PathLike[str]) -> list[Suppression]:
    """Its entries, the expired too. A row that cannot be understood raises `InputError`."""
    try:
        return _entries(typed_lines(path))
    except InputError as error:
        raise InputError(f"the allow-list {os.fspath(path)}: {error}") from None


def read_expiry(text: str) -> datetime | None:
    """A date, a time, "never", or a span from now such as "30d"."""
    if not text.strip():
        raise InputError("the expiry is empty; give a date, a span such as 30d, or never")
    if (span := read_span(text)) is not None:
        return datetime.now(UTC) + span
    return _expiry(text.strip(), read_moments([text.strip()]), None)


def _entries(lines: list[str]) -> list[Suppression]:
    if not any(line.strip() for line in lines):
        return []
    separator, header = _header(lines)
    roles = _roles(header)
    rows = [
        row
        for row in split_rows(lines, separator)
        if row.first_line > header.first_line
        if "".join(row.cells).strip("-=:+") and row.cells != header.cells
    ]
    typed = [_cell(row, roles, "expires") for row in rows]
    moments = read_moments(typed)
    orders = {moment.order for moment in moments.values()} - {None}
    day_first = orders.pop() if len(orders) == 1 else None
    entries: list[Suppression] = []
    for row, expiry in zip(rows, typed, strict=True):
        try:
            entries += _row_entries(row, roles, _expiry(expiry, moments, day_first))
        except InputError as error:
            raise InputError(f"line {row.first_line + 1}: {error}") from None
        if len(entries) > MOST_ENTRIES:
            raise InputError(f"it has over {MOST_ENTRIES:,} entries; write networks for hosts")
    return list(dict.fromkeys(entries))


def _role(name: str) -> str | None:
    key = column_key(re.sub(r"\s*[(\[].*[)\]]$", "", name))
    return next((r for r, pattern in _ROLES.items() if re.fullmatch(f"({pattern})s?", key)), None)


def _header(lines: list[str]) -> tuple[str, Row]:
    tops = (
        (separator, row)
        for separator in SEPARATORS[::-1]
        for row in islice(split_rows(lines, separator), _TITLE_ROWS)
        if set(map(_role, row.cells)) & set(SCOPE)
    )
    if found := min(tops, key=lambda top: (top[1].first_line, -top[1].filled), default=None):
        return found
    raise InputError(
        f"its first row must name its columns, from {', '.join(SCOPE)}, reason and expires. "
        "It could start with 'host,behaviour,reason' and '10.0.0.5,port_scan,our scanner'"
    )


def _roles(header: Row) -> list[str]:
    roles: list[str] = []
    for name in header.cells:
        role = _role(name) if name else ""
        if role is None:
            raise InputError(
                f"line {header.first_line + 1}: there is no column {name[:40]!r}; there are "
                f"{', '.join(SCOPE)}, reason, expires, ticket and owner"
            )
        if role in roles and role in (*SCOPE, "expires"):
            raise InputError(f"line {header.first_line + 1}: two columns could be the {role}")
        roles.append(role)
    return roles


def _cell(row: Row, roles: Sequence[str], role: str) -> str:
    cells = (cell for cell, each in zip(row.cells, roles, strict=False) if each == role and cell)
    return "; ".join(cells)


def _row_entries(row: Row, roles: Sequence[str], expires: datetime | None) -> Iterator[Suppression]:
    # The first column may be a spreadsheet's row numbers.
    cells = list(zip_longest(row.cells, roles, fillvalue=""))[1:]
    if stray := next((cell for cell, role in cells if cell and not role), None):
        raise InputError(f"{stray[:40]!r} is in no column; put a cell with a comma in it in quotes")
    values: dict[str, list[Any]] = {part: _values(part, _cell(row, roles, part)) for part in SCOPE}
    if prod(map(len, values.values())) > MOST_ENTRIES:
        raise InputError(f"it stands for over {MOST_ENTRIES:,} entries")
    reason = _cell(row, roles, "reason").removeprefix(LITERAL)
    for scope in product(*values.values()):
        yield Suppression(**dict(zip(SCOPE, scope, strict=True)), reason=reason, expires=expires)


def _values(part: str, cell: str) -> list[str | None]:
    if cell.startswith(LITERAL):
        return [cell[1:-1] if cell.endswith(LITERAL) else cell[1:]]
    if cell.casefold() in ANY:
        return [None]
    if "\N{REPLACEMENT CHARACTER}" in cell:
        raise InputError(f"the {part} {cell[:40]!r} is not text in UTF-8; save it as CSV in UTF-8")
    if part in ("host", "target", "sender"):
        cell = cell.replace("[.]", ".")  # as reports write it, so that nothing makes a link of it
    if part == "port":
        cell = re.sub(r"(?<=\d)[.,]00?\b", "", cell)  # as a table of numbers with gaps is written
    may_have_spaces = part in ("user", "behaviour") or (part == "target" and "." not in cell)
    values = [v.strip() for v in re.split(r"[,;|\n]" if may_have_spaces else r"[,;|\s]", cell)]
    return [value for value in values if value] or [""]


def _expiry(text: str, moments: Mapping[str, Moment], day_first: bool | None) -> datetime | None:
    if text.casefold() in _NEVER or _FAR_OFF.match(text):
        return None
    try:
        return instant(text, moments.get(text), ReadOptions(day_first=day_first), is_end=True)
    except InputError as error:
        raise InputError(f"the expiry {error}") from None
