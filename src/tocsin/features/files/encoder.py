"""Turns files into a scorer's inputs."""

from typing import Any, ClassVar

import polars as pl
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict


class FileEncoder(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    names: ClassVar[tuple[str, ...]] = ("plot",)
    rows_per_run: ClassVar[int] = 64

    def encode(self, table: pl.DataFrame) -> dict[str, NDArray[Any]]:
        raise NotImplementedError
