import numpy as np
import pytest
from PIL import Image

from tocsin.readers.files import describe_attachments
from tocsin.readers.files.describer import CHUNK_BYTES
from tocsin.readers.files.plots import width_for
from tocsin.records import files


def test_widths_follow_the_published_table():
    from_kib = {10: 64, 30: 128, 60: 256, 100: 384, 200: 512, 500: 768, 1000: 1024}
    assert [width_for(kib << 10) for kib in from_kib] == [*from_kib.values()]
    assert [width_for((kib << 10) - 1) for kib in from_kib] == [32, *from_kib.values()][:-1]


def test_plots_are_within_one_level_of_pillows():
    random = np.random.default_rng(0)
    edges = [1, 31, 32, 33, 2047, 2048, 2080, CHUNK_BYTES, CHUNK_BYTES + 1, 2 * CHUNK_BYTES + 127]
    sizes = [*edges, *(2 ** random.uniform(6, 21, 40)).astype(int)]
    # Runs of every length, so that a shift of a row or a column would show at any scale.
    contents = [
        np.repeat(random.integers(256, size=size // run + 1, dtype=np.uint8), run)[:size].tobytes()
        for size in sizes
        for run in (1, size // 300 + 1)
    ]
    table = describe_attachments(contents, frozenset({files.PLOT}))
    for content, plot, width in zip(contents, table[files.PLOT], table[files.WIDTH], strict=True):
        shape = (width, max(len(content) // width, 1))
        picture = Image.frombytes("L", shape, content.ljust(width, b"\0"))
        expected = np.asarray(picture.resize((64, 64), Image.Resampling.BILINEAR), int).ravel()
        errors = np.frombuffer(plot, np.uint8) - expected
        assert np.abs(errors).max() <= 1, len(content)


@pytest.mark.parametrize("value", [0, 1, 255])
def test_one_value_gives_a_flat_plot(value):
    table = describe_attachments([bytes([value]) * 500_000], frozenset({files.PLOT}))
    assert table[files.PLOT][0] == bytes([value]) * 4096
