"""Turns the first bytes of flows into a scorer's input."""

from typing import Any, ClassVar, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from tocsin.records.reading import PAYLOAD, PAYLOAD_BYTES

_ROWS_AT_ONCE = 1 << 14


class PayloadEncoder(BaseModel):
    """It has seen no data, so storing it gives no payload away."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    names: ClassVar[tuple[str, ...]] = (PAYLOAD,)
    rows_per_run: ClassVar[int] = 64

    reads: Literal["payload"]

    def encode(self, table: pl.DataFrame) -> dict[str, NDArray[Any]]:
        """The scorer's input.

        Returns:
            payload: uint8 [rows, 784], filled up with zeros.
        """
        padded = np.zeros(len(table), f"S{PAYLOAD_BYTES}")
        for start in range(0, len(table), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            padded[part] = table[PAYLOAD][part].fill_null(b"").to_list()
        return {PAYLOAD: padded.view(np.uint8).reshape(-1, PAYLOAD_BYTES)}
