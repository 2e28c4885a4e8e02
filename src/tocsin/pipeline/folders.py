"""The class of each file or message, from the folders that people sort them into."""

import os
from collections.abc import Sequence
from pathlib import Path

from tocsin.readers.maildirs import Maildirs
from tocsin.readers.sources import Source
from tocsin.records.labels import is_benign_name

_SPLITS = frozenset({"train", "training", "test", "testing", "val", "valid", "validation"})


def class_folders(sources: Sequence[Source]) -> dict[str, str]:
    """Each source's class, by its name; "" for a file that lies beside the classes' folders.

    The classes are the folders within the one that was named, with all that lies under them.
    Of several that were named, one that is benign or holds files itself is a class of its own.
    """
    maildirs = Maildirs()
    places: dict[tuple[str, str], tuple[Path, tuple[str, ...]]] = {}
    for top, folder in {(source.top or source.folder, source.folder) for source in sources}:
        home = maildirs.holding(folder) or Path(folder).absolute()
        root = Path(top).absolute()
        root = root if home.is_relative_to(root) else home
        below = tuple(p for p in home.relative_to(root).parts if p.casefold() not in _SPLITS)
        places[top, folder] = Path(os.path.normpath(root)), below
    roots = {root for root, _ in places.values()}
    flat = {root for root, below in places.values() if not below}
    divided = {root for root, below in places.values() if below}

    def name(root: Path, below: tuple[str, ...], folder: str) -> str:
        if len(roots) > 1 and (is_benign_name(root.name) or root in flat):
            return root.name
        if below:
            return below[0].removeprefix(".")  # as a Maildir names its folders
        return root.name if root not in divided or maildirs.holding(folder) else ""

    names = {key: name(*place, key[1]) for key, place in places.items()}
    return {s.name: names[s.top or s.folder, s.folder] for s in sources}
