import numpy as np
import polars as pl
import pytest

from tocsin.features.files import summaries
from tocsin.features.files.contrasts import contrasts
from tocsin.features.files.duplicates import near_duplicates
from tocsin.features.files.encoder import FileEncoder
from tocsin.records import file_measures, files

STRIPED = (np.arange(64)[:, None] * 3 + np.arange(64) ** 2 % 7 * 9).astype(np.uint8)
# Of each view of that plot. If they change, stored models mean something else.
# fmt: off
SUMS = [4096.0, 4032.0, 3844.0, 7182.0, 339.65, 76.41, 146.62, 1721.09, 1939.23, 1721.09,
        1134.0, -0.0, -192.0, -0.0, 54.3, 85.66, 128.25, 84.93, 131.84, 129.98]
# fmt: on


def views_of(plot):
    summary = summaries.summarise(plot[None])[0]
    return {name: summary[span] for name, span in FileEncoder().views.items()}


def test_views_of_a_plain_plot_are_exact():
    plot = np.zeros((64, 64), np.uint8)
    plot[16:] = 200
    views = views_of(plot)
    assert (views["tones"][0], views["tones"][50]) == (1024, 3072)
    assert views["row tones"].tolist() == [0] * 16 + [200] * 48
    assert views["texture"].sum() == 62 * 62
    assert views["texture"][40] == 60 * 62  # alike on all four sides
    assert views["steps"][-4] == 15


def test_the_summary_is_that_of_stored_models():
    sums = [view.sum() for view in views_of(STRIPED).values()]
    assert sums == pytest.approx(SUMS, rel=1e-3, abs=0.01)


def test_any_plot_has_a_finite_summary_whatever_its_batch():
    random = np.random.default_rng(0)
    plots = random.integers(0, 256, (40, 64, 64), np.uint8) * (random.random((40, 64, 1)) < 0.7)
    plots[0], plots[1], plots[2] = 0, 255, np.indices((64, 64)).sum(0) % 2 * 255
    whole = summaries.summarise(plots)
    assert np.isfinite(whole).all()
    np.testing.assert_array_equal(whole, np.vstack([summaries.summarise(p[None]) for p in plots]))


def test_what_a_file_lacks_is_missing_and_not_zero():
    elf = [float(measure.name == "is_elf") for measure in file_measures.STRUCTURE]
    columns = {files.PLOT: [bytes(4096)] * 2, files.STRUCTURE: [None, elf]}
    table = pl.DataFrame(columns, schema={name: files.FIELDS[name] for name in columns})
    encoder = FileEncoder(measured=("structure",))
    other, program = encoder.encode(table)["summary"]
    missing = [name for name, span in encoder.views.items() if np.isnan(program[span]).any()]
    assert missing == [file_measures.PE_HEADER]
    assert np.isnan(other[summaries.WIDTH :]).all()
    assert len(program) == max(span.stop for span in encoder.views.values())


def test_a_short_head_is_filled_up():
    encoder = FileEncoder(picture="head", is_summarised=False)
    (head,) = encoder.encode(pl.DataFrame({"head": [b"\0\7"]}))["head"]
    assert head.ravel().tolist() == [0, 7] + [0] * 254


def test_near_duplicates_are_chained_within_a_class():
    grain = np.random.default_rng(0).integers(0, 20, (64, 64), np.uint8)
    # Each of the first 150 is only a little brighter than the one before.
    chain = [grain + n for n in range(150)]
    plots = np.stack([*chain[::2], STRIPED, *chain[1::2], STRIPED, STRIPED])
    groups = near_duplicates(plots, np.array([0] * 152 + [1]))
    assert groups.tolist() == [0] * 75 + [1] + [0] * 75 + [1, 2]


def test_a_class_is_contrasted_with_the_benign_files_or_else_the_rest():
    measures = np.array([[1, np.nan], [2, np.nan], [3, np.nan], [9, 5]], np.float32)
    classes = np.array([0, 1, 1, 2])
    assert contrasts(measures, classes, [True, False, False])[2].T.tolist() == [
        [9, 1, 1, 1],
        [5, -1, -1, -1],
    ]
    assert contrasts(measures, classes, [False] * 3)[2, :, 0].tolist() == [9, 1, 2, 3]
