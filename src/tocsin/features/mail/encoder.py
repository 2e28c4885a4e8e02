"""Turns mail into a scorer's input."""

from typing import Any, ClassVar, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from tocsin.features.mail import fields
from tocsin.records import mail

TOKENS, TRICKS = "tokens", "tricks"
# In place of a bucket: a token that takes up its room, but of which nothing is known.
UNKNOWN = -1
NEEDS_LABELS = (
    "mail is learned from examples: put ham and spam in a folder each, "
    "and run `tocsin train DIR --label folder`"
)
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
            tricks: float32 [rows, tricks], 1 for each of `fields.TRICKS` that a message plays.
        """
        # Only a scan of mail pays for importing these.
        from tocsin.features.mail.passages import passages
        from tocsin.features.mail.tokens import hash_passages

        inputs = blank_inputs(len(table))
        for start in range(0, len(table), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            hash_passages(passages(table[part]), {n: array[part] for n, array in inputs.items()})
        return inputs


def blank_inputs(rows: int) -> dict[str, NDArray[Any]]:
    return {
        TOKENS: np.zeros((rows, sum(fields.WIDTHS)), np.int32),
        TRICKS: np.zeros((rows, len(fields.TRICKS)), np.float32),
    }
