import random
import re

import numpy as np
import pytest

from tests.readers.files.samples import measured
from tocsin.readers.files.describer import CHUNK_BYTES
from tocsin.records import files
from tocsin.records.file_measures import MARKERS, STATISTICS, STRUCTURE

WORDS = [word for _, words in MARKERS.values() for word in words]


def entropy(values: np.ndarray) -> float:
    shares = np.unique(values, return_counts=True)[1] / len(values)
    return float(-shares @ np.log2(shares))


def plainly(content: bytes) -> dict[str, float]:
    values, size = np.frombuffer(content, np.uint8), len(content)
    windows = np.split(values, range(2048, size, 2048))
    bits = [entropy(window) for window in windows]
    local = np.repeat(bits, [len(window) for window in windows])
    joint = np.minimum(local * 2 + 1e-9, 15).astype(int) * 16 + values // 16
    along = np.interp(np.linspace(0, size, 33), range(size + 1), np.r_[0, local.cumsum()])
    lengths = [len(text) for text in re.findall(rb"[ -~]{6,}", content)]
    series = {
        "byte": np.bincount(values, minlength=256) / size,
        "byte_entropy": np.bincount(joint, minlength=256) / size,
        "part_entropy": np.diff(along) * 32 / size,
    }
    return {
        **{f"{stem}_{n}": x for stem, all_ in series.items() for n, x in enumerate(all_)},
        "size": size,
        "entropy": entropy(values),
        "lowest_entropy": min(bits[: max(size // 2048, 1)]),
        "highest_entropy": local.max(),
        "mean_entropy": local.mean(),
        "entropy_spread": local.std(),
        "packed_share": (local >= 7.2).mean(),
        "padding_share": (local < 1).mean(),
        "strings": len(lengths),
        "long_strings": sum(length >= 64 for length in lengths),
        "mean_string": np.mean(lengths or [0]),
        "longest_string": max(lengths, default=0),
        "string_share": sum(lengths) / size,
        "wide_string_share": sum(map(len, re.findall(rb"(?:[ -~]\0){6,}", content))) / size,
        **{name: sum(map(content.count, words)) for name, (_, words) in MARKERS.items()},
    }


def medley(seed: int, size: int) -> bytes:
    draw, content = random.Random(seed), bytearray()
    while len(content) < size:
        length = int(2 ** draw.uniform(0, 1 + seed % 13))
        pieces = (b"\0" * length, b"a" * length, b"w\0" * length, draw.randbytes(length))
        content += draw.choice([*pieces, draw.choice(WORDS) + b" "])
    return bytes(content[:size])


@pytest.mark.parametrize("seed", range(26))
def test_statistics_equal_a_plain_calculation(seed):
    content = medley(seed, int(1.55**seed))
    assert measured(content, files.STATISTICS) == pytest.approx(plainly(content), 1e-5, 1e-6)


@pytest.mark.parametrize("before", [1, 3, 7, 64, 130])
def test_strings_and_markers_cross_chunks(before):
    text = b"https://example.test/".ljust(140, b"x")
    found = measured(bytes(CHUNK_BYTES - before) + text, files.STATISTICS)
    names = ("urls", "strings", "long_strings", "longest_string")
    assert [found[name] for name in names] == [1, 1, 1, 140]


def test_an_empty_attachment_measures_zero():
    assert set(measured(b"", files.STATISTICS).values()) == {0}


def test_the_arrays_keep_their_form():
    names = [measure.name for measure in STATISTICS + STRUCTURE]
    assert (len(STATISTICS), len(STRUCTURE), len(set(names))) == (563, 433, 996)
