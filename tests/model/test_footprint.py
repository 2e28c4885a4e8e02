import math

import numpy as np
import pytest
from pydantic import ValidationError

from tocsin.model.footprint import EPSILON, Rarity, Sketch
from tocsin.model.row_keys import rarity, singles


def keys(count, seed):
    return np.random.default_rng(seed).integers(1 << 63, size=count).astype(np.uint64)


def sketch(members, secret=b"secret"):
    return Sketch.of(members, Rarity(rows=len(members), single=1, natural=0), secret)


@pytest.mark.parametrize("count", [2000, 300_000])
def test_members_agree_by_the_stated_lean_and_strangers_not_at_all(count):
    members = keys(count, 0)
    made, error = sketch(members), 4 / math.sqrt(min(count, 65_536))
    assert made.agreements(members).mean() == pytest.approx(made.lean(), abs=error)
    assert made.agreements(keys(count, 1)).mean() == pytest.approx(0, abs=error)
    assert len(made.bits) <= 10_924


def test_a_lone_row_moves_the_odds_of_its_bit_by_no_more_than_the_bound():
    row = keys(1, 0)
    agreed = np.mean([sketch(row, b"%d" % n).agreements(row)[0] > 0 for n in range(2000)])
    assert agreed == pytest.approx(1 / (1 + math.exp(-EPSILON)), abs=0.03)
    assert max(agreed / 0.5, 0.5 / (1 - agreed)) < math.exp(EPSILON)


def test_the_noise_follows_the_secret_alone():
    members = keys(100, 0)
    assert sketch(members) == sketch(members)
    assert sketch(members).bits != sketch(members, b"other").bits


@pytest.mark.parametrize("bits", ["", "not base64"])
def test_bits_that_are_none_are_refused(bits):
    with pytest.raises(ValidationError):
        Sketch(rarity=Rarity(rows=1, single=1, natural=0), salt=0, bits=bits)


def test_repeats_within_a_stretch_are_not_what_fresh_data_would_share():
    rows = np.arange(100, dtype=np.uint64)
    rows[1] = rows[0]  # side by side
    rows[99] = rows[50]  # far apart
    assert len(singles(rows)) == 96
    assert rarity(rows) == Rarity(rows=100, single=0.96, natural=0.02)
