import numpy as np

from tocsin.pipeline.calibration import hold_out_groups


def test_groups_are_held_out_whole_but_for_one_that_dominates():
    groups = np.random.default_rng(0).permutation([*range(1, 51)] * 3 + [0] * 100 + [99] * 5)
    held = hold_out_groups(groups != 99, groups)
    assert held.sum() == 30
    assert set(groups[held]).isdisjoint([0, 99, *groups[~held]])
