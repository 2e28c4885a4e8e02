"""The default model of logs, as a scan uses it: counts of who did what, which feed a net."""

from collections import Counter
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
import polars as pl
import pydantic

from tocsin.features.logs import reasons
from tocsin.features.logs.counts import Counts
from tocsin.features.logs.evidence import Witness
from tocsin.features.logs.lines import ENTITY, MOST_TOKENS, Field, as_text
from tocsin.features.logs.words import Words
from tocsin.features.streams import Arrays, Judged, RunNet
from tocsin.records.series import nulls


class HabitEncoder(pydantic.BaseModel):
    """Which fields a model reads, and the tokens that its net tells apart."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid")

    rows_per_run: ClassVar[int] = 1024

    reads: Literal["habits"] = "habits"
    fields: tuple[Field, ...]
    vocabulary: tuple[Annotated[int, pydantic.Field(ge=0, lt=1 << 64)], ...]

    @pydantic.model_validator(mode="after")
    def _is_whole(self) -> Self:
        if not any(field.in_token for field in self.fields) or len(self.vocabulary) > MOST_TOKENS:
            raise ValueError("the token is not valid")
        if not {name for field in self.fields for name in field.same_as} <= {ENTITY, *self.names}:
            raise ValueError("a field refers to one that is not there")
        return self

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(field.name for field in self.fields)

    def open(self, tensors: Arrays) -> "Habits":
        try:
            return Habits(self, Counts.from_tensors(tensors), Words(tensors))
        except KeyError as error:
            raise ValueError(f"the tensor {error} is missing") from error


class Habits:
    def __init__(self, encoder: HabitEncoder, counts: Counts, words: Words) -> None:
        self.encoder, self.counts, self.words = encoder, counts, words

    def new_memory(self, records: int | None = None) -> "HabitMemory":
        return HabitMemory(self.encoder, self.counts, records)

    def explain(self, record: Mapping[str, Any]) -> tuple[str, ...]:
        return self._telling(record).reasons()

    def named(self, record: Mapping[str, Any]) -> tuple[str, ...]:
        return self._telling(record).named()

    def _telling(self, record: Mapping[str, Any]) -> reasons.Telling:
        fields, vocabulary = self.encoder.fields, self.encoder.vocabulary
        return reasons.Telling(record, fields, vocabulary, self.counts, self.words)


class HabitMemory:
    NOT_STATE = ("_names", "_origins")

    def __init__(self, encoder: HabitEncoder, counts: Counts, records: int | None = None) -> None:
        self._names = encoder.names
        self._origins = [field.name for field in encoder.fields if field.is_origin]
        self._witness = Witness(encoder.fields, encoder.vocabulary, counts, records)

    def judge(self, records: pl.DataFrame, run: RunNet) -> Judged:
        evidence = self._witness.weigh(records)
        scores, parts = run(evidence.inputs, ("score", "embedding"))
        widest = evidence.spread.argmax(0)[None]
        takers, spread = (
            np.take_along_axis(part, widest, 0)[0] for part in (evidence.takers, evidence.spread)
        )
        places = np.where(reasons.is_shared(takers, spread), widest[0], -1)
        shared = nulls(len(records))
        for place in np.unique(places[places >= 0]):
            values = as_text(records[self._names[place]])
            shared = values.zip_with(pl.Series(places == place), shared)
        blamed = None
        if evidence.is_foreign.any():
            blamed = as_text(records[self._origins[0]]).set(pl.Series(~evidence.is_foreign), None)
        return Judged(
            scores,
            reasons.notes(self._names, evidence, parts, places, takers),
            shared.alias("shared"),
            blamed,
        )

    def remarks(self) -> Counter[str]:
        return self._witness.remarks()
