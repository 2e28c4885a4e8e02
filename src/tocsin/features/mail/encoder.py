"""Turns mail into a scorer's input."""

from typing import Any, ClassVar, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from tocsin.features.mail.fields import WIDTHS
from tocsin.records import mail

TOKENS = "tokens"
_ROWS_AT_ONCE = 4096


class MailEncoder(BaseModel):
    """It has seen no data, so storing it gives no word of anyone's mail away."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    names: ClassVar[tuple[str, ...]] = ("sender", "recipient", "subject", *mail.CONTENT)
    rows_per_run: ClassVar[int] = 16

    reads: Literal["mail"] = "mail"

    def encode(self, table: pl.DataFrame) -> dict[str, NDArray[Any]]:
        """The scorer's input. An absent column counts as empty.

        Returns:
            tokens: int32 [rows, columns]. Each channel has its distinct buckets, and then zeros.
        """
        # Only a scan of mail pays for importing these.
        from tocsin.features.mail.passages import passages
        from tocsin.features.mail.tokens import hash_passages

        tokens = np.zeros((len(table), sum(WIDTHS)), np.int32)
        for start in range(0, len(table), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            hash_passages(passages(self.complete(table[part])), tokens[part])
        return {TOKENS: tokens}

    def complete(self, table: pl.DataFrame) -> pl.DataFrame:
        absent = (name for name in self.names if name not in table)
        return table.with_columns(pl.lit(None, mail.SCHEMA[name]).alias(name) for name in absent)
