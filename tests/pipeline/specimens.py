"""Synthetic files in a few families. None is a program."""

import numpy as np

_LETTERS = np.frombuffer(b"etaoin shrdlu\n", np.uint8)


def stretch(kind, size, random):
    values = {
        "noise": lambda: random.integers(0, 256, size),
        "text": lambda: random.choice(_LETTERS, size),
        "sparse": lambda: random.integers(0, 256, size) * (random.random(size) < 0.1),
        "ramp": lambda: np.arange(size) % 256 // 2 + random.integers(0, 8, size),
        "bright": lambda: random.integers(200, 256, size),
    }[kind]()
    return values.astype(np.uint8).tobytes()


FAMILIES = {
    "packed": ("sparse", "noise", "noise"),
    "script": ("text", "text", "sparse"),
    "tabular": ("ramp", "sparse", "ramp"),
    "novel": ("bright", "bright", "bright"),
    "benign": ("noise", "text", "sparse"),
}


def specimen(family, seed):
    random = np.random.default_rng([seed, *family.encode()])
    return b"".join(stretch(kind, random.integers(2000, 9000), random) for kind in FAMILIES[family])


def write_files(folder, contents):
    folder.mkdir(parents=True, exist_ok=True)
    for number, content in enumerate(contents):
        (folder / f"{number:03}.bin").write_bytes(content)
    return folder


def write_families(folder, first=0, **counts):
    for family, count in counts.items():
        write_files(folder / family, (specimen(family, first + n) for n in range(count)))
    return folder
