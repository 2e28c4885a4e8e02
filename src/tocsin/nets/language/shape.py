"""The sizes of a language model, as its manifest stores them."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class LanguageShape:
    """The first four are as `Variant` has them.

    Attributes:
        sizes: How many tokens may stand at each place; one number if all places share theirs.
        longest: The most tokens of a line.
        key_width: Of attention's keys and queries.
        upper_width: Of the upper tier's output, and of its cell.
    """

    is_bidirectional: bool
    is_tiered: bool
    query: Literal["fixed", "syntax", "semantic1", "semantic2"] | None
    has_tiered_attention: bool
    sizes: tuple[int, ...]
    longest: int
    token_width: int = 32
    state_width: int = 64
    key_width: int = 16
    upper_width: int = 32

    @property
    def context_width(self) -> int:
        return 2 * self.upper_width if self.is_tiered else 0
