"""The class of each file or message, from the folders that people sort them into."""

import os
from collections.abc import Sequence
from pathlib import Path

from tocsin.readers.maildirs import Maildirs
from tocsin.readers.sources import Source
from tocsin.records.labels import is_benign_name

_SPLITS = frozenset({"train", "training", "test", "testing", "val", "valid", "validation"})
_MOST_MAILBOXES = 16


def class_folders(sources: Sequence[Source]) -> dict[str, str]:
    """Each source's class, by its name; "" for a file that lies beside the classes' folders.

    The classes are the folders within the one that was named, with all that lies under them.
    Of several that were named, one that is benign or holds files itself is a class of its own.
    A few mailboxes in one folder are a class each.
    """
    if _are_mailboxes_side_by_side(sources):
        return {source.name: Path(source.name).name.partition(".")[0] for source in sources}
    maildirs = Maildirs()
    is_split = any(part.casefold() in ("train", "training") for part in _parts_below(sources))
    places: dict[tuple[str, str], tuple[Path, tuple[str, ...]]] = {}
    for top, folder in {(source.top or source.folder, source.folder) for source in sources}:
        home = maildirs.holding(folder) or Path(folder).absolute()
        root = Path(top).absolute()
        root = root if home.is_relative_to(root) else home
        parts = home.relative_to(root).parts
        below = tuple(part for part in parts if not (is_split and part.casefold() in _SPLITS))
        places[top, folder] = Path(os.path.normpath(root)), below
    roots = {root for root, _ in places.values()}
    flat = {root for root, below in places.values() if not below}
    divided = {root for root, below in places.values() if below}

    def name(root: Path, below: tuple[str, ...], folder: str) -> str:
        if any(part.startswith(".") for part in below) and not maildirs.holding(folder):
            return ""  # such as .git
        if len(roots) > 1 and (is_benign_name(root.name) or root in flat):
            return root.name
        if below:
            return below[0].removeprefix(".")  # as a Maildir names its folders
        return root.name if root not in divided or maildirs.holding(folder) else ""

    names = {key: name(*place, key[1]) for key, place in places.items()}
    return {s.name: names[s.top or s.folder, s.folder] for s in sources}


def _parts_below(sources: Sequence[Source]) -> set[str]:
    folders = {(source.top, source.folder) for source in sources if source.top}
    return {part for top, folder in folders for part in Path(os.path.relpath(folder, top)).parts}


def _are_mailboxes_side_by_side(sources: Sequence[Source]) -> bool:
    return (
        1 < len(sources) <= _MOST_MAILBOXES
        and len({source.folder for source in sources}) == 1
        and all(source.peek().startswith(b"From ") for source in sources)
    )
