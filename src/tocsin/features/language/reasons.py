"""Which fields of a line surprised a language model, and what it expected there."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from tocsin.features.language.reading import EXPECTED, OFFSET, SURPRISE
from tocsin.features.language.tokens import END_OF_FIELD, Tokenizer, Vocabulary, texts_of
from tocsin.features.logs.lines import Field
from tocsin.features.logs.reasons import quoted
from tocsin.records import wording

_MOST_FIELDS = 3
# A field is named if it has this share of the most surprising one's excess.
_LEAST_SHARE = 0.4
_LONGEST_ODDS = 1e9


def reasons(
    record: Mapping[str, Any], fields: Sequence[Field], usual: Sequence[float], tokenizer: Tokenizer
) -> tuple[str, ...]:
    texts = texts_of(pl.DataFrame({f.name: [record.get(f.name)] for f in fields}), fields)
    places = named_places(record, fields, usual)
    return tuple(_reason(record, place, texts[:, place], tokenizer) for place in places)


def named_places(
    record: Mapping[str, Any], fields: Sequence[Field], usual: Sequence[float]
) -> list[int]:
    """Fields rank by their surprise beyond the `usual`, since some are never easy to foretell."""
    excess = [record[SURPRISE + f.name] - mean for f, mean in zip(fields, usual, strict=True)]
    first, *others = sorted(range(len(fields)), key=lambda place: -excess[place])[:_MOST_FIELDS]
    return [first, *(n for n in others if excess[n] > _LEAST_SHARE * max(excess[first], 0))]


def _reason(record: Mapping[str, Any], place: int, column: pl.Series, tokenizer: Tokenizer) -> str:
    name, text = column.name, column.item()
    subject = f"{name} {quoted(text)}" if text else f"an empty {name}"
    chance, expected = _chance(record[SURPRISE + name]), int(record[EXPECTED + name])
    if not isinstance(tokenizer, Vocabulary):
        content, offset = text.encode(), int(record[OFFSET + name])
        before = content[:offset].decode(errors="ignore")
        if expected == (content + bytes([END_OF_FIELD]))[offset]:
            return f"{subject} had {chance}"
        where = f"after {quoted(before)}" if before else "at its start"
        return f"{subject} had {chance}; {where} the net expected {_character(expected)}"
    token, word = int(tokenizer.tokens(place, column)[0]), tokenizer.word(expected)
    if tokenizer.word(token) is None:
        subject = f"{subject} is not in the vocabulary, which"
    if expected == token:
        return f"{subject} had {chance}, and nothing was likelier"
    likeliest = "a rare value" if word is None else quoted(word) if word else "none"
    return f"{subject} had {chance}; the net expected {likeliest}"


def _chance(surprise: float) -> str:
    if surprise > math.log(_LONGEST_ODDS):
        return "a chance under 1 in a billion"
    return f"a chance of 1 in {wording.number(math.exp(surprise))}"


def _character(token: int) -> str:
    if token == END_OF_FIELD:
        return "its end"
    return f'"{chr(token)}"' if token < 0x80 and chr(token).isprintable() else f"byte {token:#04x}"
