"""Synthetic plain tables."""

import numpy as np
import polars as pl

CENTRES = {"normal": (0, 0), "dos": (6, 0), "probe": (0, 6), "worm": (-6, -6)}


def plain_table(seed=0, **rows_by_class):
    """Classes that differ in `x` and `load`, beside noise and a category, in shuffled order."""
    random = np.random.default_rng(seed)
    parts = [
        pl.DataFrame(
            {
                "x": random.normal(CENTRES[name][0], 1, rows),
                "load": random.normal(CENTRES[name][1], 1, rows),
                "noise": random.lognormal(5, 1, rows),
                "flag": random.choice(["SF", "S0"], rows),
                "Label": name,
            }
        )
        for name, rows in rows_by_class.items()
    ]
    return pl.concat(parts).sample(fraction=1, shuffle=True, seed=seed)
