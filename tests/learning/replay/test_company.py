import numpy as np
import pytest

from tocsin.learning.replay.company import is_typical


def clusters(*sizes):
    centres = 3 * np.eye(8)[np.repeat(np.arange(len(sizes)), sizes)]
    return (centres + np.random.default_rng(0).normal(0, 0.02, centres.shape)).astype(np.float32)


@pytest.mark.parametrize("is_threat", [True, False])
@pytest.mark.parametrize(
    ("sizes", "typical"),
    [((92, 8), 92), ((60, 40), 100), ((7, 4, 1, 1, 2, 3), 11), ((1, 1, 3), 5), ((1900, 99), 1900)],
)
def test_a_verdict_speaks_for_a_cases_large_groups_or_all_of_a_small_one(sizes, typical, is_threat):
    found = is_typical(clusters(*sizes), 8, is_threat=is_threat)
    assert found.tolist() == [place < typical for place in range(sum(sizes))]
