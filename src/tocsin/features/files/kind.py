"""The `files` kind."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from tocsin.features.feature import Feature
from tocsin.features.files.encoder import MEASURES, FileEncoder
from tocsin.features.standalone import Standalone
from tocsin.records import files
from tocsin.records.batch import Batch


class Files(Standalone):
    name = files.KIND
    noun = "file"
    identity = files.IDENTITY
    actor = "source"
    target = "name"
    deed = ("is", "")

    def candidates(self, batch: Batch, *, payload: bool = False) -> pl.DataFrame:
        wanted = {*files.LEARNED_FROM, "sha256"}
        return batch.table.select(name for name in batch.table.columns if name in wanted)

    def fit_encoder(self, table: pl.DataFrame, features: Sequence[Feature]) -> FileEncoder:
        """A column of measures is read if some file has it."""
        measured = [c for c in MEASURES if c in table and table[c].null_count() < len(table)]
        return FileEncoder.model_validate({"measured": measured})

    def load_encoder(self, stored: Mapping[str, Any]) -> FileEncoder:
        return FileEncoder.model_validate(stored)
