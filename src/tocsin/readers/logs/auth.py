"""Events from the messages of syslog and the journal: who did what, from where, with what end."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, lru_cache
from typing import Any

import polars as pl

from tocsin.readers.logs.auth_attempts import mark_attempts
from tocsin.readers.logs.auth_messages import BY_PROGRAM, GENERAL, Proof
from tocsin.readers.logs.templates import MASK, per_distinct, templates_of, without_ids
from tocsin.readers.tables.table import Carry
from tocsin.readers.tables.values import only
from tocsin.records.events import OUTCOME
from tocsin.records.series import any_match, nulls, or_else

_FIELDS = ("user", "origin", "target_user", "object", "method", "channel", "status", "outcome")
_NAMES = ("user", "origin", "target_user", "object")
_ANY_PORT = " port 0"
_KINDS = [*BY_PROGRAM.values(), (), GENERAL]
_FOR_ALL = len(_KINDS) - 1
_MEANING = dict.fromkeys(("action", *_FIELDS, "count"), pl.String()) | {"proof": pl.Int8()}
_TYPES = {"outcome": OUTCOME, "count": pl.Int32()}
# What a field must show to need tidying, and how it is tidied.
_TIDIED = {
    "origin": ("^::", pl.col("origin").str.replace(r"^::ffff:([0-9]+\.)", "${1}")),
    "status": ("^illegal ", pl.col("status").str.replace("^illegal ", "invalid ")),
    "object": ("", without_ids(pl.col("object"))),
}
_SHORT_TEXT = 1000
_KIND_OF_PROGRAM = {name: kind for kind, names in enumerate(BY_PROGRAM) for name in names}
_GROUP_NAME = re.compile(r"\(\?<\w+>")


def read_messages(parts: Iterable[pl.DataFrame], carry: Carry) -> Iterator[pl.DataFrame]:
    """Each part has a `time`, `host`, `program`, `pid`, `repeats` and one line of `text`."""
    return mark_attempts(map(_describe, parts), carry)


def _describe(rows: pl.DataFrame) -> pl.DataFrame:
    name, kind = _programs(rows["program"])
    kind, written = or_else(kind, len(BY_PROGRAM)), rows["text"]
    # With their ports made alike, most of sshd's messages are repeats.
    keys = pl.DataFrame([kind, written.str.replace_all(r" port [0-9]+", _ANY_PORT)])
    meanings = _meanings(keys)
    # What looked like a port may have been part of a name.
    if any(any_match(meanings[field], _ANY_PORT) for field in _NAMES):
        is_spoilt = pl.any_horizontal(pl.col(_NAMES).str.contains(_ANY_PORT, literal=True))
        spoilt = meanings.filter(is_spoilt)["text"].implode()
        keys = pl.DataFrame([kind, written.zip_with(keys["text"].is_in(spoilt), keys["text"])])
        meanings = _meanings(keys)
    if rows.height > 1:
        meanings = keys.join(meanings, on=keys.columns, how="left", maintain_order="left")
    columns = {column.name: column for column in (*rows, name, *meanings)}
    return pl.DataFrame([column for key, column in columns.items() if key not in keys])


def _programs(tags: pl.Series) -> pl.DataFrame:
    if len(tags) == 1 and len(tags[0] or "") <= _SHORT_TEXT:
        return _lone_program(tags[0])
    return per_distinct(tags, *_program())


@lru_cache(maxsize=256)
def _lone_program(tag: str | None) -> pl.DataFrame:
    """polars keeps 32 compiled patterns, so a line at a time is quick only if it needs fewer."""
    return per_distinct(pl.Series("program", [tag], pl.String), *_program())


@cache
def _program() -> tuple[pl.Expr, pl.Expr]:
    """Its name and its kind. OpenSSH 9.8 split sshd into several programs, which are one here."""
    name = (
        pl.col("program")
        .str.replace(r"^/.*/", "")
        .str.replace(r"\(pam_[a-z0-9_]+\)$|\]$", "")
        .str.replace("^sshd-(?:session|auth)$", "sshd")
        .str.replace_all("[0-9a-f]{12,}|[0-9]{4,}", MASK)
    )
    kind = name.str.to_lowercase().replace_strict(_KIND_OF_PROGRAM, default=len(BY_PROGRAM))
    return name.replace("", None), kind.alias("kind")


def _meanings(texts: pl.DataFrame) -> pl.DataFrame:
    """A row for each distinct `kind` and `text`."""
    found: list[pl.DataFrame] = []
    texts = texts.unique() if texts.height > 1 else texts
    others = [_read(some, kind, found) for kind, some in _groups(texts, texts["kind"])]
    if (unknown := _read(pl.concat(others), _FOR_ALL, found)).height:
        found.append(
            _with_facts(unknown.hstack([templates_of(unknown["text"]).alias("action")]), {})
        )
    return pl.DataFrame([_tidied(column) for column in pl.concat(found)])


def _tidied(column: pl.Series) -> pl.Series:
    name = column.name
    if name in _FIELDS and column.count():
        column = only(column, column != "")
        if name in _TIDIED and any_match(column, _TIDIED[name][0]):
            column = column.to_frame().select_seq(_TIDIED[name][1]).to_series()
    return column.cast(_TYPES[name]) if name in _TYPES else column


def _read(texts: pl.DataFrame, kind: int, found: list[pl.DataFrame]) -> pl.DataFrame:
    """Adds the texts that are among a kind's messages to `found`, and returns the rest."""
    if not (_KINDS[kind] and texts.height):
        return texts
    rest = texts[:0]
    for place, some in _groups(texts, _first_matches(texts["text"], kind)):
        if place is None:
            rest = some
            continue
        message = _KINDS[kind][place]
        if _GROUP_NAME.search(message.pattern):
            groups = some["text"].str.extract_groups(f"^(?:{message.pattern})")
            some = some.hstack(groups.struct.unnest())
        facts = {**message.facts, "action": message.action, "proof": message.proof}
        found.append(_with_facts(some, facts))
    return rest


def _with_facts(texts: pl.DataFrame, facts: Mapping[str, object]) -> pl.DataFrame:
    """Every column of a meaning, in order."""
    given = {column.name: column for column in texts}
    for name, fact in facts.items():
        value = fact.value if isinstance(fact, Proof) else fact
        given[name] = pl.Series(name, [value], _MEANING[name]).new_from_index(0, texts.height)
    blank = {
        name: nulls(texts.height, dtype) for name, dtype in _MEANING.items() if name not in given
    }
    given |= {name: column.alias(name) for name, column in blank.items()}
    return pl.DataFrame([given[name] for name in (*_MEANING, "kind", "text")])


def _groups(rows: pl.DataFrame, by: pl.Series) -> Iterator[tuple[Any, pl.DataFrame]]:
    if rows.height == 1:
        yield by[0], rows
        return
    parts = rows.hstack([by.alias("by")]).partition_by("by", as_dict=True, include_key=False)
    yield from ((key, part) for (key,), part in parts.items())


def _first_matches(texts: pl.Series, kind: int) -> pl.Series:
    """For each text, the place among the kind's messages of the first that it matches."""
    one_by_one, at_once = _matchers(kind)
    if len(texts) > 1 or len(texts[0] or "") > _SHORT_TEXT:
        return texts.to_frame().select(one_by_one).to_series()
    # Of a pattern's choices, the first that fits is taken. This is slow, but starts quickly.
    groups = texts.str.extract_groups(at_once).struct.unnest().row(0)
    return pl.Series([next((n for n, text in enumerate(groups) if text is not None), None)])


@cache
def _matchers(kind: int) -> tuple[pl.Expr, str]:
    patterns = [_GROUP_NAME.sub("(?:", message.pattern) for message in _KINDS[kind]]
    one_by_one = pl.coalesce(
        pl.when(pl.col("text").str.contains(f"^(?:{pattern})")).then(place)
        for place, pattern in enumerate(patterns)
    )
    return one_by_one, "^(?:{})".format("|".join(f"({pattern})" for pattern in patterns))
