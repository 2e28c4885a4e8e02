"""What an intruder might append: plain sorts of bytes, and the stuff of benign files."""

import string

import numpy as np
import polars as pl

from tocsin.readers.files.describer import Describer
from tocsin.readers.files.executables.parser import Parser
from tocsin.records import files

# Of each plain filler as it is measured, and of a file whose size is not known.
TYPICAL_BYTES = 256 << 10
PLAIN = ("zeros", "bytes of 0xff", "random bytes", "text")
_LINE = 32


def plain_bytes(name: str, size: int) -> bytes:
    random = np.random.default_rng(0)
    if name == "text":
        letters = random.choice(
            np.frombuffer(f"{string.ascii_lowercase}     ".encode(), "u1"), size
        )
        letters[_LINE - 1 :: _LINE] = ord("\n")
        return letters.tobytes()
    return random.bytes(size) if name == "random bytes" else bytes([255 * (name != "zeros")]) * size


def plain_fillers() -> pl.DataFrame:
    """The plot and the statistics of each of `PLAIN`, by the real reader."""
    describer = Describer(frozenset({files.PLOT, files.STATISTICS}), Parser(), len(PLAIN))
    for name in PLAIN:
        describer.add_bytes(plain_bytes(name, TYPICAL_BYTES))
    return describer.take()[0].select(files.PLOT, files.STATISTICS)
