"""A rule's `detection`, parsed by pySigma, as conditions."""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl
from sigma import conditions as parsed
from sigma import types
from sigma.exceptions import SigmaModifiedError
from sigma.policy.profiles import TrustedPolicy
from sigma.rule import SigmaDetections

from tocsin.records import limits
from tocsin.rules.logs.sigma.conditions import (
    KEYWORDS,
    All,
    Compares,
    Condition,
    Either,
    Exists,
    InNetwork,
    Matches,
    Mirrors,
    Not,
    OneOf,
    one_of,
    tests,
)
from tocsin.rules.logs.sigma.rule import UnsupportedError

_MANY, _ONE = types.SpecialChars.WILDCARD_MULTI, types.SpecialChars.WILDCARD_SINGLE
_OPERATORS = {"LT": "lt", "LTE": "le", "GT": "gt", "GTE": "ge", "NEQ": "ne"}
_SPECIAL = re.compile(r"[\\.+*?()|\[\]{}^$]")
# Shorter text is in too many values to be worth looking up.
_LEAST_NEEDLE = 3
# A value with up to so many variants, as from windash, is joined to others.
_VARIANTS, _PATTERNS_JOINED = 25, 100
_MOST_MODIFIERS = 5
_SURELY_SMALL = 1000


def read_detection(detection: Mapping[str, Any]) -> Condition:
    """Raises ValueError if it is not Sigma, and UnsupportedError if it cannot be run."""
    written = detection.get("condition")
    if not written:
        raise ValueError("it has no condition")
    texts = [str(text) for text in (written if isinstance(written, list) else [written])]
    if "timeframe" in detection or any("|" in text for text in texts):
        raise UnsupportedError("aggregations in the old syntax, which correlations replace")
    searches = {str(name): search for name, search in detection.items() if name != "condition"}
    # pySigma copies a search for each mention, and some modifiers multiply values.
    if sum(len(text.split()) for text in texts) * _size(searches) > limits.RULE_TESTS:
        raise UnsupportedError("too many values")
    try:
        # This policy only checks a pattern's syntax. Polars runs it, and never backtracks.
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            sound = {**searches, "condition": texts}
            whole = SigmaDetections.from_dict(sound, policy=TrustedPolicy)
    except SigmaModifiedError as error:
        raise UnsupportedError("more dashes than windash can vary") from error
    condition = _either([_condition(one.parsed) for one in whole.parsed_condition])
    _check_patterns(condition)
    return condition


def _check_patterns(condition: Condition) -> None:
    """So that none fails in the middle of a scan. Short wildcards cannot."""
    for test in tests(condition):
        if isinstance(test, Matches) and (test.is_cased or len(test.pattern) > _SURELY_SMALL):
            try:
                pl.Series([""]).str.contains(test.pattern)
            except pl.exceptions.ComputeError as error:
                why = "regular expressions that look around, refer back or are too large"
                raise UnsupportedError(why) from error


def _size(search: Any) -> int:
    if isinstance(search, list):
        return sum(map(_size, search))
    if not isinstance(search, dict):
        return 1
    if any(str(key).count("|") > _MOST_MODIFIERS for key in search):
        raise UnsupportedError(f"more than {_MOST_MODIFIERS} modifiers on a field")
    return sum(
        _size(values) * 3 ** str(key).count("base64offset") * 5 ** str(key).count("windash")
        for key, values in search.items()
    )


def _condition(node: object) -> Condition:
    match node:
        case parsed.ConditionAND():
            return _all([_condition(part) for part in node.args])
        case parsed.ConditionOR():
            return _either([_condition(part) for part in node.args])
        case parsed.ConditionNOT():
            return Not(_condition(node.args[0]))
        case parsed.ConditionFieldEqualsValueExpression():
            return _test(node.field, node.value)
        case parsed.ConditionValueExpression():
            return _test(KEYWORDS, node.value)
    raise ValueError("its condition is empty")


def _test(field: str, value: types.SigmaType) -> Condition:
    match value:
        case types.SigmaExpansion():
            return _either([_test(field, variant) for variant in value.values])
        case types.SigmaString():
            return _wildcards(field, value.s, isinstance(value, types.SigmaCasedString))
        case types.SigmaTimestampPart():
            raise UnsupportedError("modifiers for parts of a time")
        case types.SigmaNumber() | types.SigmaBool() if field == KEYWORDS:
            return _wildcards(field, [str(value)], is_cased=False)
        case types.SigmaNumber():
            return one_of(field, [value.number, float(value.number)])
        case types.SigmaBool():
            return one_of(field, [value.boolean])
        case types.SigmaNull():
            return Not(Exists(field))
        case types.SigmaExists():
            return Exists(field) if value.exists else Not(Exists(field))
        case types.SigmaRegularExpression():
            return _regular(field, value)
        case types.SigmaCIDRExpression():
            return InNetwork(field, str(value.network))
        case types.SigmaCompareExpression():
            return Compares(field, _OPERATORS[value.op.name], value.number.number)
        case types.SigmaFieldReference():
            return Mirrors(field, value.field, value.ends_with, value.starts_with)
    raise UnsupportedError(f"values of the type {type(value).__name__}")


def _wildcards(field: str, parts: Sequence[object], is_cased: bool) -> Condition:
    if any(isinstance(part, types.Placeholder) for part in parts):
        raise UnsupportedError("placeholders")
    if field == KEYWORDS:
        parts = [_MANY, *parts, _MANY]
    texts = [part for part in parts if isinstance(part, str)]
    if len(texts) == len(parts) and not is_cased:
        return one_of(field, ["".join(texts)])
    pieces = [
        _SPECIAL.sub(r"\\\g<0>", part if is_cased else part.lower())
        if isinstance(part, str)
        else ("." if part == _ONE else ".*")
        for part in parts
    ]
    pieces = ["^", *pieces, "$"]
    while pieces[1:2] == [".*"]:
        pieces[:2] = [""]
    while pieces[-2:-1] == [".*"]:
        pieces[-2:] = [""]
    needle = max(texts, key=len, default="").lower()
    needles = frozenset([needle] if len(needle) >= _LEAST_NEEDLE else [])
    return Matches(field, f"(?s:{''.join(pieces)})", is_cased, needles)


def _regular(field: str, value: types.SigmaRegularExpression) -> Matches:
    if value.contains_placeholder():
        raise UnsupportedError("placeholders")
    flags = "".join(sorted(value.sigma_to_re_flag[flag] for flag in value.flags))
    pattern = f"(?{flags}:{_for_polars(value.regexp.to_plain_regex())})"
    return Matches(field, pattern, is_cased=True)


# An escape, a class, a count, or a brace that is none of those.
_TOKEN = re.compile(
    r"\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]\\])*\]|\{[0-9]+(?:,[0-9]*)?\}|\{", re.DOTALL
)
_IN_CLASS = re.compile(r"\[:\w+:\]|\\.|[\[&~]", re.DOTALL)


def _for_polars(pattern: str) -> str:
    """Rust gives a meaning to some text that is literal in PCRE, in which rules are written."""

    def literal(found: re.Match[str]) -> str:
        text = found[0]
        if text in (r"\<", r"\>"):
            return text[1]
        if len(text) == 1:
            return "\\" + text
        is_class = found.re is _TOKEN and text.startswith("[")
        return "[" + _IN_CLASS.sub(literal, text[1:]) if is_class else text

    return _TOKEN.sub(literal, pattern)


def _all(parts: list[Condition]) -> Condition:
    flat = [one for part in parts for one in (part.parts if isinstance(part, All) else [part])]
    return flat[0] if len(flat) == 1 else All(tuple(sorted(flat, key=_cost)))


def _cost(condition: Condition) -> int:
    """What is looked up goes first, and leaves few events for what has to be searched."""
    match condition:
        case OneOf():
            return 0
        case Matches(needles=needles) if needles:
            return 1
        case All(parts) | Either(parts):
            return max(map(_cost, parts))
        case Not():
            return 3
    return 2


def _either(parts: list[Condition]) -> Condition:
    flat = [one for part in parts for one in (part.parts if isinstance(part, Either) else [part])]
    joined = tuple(_joined(flat))
    return joined[0] if len(joined) == 1 else Either(joined)


def _joined(alternatives: list[Condition]) -> Iterator[Condition]:
    """Alternatives for one field, as few tests."""
    values: dict[str, set[str]] = defaultdict(set)
    patterns: dict[tuple[str, bool], list[Matches]] = defaultdict(list)
    for one in alternatives:
        if isinstance(one, OneOf):
            values[one.field] |= one.values
        elif isinstance(one, Matches) and 0 < len(one.needles) <= _VARIANTS:
            patterns[one.field, one.is_cased].append(one)
        else:
            yield one
    yield from (OneOf(field, frozenset(some)) for field, some in values.items())
    for (field, is_cased), every in patterns.items():
        for start in range(0, len(every), _PATTERNS_JOINED):
            some = every[start : start + _PATTERNS_JOINED]
            needles = frozenset().union(*(one.needles for one in some))
            yield Matches(field, "|".join(one.pattern for one in some), is_cased, needles)
