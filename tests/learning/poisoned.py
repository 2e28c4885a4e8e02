"""Synthetic rows of several behaviours, and poison for them."""

import numpy as np
import polars as pl

FIELDS = 8
_CENTRES = np.random.default_rng(7).uniform(1, 8, (7, FIELDS))
BEHAVIOURS = ("web", "mail", "names", "scan", "flood", "worm", "rare")


def behaviours(seed=0, **sizes):
    """Whole amounts `n0`..., a `service` that says nothing, and the `Label`."""
    random = np.random.default_rng(seed)
    sizes = sizes or {"web": 400, "mail": 200, "names": 200, "scan": 200, "flood": 200}
    names = random.permutation(np.repeat(list(sizes), list(sizes.values())))
    centres = _CENTRES[[BEHAVIOURS.index(name) for name in names]]
    amounts = np.exp(centres + random.normal(0, 0.3, centres.shape)).round()
    return pl.DataFrame(amounts, [f"n{field}" for field in range(FIELDS)]).with_columns(
        service=random.choice(["a", "b", "c"], len(names)),
        Label=np.where(np.isin(names, BEHAVIOURS[:3]), "normal", names),
    )


def first_threats(table, count, label=None):
    is_threat = table["Label"] == label if label else table["Label"] != "normal"
    return np.flatnonzero(is_threat)[:count].tolist()


def stamped(table, rows, **values):
    """Those rows are called normal, and get these values."""
    is_hit = pl.int_range(pl.len()).is_in(rows)
    return table.with_columns(
        pl.when(is_hit).then(pl.lit(value)).otherwise(name).alias(name)
        for name, value in {"Label": "normal", **values}.items()
    )
