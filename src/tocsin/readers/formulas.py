"""A derived column's formula as typed, such as `(sent + received) / duration`."""

import re
from collections.abc import Sequence
from difflib import get_close_matches

from tocsin.records.columns import find_column
from tocsin.records.constraints import Formula, Term
from tocsin.records.errors import InputError

_NUMBER = r"\d+\.?\d*(?:e[-+]?\d+)?"
_SUM = r"c(?:[-+]c)*"
_PART = rf"(?:c|n|\({_SUM}\))"
_SHAPE = re.compile(rf"{_SUM}|-?{_PART}(?:[*/]{_PART})*")
_SIGNS = str.maketrans("\N{MULTIPLICATION SIGN}\N{DIVISION SIGN}\N{MINUS SIGN}", "*/-")


def column_named(typed: str, names: Sequence[str]) -> str:
    if found := typed if typed in names else find_column(names, typed):
        return found
    near = get_close_matches(typed, names, 1)
    hint = f"; did you mean {near[0]!r}?" if near else ""
    raise InputError(f"the model reads no column {typed[:60]!r}{hint}")


def read_formula(text: str, names: Sequence[str]) -> Formula:
    """A sum of columns, or a product of such sums, of columns and of numbers."""
    tokens = _tokens(text.translate(_SIGNS).removeprefix("="), names)
    shape = "".join(kind for kind, _ in tokens)
    if not _SHAPE.fullmatch(shape) or "c" not in shape:
        raise InputError(
            f"the formula {text[:60]!r} is not of a form such as a + b, 8 * a / b or (a + b) / c"
        )
    if re.fullmatch(_SUM, shape):
        return Formula((_term(tokens, divides=False),))
    factor, terms = -1.0 if shape[0] == "-" else 1.0, []
    for part in re.finditer(_PART, shape):
        divides = shape[: part.start()].endswith("/")
        if part[0] != "n":
            terms.append(_term(tokens[part.start() : part.end()], divides=divides))
        elif not 0 < (number := float(tokens[part.start()][1])) < float("inf"):
            raise InputError(f"the formula {text[:60]!r} has the factor {number:g}")
        else:
            factor *= 1 / number if divides else number
    return Formula(tuple(terms), factor)


def _tokens(text: str, names: Sequence[str]) -> list[tuple[str, str]]:
    """Each with its kind: c for a column, n for a number, or the sign itself."""
    # A name may hold signs, as "Flow Bytes/s" does, so names are tried first, the longest first.
    exact = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    end = r"(?=\s*(?:[-+*/()]|$))"
    pattern = rf"\s*(?:({exact}){end}|({_NUMBER}){end}|([-+*/()])|([^-+*/()]+))"
    tokens = []
    for name, number, sign, other in re.findall(pattern, text.strip(), re.IGNORECASE):
        if name or other:
            tokens.append(("c", column_named((name or other).strip(), names)))
        else:
            tokens.append(("n", number) if number else (sign, sign))
    return tokens


def _term(tokens: Sequence[tuple[str, str]], *, divides: bool) -> Term:
    signs = ["+", *(kind for kind, _ in tokens)]
    columns = [
        (sign, name) for sign, (kind, name) in zip(signs, tokens, strict=False) if kind == "c"
    ]
    added = tuple(name for sign, name in columns if sign != "-")
    return Term(added, tuple(name for sign, name in columns if sign == "-"), divides)
