"""Events from the messages of syslog and the journal: who did what, from where, with what end."""

import re
from collections.abc import Iterable, Iterator, Sequence

import polars as pl

from tocsin.readers.logs.auth_attempts import mark_attempts
from tocsin.readers.logs.auth_messages import BY_PROGRAM, GENERAL, Message
from tocsin.readers.logs.templates import MASK, per_distinct, templates_of, without_ids
from tocsin.readers.tables.table import Carry
from tocsin.records.events import OUTCOME

_FIELDS = ("user", "origin", "target_user", "object", "method", "channel", "status", "outcome")
_NAMES = ("user", "origin", "target_user", "object")
_ANY_PORT = " port 0"
_KINDS = [*BY_PROGRAM.values(), ()]
_KIND_OF_PROGRAM = {name: kind for kind, names in enumerate(BY_PROGRAM) for name in names}
_GROUP_NAME = re.compile(r"\(\?<\w+>")


def read_messages(parts: Iterable[pl.DataFrame], carry: Carry) -> Iterator[pl.DataFrame]:
    """Each part has a `time`, `host`, `program`, `pid`, `repeats` and one line of `text`."""
    return mark_attempts(map(_describe, parts), carry)


def _describe(rows: pl.DataFrame) -> pl.DataFrame:
    name = _program_name(pl.col("program"))
    kind = name.str.to_lowercase().replace_strict(_KIND_OF_PROGRAM, default=len(BY_PROGRAM))
    rows = rows.with_columns(
        *per_distinct(rows["program"], name, kind.alias("kind")),
        written="text",
        # With their ports made alike, most of sshd's messages are repeats.
        text=pl.col("text").str.replace_all(r" port [0-9]+", _ANY_PORT),
    ).with_columns(pl.col("kind").fill_null(len(BY_PROGRAM)))
    keys = ["kind", "text"]
    meanings = _meanings(rows.select(keys).unique())
    # What looked like a port may have been part of a name.
    is_spoilt = pl.any_horizontal(pl.col(_NAMES).str.contains(_ANY_PORT, literal=True))
    if len(spoilt := meanings.filter(is_spoilt)["text"]):
        text = pl.when(pl.col("text").is_in(spoilt.implode())).then("written").otherwise("text")
        rows = rows.with_columns(text=text)
        meanings = _meanings(rows.select(keys).unique())
    return rows.join(meanings, on=keys, how="left", maintain_order="left").drop(*keys, "written")


def _program_name(tag: pl.Expr) -> pl.Expr:
    """OpenSSH 9.8 split sshd into several programs, which are one here."""
    return (
        tag.str.replace(r"^/.*/", "")
        .str.replace(r"\(pam_[a-z0-9_]+\)$|\]$", "")
        .str.replace("^sshd-(?:session|auth)$", "sshd")
        .str.replace_all("[0-9a-f]{12,}|[0-9]{4,}", MASK)
        .replace("", None)
    )


def _meanings(texts: pl.DataFrame) -> pl.DataFrame:
    empty = pl.DataFrame(
        schema=dict.fromkeys(("action", *_FIELDS, "count"), pl.String) | {"proof": pl.Int8}
    )
    found: list[pl.DataFrame] = [empty]
    others = []
    for (kind,), some in texts.partition_by("kind", as_dict=True).items():
        others.append(_read(some, _KINDS[kind], found))
    unknown = _read(pl.concat(others), GENERAL, found)
    found.append(unknown.with_columns(action=templates_of(unknown["text"])))
    return (
        pl.concat(found, how="diagonal")
        .with_columns(pl.col(_FIELDS).replace("", None))
        .with_columns(
            pl.col("origin").str.replace(r"^::ffff:([0-9]+\.)", "${1}"),
            pl.col("status").str.replace("^illegal ", "invalid "),
            without_ids(pl.col("object")),
            pl.col("outcome").cast(OUTCOME),
            pl.col("count").cast(pl.Int32),
        )
    )


def _read(
    texts: pl.DataFrame, messages: Sequence[Message], found: list[pl.DataFrame]
) -> pl.DataFrame:
    """Adds the texts that are among the messages to `found`, and returns the rest."""
    if not (messages and texts.height):
        return texts
    text = pl.col("text")
    first_match = pl.coalesce(
        pl.when(text.str.contains(f"^(?:{_GROUP_NAME.sub('(?:', message.pattern)})")).then(place)
        for place, message in enumerate(messages)
    )
    by_message = texts.with_columns(place=first_match).partition_by(
        "place", as_dict=True, include_key=False
    )
    for (place,), some in by_message.items():
        if place is not None:
            message = messages[place]
            if _GROUP_NAME.search(message.pattern):
                groups = some["text"].str.extract_groups(f"^(?:{message.pattern})")
                some = some.hstack(groups.struct.unnest())
            facts = {name: pl.lit(value) for name, value in message.facts.items()}
            proof = pl.lit(message.proof and int(message.proof), pl.Int8)
            found.append(some.with_columns(**facts, action=pl.lit(message.action), proof=proof))
    return by_message.get((None,), texts.clear())
