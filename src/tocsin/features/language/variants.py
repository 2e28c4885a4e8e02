"""The members of the family, by the names that `--method` takes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

Query = Literal["fixed", "syntax", "semantic1", "semantic2"]


@dataclass(frozen=True)
class Variant:
    """One language model of logs.

    Attributes:
        query: What attends to a line's earlier states, if anything does.
        has_tiered_attention: The upper tier gets a weighted average in place of the mean.
    """

    is_bidirectional: bool = False
    is_tiered: bool = False
    query: Query | None = None
    has_tiered_attention: bool = False
    reads_characters: bool = False


_OF_WORDS = {
    "lstm": Variant(),
    "lstm-fixed": Variant(query="fixed"),
    "lstm-syntax": Variant(query="syntax"),
    "lstm-semantic1": Variant(query="semantic1"),
    "lstm-semantic2": Variant(query="semantic2"),
    "bilstm": Variant(is_bidirectional=True),
    "tiered-lstm": Variant(is_tiered=True),
    "tiered-lstm-attention": Variant(is_tiered=True, has_tiered_attention=True),
    "tiered-bilstm": Variant(is_bidirectional=True, is_tiered=True),
    "tiered-bilstm-attention": Variant(
        is_bidirectional=True, is_tiered=True, has_tiered_attention=True
    ),
}

VARIANTS: Mapping[str, Variant] = _OF_WORDS | {
    f"{name}-chars": replace(variant, reads_characters=True) for name, variant in _OF_WORDS.items()
}
