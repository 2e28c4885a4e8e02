import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numba.core.caching import CacheImpl

from tocsin import compiled

ROOT = Path(__file__).parents[1]


def run_with_bounds_checks(*arguments):
    """The checked code is cached under names of its own. The time limit catches a hang."""
    return subprocess.run(
        [sys.executable, *arguments],
        env=os.environ | {"NUMBA_BOUNDSCHECK": "1"},
        cwd=ROOT,
        capture_output=True,
        text=True,
        timeout=600,
    )


def test_mutated_captures_cause_no_read_out_of_bounds_and_lose_no_packet(tmp_path):
    result = run_with_bounds_checks("-m", "tests.readers.capture.fuzzing", tmp_path, "0", "12")
    assert result.returncode == 0, result.stderr
    assert int(result.stdout) > 60_000


def test_the_bounds_checks_that_fuzzing_relies_on_do_fire():
    code = (
        "import numpy as np; from tocsin import compiled;"
        "from tocsin.readers.capture import octets;"
        "compiled.entry_point(lambda data: octets.u16(data[:4], 3))(np.zeros(8, np.uint8))"
    )
    assert "IndexError" in run_with_bounds_checks("-c", code).stderr


def test_code_still_runs_with_nowhere_to_cache_it(monkeypatch):
    monkeypatch.setattr(CacheImpl, "_locator_classes", [])
    assert compiled.entry_point(lambda value: value + 1)(1) == 2


@pytest.mark.parametrize("count", [1, 100_000])
def test_aligned_arrays_start_on_a_page(count):
    array = compiled.aligned_zeros(count, np.int64)
    assert (array.ctypes.data % 4096, len(array), array.any()) == (0, count, False)
