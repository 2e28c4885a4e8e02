"""Finds the rules that a table's rows obey: types, ranges, one-hot groups and derived columns."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from tocsin.attacks.validity import Numbers, Validity, agree
from tocsin.records.constraints import Formula, Rule, Sort, Term

# The search for sums and ratios takes time by the cube of the columns.
MOST_COLUMNS_RELATED = 200
_SAMPLE_ROWS, _PROBE_ROWS = 2000, 6
# A relation must hold in this share of rows, and for this many different values.
_HOLDS, _LEAST_VALUES = 0.99, 8
# A column whose largest value is this many times its median is measured in factors.
_LONG_TAIL = 20
_SOUNDS_DERIVED = re.compile(r"rate|ratio|mean|avg|average|per|/s|load|var", re.IGNORECASE)


def infer(numbers: Numbers, names: Sequence[str], *, given: Collection[str] = ()) -> Validity:
    """The rules of [rows, names]. Columns in `given` are never taken for derived ones."""
    rules = [own_rule(name, column) for name, column in zip(names, numbers.T, strict=True)]
    for group, places in _one_hot_groups(numbers, rules):
        for place in places:
            rules[place] = replace(rules[place], group=group)
    chosen = np.random.default_rng(0).permutation(len(numbers))[:_SAMPLE_ROWS]
    sample = numbers[chosen].astype(np.float64)
    sample[~np.isfinite(sample)] = np.nan
    for place, formula in _formulas(sample, rules, given):
        rules[place] = replace(rules[place], formula=formula, change="follows")
    return Validity(rules)


def own_rule(name: str, column: Numbers) -> Rule:
    values = column[np.isfinite(column)]
    if not len(values):
        return Rule(name, "fixed")
    low, high = float(values.min()), float(values.max())
    sort: Sort = "number"
    if (values == values.round()).all():
        sort = "flag" if low >= 0 and high <= 1 else "whole"
    unit, positive = None, values[values > 0][:_SAMPLE_ROWS]
    if low >= 0 and len(positive) and high > _LONG_TAIL * np.median(positive):
        unit = 1.0 if sort == "whole" else float(np.float32(f"{np.quantile(positive, 0.1):.1g}"))
    return Rule(name, "any" if low < high else "fixed", sort, low, high, unit)


def _one_hot_groups(numbers: Numbers, rules: Sequence[Rule]) -> Iterator[tuple[str, list[int]]]:
    """Flags that share the start of their names, and then flags that stand side by side."""
    free = [place for place, rule in enumerate(rules) if rule.sort == "flag"]
    by_prefix: dict[str, list[int]] = {}
    for place in free:
        for separator in re.finditer(r"(?<=.)[_=:. -]", rules[place].name):
            by_prefix.setdefault(rules[place].name[: separator.start()], []).append(place)
    for prefix, places in by_prefix.items():
        if len(places) > 1 and set(places) <= set(free) and (numbers[:, places].sum(1) == 1).all():
            free = [place for place in free if place not in places]
            yield prefix, places
    while free:
        total = np.zeros(len(numbers))
        for length, place in enumerate(free, 1):
            total += numbers[:, place]
            if place != free[0] + length - 1 or not (total < 2).all():
                length = 1
                break
            if total.all():
                if length > 1:
                    yield f"{rules[free[0]].name} to {rules[place].name}", free[:length]
                break
        free = free[length:]


def _formulas(
    sample: Numbers, rules: Sequence[Rule], given: Collection[str]
) -> Iterator[tuple[int, Formula]]:
    """No formula reads a column that was found to be derived before it, so none is circular."""
    varied = [p for p in range(len(rules)) if _variety(sample[:, p]) >= _LEAST_VALUES]
    sources = varied[:MOST_COLUMNS_RELATED]
    places = {rule.name: place for place, rule in enumerate(rules)}

    def likeness(place: int) -> tuple[bool, bool, int]:
        return not rules[place].is_whole, bool(_SOUNDS_DERIVED.search(rules[place].name)), place

    for guesses in (_copies, _sums_and_ratios):
        for target in sorted(sources, key=likeness, reverse=True):
            if rules[target].name in given:
                continue
            others = [place for place in sources if place != target]
            wanted, probes = sample[:, target], _probes(sample, target)
            names = [rules[place].name for place in others]
            with np.errstate(all="ignore"):
                for formula in guesses(wanted[probes], sample[probes][:, others], names):
                    above, below = formula.fraction(lambda name: sample[:, places[name]])
                    if _holds(wanted, above / below, is_whole=rules[target].is_whole):
                        sources.remove(target)
                        yield target, formula
                        break


def _variety(values: Numbers) -> int:
    return len(np.unique(values[np.isfinite(values)]))


def _probes(sample: Numbers, target: int) -> list[int]:
    """A few full rows in which the target has different values, none of them zero."""
    rows = np.flatnonzero(np.abs(sample[:, target]) > 0)
    rows = rows[np.unique(sample[rows, target], return_index=True)[1]]
    fullness = (np.abs(sample[rows]) > 0).sum(axis=1)
    return list(rows[np.argsort(-fullness, kind="stable")[:_PROBE_ROWS]])


def _copies(wanted: Numbers, others: Numbers, names: Sequence[str]) -> Iterator[Formula]:
    factors = wanted[:, None] / others
    for place in np.flatnonzero(agree(factors, factors[:1]).all(axis=0)).tolist():
        yield Formula((Term((names[place],)),), _tidy(factors[:, place]))


def _sums_and_ratios(wanted: Numbers, others: Numbers, names: Sequence[str]) -> Iterator[Formula]:
    first, second, wanted = others[:, :, None], others[:, None, :], wanted[:, None, None]
    for a, b in np.argwhere(np.triu(agree(first + second, wanted).all(axis=0), 1)):
        yield Formula((Term((names[a], names[b])),))
    factors = wanted * second / first
    for a, b in np.argwhere(agree(factors, factors[:1]).all(axis=0)):
        terms = Term((names[a],)), Term((names[b],), divides=True)
        yield Formula(terms, _tidy(factors[:, a, b]))
    factors = wanted / (first * second)
    for a, b in np.argwhere(np.triu(agree(factors, factors[:1]).all(axis=0))):
        yield Formula((Term((names[a],)), Term((names[b],))), _tidy(factors[:, a, b]))


def _tidy(factors: Numbers) -> float:
    return float(f"{np.median(factors):.4g}")


def _holds(wanted: Numbers, value: Numbers, *, is_whole: bool) -> bool:
    is_known = np.isfinite(wanted) & np.isfinite(value)
    wanted, value = wanted[is_known], value[is_known]
    # A count is exact. Were it allowed to be near, it would seem to be a mean times another count.
    is_right = np.isclose(wanted, value, rtol=2e-7, atol=0) if is_whole else agree(wanted, value)
    is_telling = (wanted != 0) | (value != 0)
    return _variety(wanted) >= _LEAST_VALUES and bool(is_right[is_telling].mean() >= _HOLDS)
