"""Passages to hashed tokens."""

import zlib
from collections.abc import Mapping
from functools import cache
from itertools import accumulate

import numpy as np
import polars as pl

from tocsin.compiled import Array
from tocsin.features.mail import encoder, kernel
from tocsin.features.mail.fields import BUCKETS, FIELDS, TRICKS, WIDTHS
from tocsin.features.mail.letters import letter_table

_MONTHS = "january february march april may june july august september october november december"
_DAYS = "monday tuesday wednesday thursday friday saturday sunday"


def hash_passages(
    passages: pl.DataFrame, inputs: Mapping[str, Array], spans: Array | None = None
) -> bytes:
    """Fills in blank inputs for under 65,535 messages, and returns the passages' text, joined.

    Args:
        spans: int32 [messages, columns, 3], for each token's passage, and its bytes in that text.
    """
    text: bytes = passages["text"].str.join("").cast(pl.Binary).item()
    rows, fields = (passages[name].to_numpy().astype(np.int64) for name in ("row", "field"))
    is_trick = fields < len(TRICKS)
    inputs[encoder.TRICKS][rows[is_trick], fields[is_trick]] = 1
    kernel.hash_passages(
        np.frombuffer(text, np.uint8),
        passages["text"].str.len_bytes().to_numpy().cumsum(dtype=np.int64),
        rows,
        fields,
        _rules(),
        letter_table(),
        _calendar(),
        np.zeros(kernel.OWN_WORDS, np.int64),
        np.zeros(1, kernel.CURSOR),
        np.zeros(len(WIDTHS), np.int64),
        np.zeros(BUCKETS, np.uint16),
        inputs[encoder.TOKENS],
        np.zeros((0, 0, 3), np.int32) if spans is None else spans,
    )
    return text


@cache
def _rules() -> Array:
    edges = [0, *accumulate(WIDTHS)]
    rules = [
        (zlib.crc32(f.name.encode()), f.style, f.most, f.channel, *edges[f.channel : f.channel + 2])
        for f in FIELDS
    ]
    return np.array(rules, kernel.RULE)


@cache
def _calendar() -> Array:
    names = f"{_MONTHS} {_DAYS}".split()
    words = " ".join([*names, *(name[:3] for name in names), "sept", ""])
    table = np.full(kernel.CALENDAR_SLOTS, -1, np.int64)
    kernel.hash_calendar(np.frombuffer(words.encode(), np.uint8), letter_table(), table)
    return table
