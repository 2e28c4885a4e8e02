"""What is known of a file in a case, in words and as data."""

from collections.abc import Iterator
from typing import Any

from tocsin.alerts.cases import Case
from tocsin.records import wording
from tocsin.records.evidence import ByteRange, Exhibit

_RANGES_SHOWN, _HASH_SHOWN = 4, 12


def identity(exhibit: Exhibit) -> str:
    return f"SHA-256 {exhibit.sha256}, {wording.size(exhibit.size)}"


def evidence(exhibit: Exhibit | None) -> Iterator[str]:
    """A model's byte ranges and nearest samples. A rule's reasons name its own offsets."""
    if exhibit is None:
        return
    if learned := [offsets(found) for found in exhibit.ranges if found.rule is None]:
        yield f"the bytes that mattered: {wording.listing(learned, _RANGES_SHOWN)}"
    if exhibit.nearest:
        known = (
            f"{near.label} {near.sha256[:_HASH_SHOWN]} ({near.similarity:.2f})"
            for near in exhibit.nearest
        )
        yield f"nearest known samples: {', '.join(known)}"


def offsets(found: ByteRange) -> str:
    return f"{found.start:#x} to {found.end - 1:#x}"


def hashes(case: Case) -> list[str]:
    return list(dict.fromkeys(f.exhibit.sha256 for f in case.timeline if f.exhibit))


def document(exhibit: Exhibit) -> dict[str, Any]:
    return {
        "sha256": exhibit.sha256,
        "size": exhibit.size,
        "name": exhibit.name,
        "byte_ranges": [found._asdict() for found in exhibit.ranges],
        "nearest": [near._asdict() for near in exhibit.nearest],
    }
