"""The `files` kind."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from tocsin.features.feature import Feature
from tocsin.features.files.encoder import FileEncoder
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
        wanted = {*files.LEARNED_FROM, files.WIDTH, "sha256", "size"}
        return batch.table.select(name for name in batch.table.columns if name in wanted)

    def fit_encoder(self, table: pl.DataFrame, features: Sequence[Feature]) -> FileEncoder:
        return FileEncoder()

    def load_encoder(self, stored: Mapping[str, Any]) -> FileEncoder:
        return FileEncoder.model_validate(stored)
