"""Text without its variable parts.

A template depends on its own line alone, so a model knows the same message in any later run.
Changing a pattern here changes what stored models have learned.
"""

from functools import cache

import polars as pl

from tocsin.readers.logs.text_times import WEEKDAY
from tocsin.readers.logs.text_years import MONTH
from tocsin.records.series import FEW_CELLS

MASK = "<*>"
LONGEST = 160

_CHARACTERS_READ = 1000
_EDGE = r"(?-u:\b)"
_HEX = "[0-9A-Fa-f]"
_WORD = r"[\w+/@%~$-]"
_ID = (
    rf"{_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}|{_HEX}{{8,}}|[A-Za-z0-9]{{24,}}"
    rf"|{_EDGE}[0-9]+(?:[.:-][0-9]+)*{_EDGE}|[0-9]{{3,}}"
)
# A lone word, or a first word that would otherwise be masked: `python3`, `./run`.
_COMMAND = r"^[A-Za-z0-9_./+~-]+$|^[a-z_.~-]*(?:/|[a-z][0-9])[A-Za-z0-9_./+-]* "
# What is variable in a message, and what takes its place. The order matters.
_VARIABLES = {
    r"[\x00-\x1f\x7f\ufffd]+": " ",
    rf"{_EDGE}(?:{WEEKDAY},? +)?(?:[0-9]+ )?{MONTH} +[0-9]+": MASK,
    r"[a-z]+://[^ \"'<>]+": MASK,
    r"(?i-u:\b((?:user|username|login|account)(?:=|: ?)|(?:for|by|of|as|invalid) user ))[^ ,;)]+": (
        "${1}" + MASK
    ),
    r"(^|[ =:(\[\"'`])(?:~?/|[A-Z]:\\)[^ \"'`,;:)\]]+": "${1}" + MASK,
    r"(^|[ =:(\[])['`][^ ']*'": "${1}" + MASK,
    rf"{_HEX}*(?::{_HEX}*){{2,}}:{_HEX}+{_EDGE}": MASK,
    rf"(?:{_WORD}+\.)*{_WORD}*[0-9@]{_WORD}*(?:\.{_WORD}+)*=*": MASK,
    rf"{_EDGE}(?:{_HEX}{{8,}}|[a-z-]+(?:\.[a-z-]+){{2,}}){_EDGE}": MASK,
    r"<\*>(?:[ :,./_-]*<\*>)+": MASK,
    " {2,}": " ",
}


def without_ids(text: pl.Expr) -> pl.Expr:
    """For paths and names, in which a digit or two can be part of a word: `python3`, `ec2`."""
    return text.str.head(_CHARACTERS_READ).str.replace_all(_ID, MASK).str.head(LONGEST)


def per_distinct(values: pl.Series, *columns: pl.Expr) -> pl.DataFrame:
    """Columns that depend on `values` alone, worked out once for each distinct value."""
    if len(values) <= FEW_CELLS and not values.has_nulls():
        return values.to_frame().select_seq(*columns)
    key = values.alias("").to_frame()
    distinct = values.unique()
    known = distinct.to_frame().select(*columns).with_columns(distinct.alias(""))
    return key.join(known, on="", how="left", maintain_order="left").drop("")


def templates_of(messages: pl.Series, *, may_be_commands: bool = False) -> pl.Series:
    """The template of each message's first line. A command's name loses only its ids."""
    alike = messages.to_frame().select_seq(_first_line()).to_series()
    return per_distinct(alike, _template(may_be_commands)).to_series()


@cache
def _first_line() -> pl.Expr:
    # rsyslog writes a line break as #012.
    line = pl.first().str.head(_CHARACTERS_READ).str.replace(r"(?s)(?:\n|#012).*", "")
    # Most messages differ only in numbers, which no template keeps.
    return line.str.replace_all(rf" [0-9]+{_EDGE}", " 0").alias("line")


@cache
def _template(may_be_commands: bool) -> pl.Expr:
    line = pl.col("line").str.strip_chars()
    template = _masked(line)
    if may_be_commands:
        rest = line.str.replace(_COMMAND, " ")
        name = line.str.splitn(" ", 2).struct[0]
        template = pl.when(rest != line).then(without_ids(name)).otherwise(pl.lit("")) + _masked(
            rest
        )
    trimmed = template.str.strip_chars().str.head(LONGEST).str.strip_chars_end()
    return trimmed.replace("", None)


def _masked(line: pl.Expr) -> pl.Expr:
    for variable, mask in _VARIABLES.items():
        line = line.str.replace_all(variable, mask)
    return line
