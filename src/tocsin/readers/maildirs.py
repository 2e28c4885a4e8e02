"""Maildirs, known by their folders: https://cr.yp.to/proto/maildir.html."""

from functools import cache
from pathlib import Path

_DELIVERED, _IN_DELIVERY = ("cur", "new"), "tmp"


class Maildirs:
    """Looks at each folder once."""

    def __init__(self) -> None:
        self.holding = cache(_holding)
        self.keeps_books_in = cache(_keeps_books_in)


def _holding(folder: str) -> Path | None:
    """The Maildir whose messages lie in this folder."""
    path = Path(folder).absolute()
    return path.parent if path.name in _DELIVERED and _is_maildir(path.parent) else None


def _keeps_books_in(folder: str) -> bool:
    """Whether its files are a mail server's indexes, or messages that are still being written."""
    path = Path(folder).absolute()
    return _is_maildir(path.parent if path.name == _IN_DELIVERY else path)


def _is_maildir(path: Path) -> bool:
    return all((path / name).is_dir() for name in _DELIVERED)
