"""A little text under some keys, so that reasons can say what was expected."""

import json
from typing import Self

import numpy as np
import polars as pl

from tocsin.features.logs.counts import Keys
from tocsin.features.streams import Arrays

LONGEST_TEXT = 120
_MOST_KEYS = 1 << 18


class Words:
    def __init__(self, tensors: Arrays) -> None:
        self.tensors = {n: tensors[n] for n in ("words.keys", "words.places", "words.texts")}
        self._texts: list[str] = json.loads(tensors["words.texts"].tobytes())

    @classmethod
    def commonest(cls, seen: pl.DataFrame) -> Self:
        """Keeps the heaviest `text` of each `key`, by `weight`, for the heaviest keys.

        What one event alone had is no habit, and would tell that event to whoever has the model.
        """
        kept = (
            seen.drop_nulls("text")
            .group_by("key", "text")
            .agg(pl.col("weight").sum().round(6))
            .filter(pl.col("weight") > 1)
            .sort("weight", "key", "text", descending=True)
            .unique("key", keep="first", maintain_order=True)
            .head(_MOST_KEYS)
            .with_columns(pl.col("text").str.head(LONGEST_TEXT))
            .sort("key")
        )
        texts = json.dumps(kept["text"].unique().sort().to_list())
        return cls(
            {
                "words.keys": kept["key"].to_numpy(),
                "words.places": kept["text"].rank("dense").cast(pl.Int32).to_numpy() - 1,
                "words.texts": np.frombuffer(texts.encode(), np.uint8),
            }
        )

    def over(self, other: Self) -> Self:
        """These words, and the other's under the keys that these lack."""
        return self.commonest(pl.concat([self._weighing(3), other._weighing(2)]))

    def _weighing(self, weight: float) -> pl.DataFrame:
        texts = pl.Series(self._texts, dtype=pl.String)[self.tensors["words.places"]]
        table = pl.DataFrame({"key": self.tensors["words.keys"], "text": texts})
        return table.with_columns(weight=pl.lit(weight, pl.Float64))

    def get(self, key: Keys) -> str | None:
        """The text of one key."""
        found = np.flatnonzero(self.tensors["words.keys"] == key.ravel())
        return self._texts[self.tensors["words.places"][found[0]]] if len(found) else None
