import numpy as np
import pytest

from tocsin.learning.gan.bins import BINS, MISSING, binned, donors


def bins_of(values, *, is_category=False):
    values = np.array(values, np.float32)
    return binned(values, np.ones(len(values)), is_category=is_category)


def test_few_values_have_a_bin_each():
    assert bins_of([7, 0, np.nan, 7, 1e9, np.inf]).tolist() == [1, 0, MISSING, 1, 2, MISSING]
    assert bins_of([np.nan]).tolist() == [MISSING]


def test_a_spike_has_its_own_bin_and_the_rest_are_shared_evenly_in_order():
    bins = bins_of([*range(110), *[40.5] * 50])
    assert bins.tolist() == [*np.arange(11).repeat(10), *[11] * 50]


def test_rare_categories_share_a_bin():
    bins = bins_of([*np.arange(11).repeat(2), 20, 21, 22], is_category=True)
    assert bins.tolist() == [*np.arange(1, BINS).repeat(2), 0, 0, 0]


@pytest.mark.parametrize("seed", range(5))
def test_a_donor_lies_in_the_wanted_bin(seed):
    random = np.random.default_rng(seed)
    bins, classes = random.integers(-1, BINS, 80, np.int8), random.integers(0, 40, 80)
    wanted = random.choice(bins[bins != MISSING], 300).astype(np.int64)
    found = donors(bins, classes, wanted, random.choice(classes, 300), random)
    assert bins[found].tolist() == wanted.tolist()


def test_a_class_borrows_less_the_more_it_has():
    classes = np.repeat([0, 1, 2], [4, 96, 10_000])
    wanted = np.repeat([0, 1], 2000)
    random = np.random.default_rng(0)
    found = donors(np.zeros(len(classes), np.int8), classes, wanted * 0, wanted, random)
    own = (classes[found] == wanted).reshape(2, -1).mean(axis=1)
    assert own == pytest.approx([0.5, 0.96], abs=0.03)
