import numpy as np
import polars as pl
import pytest
import torch

import tocsin
from tests.pipeline.specimens import specimen, write_families
from tests.readers.files.samples import packed_elf
from tocsin.attacks.files.changes import FileChanges
from tocsin.attacks.files.fillers import PLAIN, plain_bytes
from tocsin.attacks.padding import PLACE
from tocsin.features.files import summaries
from tocsin.features.files.encoder import FileEncoder
from tocsin.learning.files import fit
from tocsin.learning.fit import as_tensors
from tocsin.readers.files import describe_attachments
from tocsin.records.errors import InputError
from tocsin.records.reading import ReadOptions

ENCODER, FILES = FileEncoder(measured=("statistics", "structure")), ReadOptions(kind="files")
NAMES = np.array([measure.name for measure in ENCODER.measures])
BODY = b"".join(specimen(family, 0) for family in ("packed", "script", "benign")) * 4
# A program, one that already has an overlay, and a file that is no program. All are 160 KiB.
SIZE = 160 << 10
CONTENTS = [
    packed_elf(BODY[: SIZE - 120]),
    packed_elf(BODY[: SIZE // 2]).ljust(SIZE, b"\0"),
    BODY[:SIZE],
]
# At the headline budget the plots are redrawn at another width, and at the other they are not.
TRIED = [(lever, budget) for lever in range(len(PLAIN)) for budget in (0.02, 0.1)]


@pytest.fixture(scope="module")
def described():
    """The contents, and then each with each filler really appended."""
    longer = [
        content + plain_bytes(PLAIN[lever], round(10 * budget * SIZE))
        for lever, budget in TRIED
        for content in CONTENTS
    ]
    return describe_attachments([*CONTENTS, *longer], frozenset(ENCODER.names))


def encoded(files, encoder=ENCODER):
    return as_tensors(encoder.encode(files)) | {PLACE: torch.arange(len(files))}


def alone(lever, budget, levers=4):
    return budget * torch.eye(levers)[lever].expand(len(CONTENTS), -1)


def measures(rows):
    return rows["summary"][:, summaries.WIDTH :].double().expm1().numpy()


def faults(changes, before, after, budget):
    return {why for why, rows in changes.faults(before, after, budget).items() if rows.any()}


@pytest.mark.parametrize(("lever", "budget"), TRIED)
def test_features_follow_as_the_reader_finds_them_in_the_longer_file(described, lever, budget):
    rows, changes = encoded(described[:3]), FileChanges(ENCODER, described[:3], [])
    after = changes.apply(rows, alone(lever, budget))
    real = encoded(described.slice(3 + 3 * TRIED.index((lever, budget)), 3))
    ours, theirs = measures(after), measures(real)
    # Counts of strings are those of another stretch of the same filler, and parts are resampled.
    slack = np.where(np.char.startswith(NAMES, "part_entropy"), 2.5, 0.01)
    slack[NAMES == "overlay_entropy"], slack[NAMES == "longest_string"] = 0.2, 2
    is_close = np.isclose(ours, theirs, rtol=0.02, atol=slack, equal_nan=True)
    assert list(NAMES[~is_close.all(0)]) == []
    for name in ("size", "overlay_bytes"):
        np.testing.assert_allclose(ours[:, name == NAMES], theirs[:, name == NAMES], rtol=1e-5)
    assert np.abs(ours - theirs)[:, np.char.startswith(NAMES, "part_entropy")].mean() < 0.3
    estimate, drawn = after["plot"].float(), real["plot"].float()
    assert (estimate.mean(2) - drawn.mean(2)).abs().mean() < 2.5
    assert 0.7 < estimate.std(2).mean() / drawn.std(2).mean() < 1.4
    assert faults(changes, rows, after, budget) == faults(changes, rows, real, budget) == set()


def test_no_move_changes_nothing_and_the_check_finds_what_appending_cannot_do(described):
    rows, changes = encoded(described[:3]), FileChanges(ENCODER, described[:3], [2])
    assert not changes.moved(rows, changes.apply(rows, torch.zeros(3, 5))).any()
    after = changes.apply(rows, torch.full((3, 5), 0.1))
    assert measures(after)[:, 0] == pytest.approx(2 * SIZE, rel=1e-5)
    assert faults(changes, rows, after, 0.1) == set()
    assert faults(changes, rows, after, 0.05) == {"over budget"}
    assert faults(changes, after, rows, 0.1) == {"bytes or strings went missing"}
    after["summary"][0, summaries.WIDTH + list(NAMES).index("imports")] = 3
    assert faults(changes, rows, after, 0.1) == {"a header changed"}
    assert [changes.describe(b) for b in (0.02, 0.1, 0.9)] == [
        "file made 20% longer",
        "file doubled",
        "file made 10 times as long",
    ]


def test_a_picture_is_squeezed_above_the_filler():
    ramp = np.arange(0, 256, 4, dtype=np.uint8).repeat(64).tobytes()
    pictures, encoder = pl.DataFrame({"plot": [ramp] * 3}), FileEncoder()
    after = FileChanges(encoder, pictures, []).apply(encoded(pictures, encoder), alone(1, 0.1))
    assert after["plot"][0, :, 5].tolist() == [*range(2, 256, 8), *[255] * 32]


def test_an_audit_appends_to_files_and_hardening_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(fit, "_MOST_STEPS", 10)
    write_families(tmp_path, packed=8, benign=12)
    model = tocsin.train(tmp_path, label="folder", reading=FILES)
    found = tocsin.audit(tmp_path, model, label="folder", only="evasion", attacked=4, reading=FILES)
    counts = [level.recall.count for level in found.evasion.budgets]
    assert (counts[0], counts[-1], found.evasion.refused) == (4, 0, {})
    assert found.evasion.allows == "file doubled"
    with pytest.raises(InputError, match="cannot harden a model of files"):
        tocsin.train(tmp_path, label="folder", reading=FILES, harden=True)
