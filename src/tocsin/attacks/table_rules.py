"""The rules that a table gets unless its owner says otherwise: from its rows and its names."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

from tocsin.attacks.flows.amounts import SENT, amount_places
from tocsin.attacks.flows.roles import roles_of
from tocsin.attacks.inference import infer, own_rule
from tocsin.attacks.validity import Numbers
from tocsin.features.context import CONTEXT_FEATURES
from tocsin.readers.layouts import cicflowmeter, icsflow, luflow, nsl_kdd
from tocsin.records import flows
from tocsin.records.columns import column_key
from tocsin.records.constraints import Change, Rule

# With this many of a layout's measurements, a plain table is taken to be a copy of one.
_ENOUGH_TO_RECOGNISE = 3
_MEASUREMENTS = [layout.MEASUREMENTS for layout in (cicflowmeter, icsflow, luflow, nsl_kdd)]
_OURS = {*flows.SCHEMA, *(feature.name for feature in CONTEXT_FEATURES)}
# A sender writes these into its own packets' headers.
_SENDERS_CHOICE = re.compile("sttl|swin(tcp)?|initwinbytesforward|initfwdwinbyte?s|fwdinitwinbytes")

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_NOT_THEIRS = re.compile(
    "dst|dest|destination|bwd|backward|resp|response|reply|received|recv|rx|server|missed"
    "|proto|protocol|service|port|dport|state|status|outcome"
)
_AMOUNT = re.compile("bytes?|packets?|pkts?|duration|size|length|len|delay|count|num|total")
_STATISTIC = re.compile("rate|ratio|share|mean|avg|average|median|min|std|var|variance|per|s|pct")


def default_rules(
    numbers: Numbers, names: Sequence[str], categories: Sequence[str], *, is_plain: bool
) -> tuple[Rule, ...]:
    """For the numbers and then the categories. In a known layout, all else than a flow's is fixed.

    Args:
        numbers: [rows, names]. Benign rows belong in it too, since they widen the ranges.
    """
    seen = [own_rule(name, column) for name, column in zip(names, numbers.T, strict=True)]
    known, measured = _flow_rules(seen), _measured(names) if is_plain else set(names)
    if is_plain and _is_scaled(seen):
        known, measured = {}, set()
    known |= {
        rule.name: replace(rule, change="fixed")
        for rule in seen
        if rule.name in measured and rule.name not in known
    }
    inferred = infer(numbers, names, given=known).rules
    return (
        *(known.get(rule.name) or _directed(rule) for rule in inferred),
        *(Rule(name, direction(name) if is_plain else "fixed", "category") for name in categories),
    )


def direction(name: str, *, is_amount: bool = False) -> Change:
    """What a name makes plain. An intruder is otherwise given the benefit of the doubt."""
    words = [word.lower() for word in _WORD.findall(name)]
    if words == ["flag"] or any(map(_NOT_THEIRS.fullmatch, words)):
        return "fixed"
    is_amount &= any(map(_AMOUNT.fullmatch, words)) and not any(map(_STATISTIC.fullmatch, words))
    return "up" if is_amount else "any"


def _directed(rule: Rule) -> Rule:
    if rule.formula:
        return replace(rule, low=-math.inf, high=math.inf, unit=None)
    if rule.group:
        return replace(rule, change=direction(rule.group))
    if rule.change == "fixed":
        return rule
    return replace(rule, change=direction(rule.name, is_amount=rule.low >= 0))


def _is_scaled(seen: Sequence[Rule]) -> bool:
    """Its packets or bytes are not whole, so no column can be taken to be in a flow's units."""
    return amount_places(seen) != amount_places([replace(rule, sort="whole") for rule in seen])


def _flow_rules(seen: Sequence[Rule]) -> dict[str, Rule]:
    amounts = amount_places(seen)
    if amounts.keys() <= {"seconds"} and not any(
        rule.name in _OURS - {"duration"} for rule in seen
    ):
        amounts = {}  # many things other than flows have a duration
    rules = {}
    for place, (role, is_served) in roles_of([rule.name for rule in seen], amounts).items():
        rule = seen[place]
        if is_served:
            is_whole = rule.is_whole and role.may_be_whole and rule.high > 0
            rules[rule.name] = Rule(rule.name, "follows", "whole" if is_whole else "number")
        elif amounts:
            rules[rule.name] = _directed(rule)
    for amount, place in amounts.items():
        name = seen[place].name
        # A duration that is always zero shows nothing of how finely it is measured.
        is_whole = seen[place].is_whole and (amount != "seconds" or seen[place].high > 0)
        change: Change = "up" if amount in SENT else "fixed"
        rules[name] = Rule(name, change, "whole" if is_whole else "number", drives=amount in SENT)
    for rule in seen:
        if _SENDERS_CHOICE.fullmatch(column_key(rule.name)) and rule.high > max(rule.low, 0):
            # A negative value means that there is no such header.
            rules[rule.name] = replace(rule, change="any", low=max(rule.low, 0), unit=None)
    return rules


def _measured(names: Sequence[str]) -> set[str]:
    measured = _OURS.intersection(names) - {"duration"}
    for pattern in _MEASUREMENTS:
        own = {name for name in names if re.fullmatch(pattern, column_key(name))}
        measured |= own if len(own) >= _ENOUGH_TO_RECOGNISE else set()
    return measured
