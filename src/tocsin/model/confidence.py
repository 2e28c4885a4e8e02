"""How scores become probabilities and uncertainties."""

import polars as pl

from tocsin.model.stored import Stored

COLUMNS = {
    "probability": pl.Float32,
    "aleatoric": pl.Float32,
    "epistemic": pl.Float32,
    "doubt": pl.Float32,
    "review": pl.Boolean,
}


class Confidence(Stored):
    pass


def unsaid(rows: int) -> pl.DataFrame:
    """The columns of a model that cannot say how sure it is."""
    return pl.DataFrame(schema=COLUMNS).clear(rows).with_columns(pl.col("review").fill_null(False))
