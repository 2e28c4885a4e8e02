"""Quantities in the words that an analyst would use."""

import re
from collections.abc import Sequence

_CLICKABLE = re.compile(
    r"(?<=\S)[.\u3002\uff0e\uff61](?=\w)|:(?=[/\\])|(?<=mailto):", re.IGNORECASE
)
_HOLDS_A_LINK = re.compile(r"[/\\@]|www\.|mailto:", re.IGNORECASE)


def number(value: float) -> str:
    """Whole from 100 up, and to three figures below."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def count(value: float, noun: str) -> str:
    return f"{number(value)} {noun}{'' if value == 1 else 's'}"


def share(fraction: float) -> str:
    return f"{number(fraction * 100) if fraction < 0.1 else round(fraction * 100)}%"


def size(value_bytes: float) -> str:
    for unit, scale in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if abs(value_bytes) >= scale:
            return f"{number(value_bytes / scale)} {unit}"
    return count(value_bytes, "byte")


def span(seconds: float) -> str:
    for unit, scale, least in (("days", 86400, 2), ("h", 3600, 2), ("min", 60, 2), ("s", 1, 1)):
        if seconds >= scale * least:
            value = seconds / scale
            return f"{value:,.0f} {unit}" if value >= 10 else f"{value:.2g} {unit}"
    return f"{number(seconds * 1000)} ms" if seconds else "0 s"


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 3]}..."


def defang(text: str) -> str:
    """So that no terminal or mail client makes a link of it."""
    return _CLICKABLE.sub(r"[\g<0>]", text)


def file_name(name: str) -> str:
    """A name that a sender chose. An ordinary one keeps its dots."""
    return defang(name) if _HOLDS_A_LINK.search(name) else name


def attachment(name: str | None) -> str:
    return f"the attachment {file_name(name)}" if name else "an attachment"


def listing(names: Sequence[str], most: int = 5) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
