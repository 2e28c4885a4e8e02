"""A language model of logs, as a scan uses it."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

import polars as pl
import pydantic

from tocsin.features.language.reading import LineMemory, Reading, TieredMemory
from tocsin.features.language.reasons import named_places, reasons
from tocsin.features.language.tokens import Characters, Tokenizer, Vocabulary
from tocsin.features.language.variants import VARIANTS
from tocsin.features.logs.lines import ENTITY, Field
from tocsin.features.streams import Arrays
from tocsin.records import limits


class LanguageEncoder(pydantic.BaseModel):
    """Which fields make a line, in order, and which member of the family reads it.

    Attributes:
        usual: Each field's mean surprise on held-out events.
        context_width: The numbers that an upper tier keeps for each entity.
    """

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    rows_per_run: ClassVar[int] = 256

    reads: Literal["language"] = "language"
    variant: str
    fields: tuple[Field, ...] = pydantic.Field(min_length=1, max_length=limits.EVENT_FIELDS + 1)
    usual: tuple[float, ...]
    context_width: int = pydantic.Field(ge=0, le=1024)

    @pydantic.model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.variant not in VARIANTS or len(self.usual) != len(self.fields):
            raise ValueError("the variant or its fields are not valid")
        return self

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(field.name for field in self.fields if field.name != ENTITY)

    def open(self, tensors: Arrays) -> "Language":
        if VARIANTS[self.variant].reads_characters:
            return Language(self, Characters(len(self.fields)))
        try:
            vocabulary = Vocabulary.from_tensors(tensors)
        except (KeyError, TypeError, pl.exceptions.PolarsError) as error:
            raise ValueError("the vocabulary cannot be read") from error
        if len(vocabulary.sizes) != len(self.fields):
            raise ValueError("the vocabulary is of other fields")
        return Language(self, vocabulary)


class Language:
    def __init__(self, encoder: LanguageEncoder, tokenizer: Tokenizer) -> None:
        self.encoder, self.tokenizer = encoder, tokenizer

    def new_memory(self, records: int | None = None) -> Reading:
        if VARIANTS[self.encoder.variant].is_tiered:
            return TieredMemory(self.encoder.fields, self.tokenizer, self.encoder.context_width)
        return LineMemory(self.encoder.fields, self.tokenizer)

    def explain(self, record: Mapping[str, Any]) -> tuple[str, ...]:
        return reasons(record, self.encoder.fields, self.encoder.usual, self.tokenizer)

    def named(self, record: Mapping[str, Any]) -> tuple[str, ...]:
        fields = self.encoder.fields
        return tuple(fields[n].name for n in named_places(record, fields, self.encoder.usual))
