"""The changes that an intruder could make to a flow, or to a row of a plain table."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from tocsin.attacks.changes import BUDGETS, Rows, differs, growth_at, through
from tocsin.attacks.columns import STEP_BUDGET, FreeColumns, Switches
from tocsin.attacks.flows.amounts import LEAST
from tocsin.attacks.flows.faults import flow_faults
from tocsin.attacks.flows.moves import LEVERS, FlowMoves
from tocsin.attacks.validity import Validity
from tocsin.records import wording
from tocsin.records.constraints import Formula, Rule

_GROWING = {
    "packets": ("packets", wording.count(LEAST["packets"], "packet")),
    "data": ("data", wording.size(LEAST["data"])),
    "seconds": ("duration", wording.span(LEAST["seconds"])),
}


class TableChanges:
    """`Changes` over a `TableEncoder`'s rows: `numbers`, and `categories` as hash buckets."""

    budgets = BUDGETS

    def __init__(self, rules: Sequence[Rule], sample: Rows) -> None:
        """`rules` are of the numbers and then the categories. `sample` shows what is common."""
        self.rules = tuple(rules)
        self.features = tuple(rule.name for rule in rules)
        numeric = [rule for rule in rules if rule.sort != "category"]
        self.validity = Validity(numeric)
        self._flow = FlowMoves(numeric, sample["numbers"])
        self._free = FreeColumns(numeric)
        self._switches = Switches(self.rules, self.validity.groups, sample)
        self._sizes = [len(part.levers) for part in (self._flow, self._free, self._switches)]
        self.levers = (
            *(LEVERS[lever] for lever in self._flow.levers),
            *self._free.levers,
            *self._switches.levers,
        )
        self._limited = [
            place
            for place, rule in enumerate(numeric)
            if rule.change == "follows" and (rule.low, rule.high) != (-torch.inf, torch.inf)
        ]

    def bounds(self, rows: Rows) -> tuple[Tensor, Tensor]:
        flow, switches = self._flow.highest(rows["numbers"]), self._switches.highest(rows)
        low, high = self._free.bounds(rows["numbers"])
        return torch.cat([0 * flow, low, 0 * switches], 1), torch.cat([flow, high, switches], 1)

    def apply(self, rows: Rows, moves: Tensor) -> Rows:
        before = numbers = rows["numbers"]
        flow, free, switches = torch.split(moves, self._sizes, 1)
        if self._flow.levers:
            numbers = _with(numbers, self._flow.places, self._flow.apply(before, flow))
        if self._free.levers:
            numbers = _with(numbers, self._free.places, self._free.apply(before, free))
        numbers, categories = self._switches.apply(numbers, rows["categories"], switches.detach())
        for place, formula in self.validity.formulas:
            numbers = _with(numbers, [place], self._derived(place, formula, before, numbers))
        if self._limited:  # no bound on the moves can keep these in range
            is_off = self._leaves_range(before, numbers)[:, self._limited].any(1, keepdim=True)
            numbers = before.where(is_off, numbers)
        if not self._flow.levers and not self._free.levers:  # the slope is zero, but there is one
            numbers = numbers + 0 * moves.sum(1, keepdim=True)
        return {**rows, "numbers": numbers, "categories": categories}

    def faults(self, before: Rows, after: Rows, budget: float) -> dict[str, Tensor]:
        old, new = before["numbers"], after["numbers"].detach()
        is_fixed = torch.tensor([rule.change == "fixed" for rule in self.rules])
        was_missing, is_missing = (
            torch.cat([rows["numbers"].isnan(), rows["categories"] == 0], 1)
            for rows in (before, after)
        )
        faults = {
            "a fixed column changed": self.moved(before, after)[:, is_fixed].any(1),
            "a value went missing, or appeared": (was_missing != is_missing).any(1),
            "a value became infinite": (new.isinf() & ~old.isinf()).any(1),
        }
        had, has = self.validity.faults(old.numpy()), self.validity.faults(new.numpy())
        faults |= {name: torch.from_numpy(has[name] & ~had[name]) for name in has}
        faults["out of range"] = self._leaves_range(old, new).any(1)
        for place, formula in self.validity.formulas:
            sources = [self.validity.places[name] for name in formula.sources]
            is_alone = ~differs(old[:, sources], new[:, sources]).any(1)
            name = f"{self.features[place]} is not {formula}"
            faults[name] |= is_alone & differs(old[:, place], new[:, place])
        for part in (
            flow_faults(self._flow, old, new, budget) if self._flow.places else {},
            self._free.faults(old, new, budget),
            self._switches.faults(before, after, budget),
        ):
            faults |= {name: rows | faults.get(name, False) for name, rows in part.items()}
        return faults

    def moved(self, before: Rows, after: Rows) -> Tensor:
        return torch.cat([differs(before[n], after[n]) for n in ("numbers", "categories")], 1)

    def describe(self, budget: float) -> str:
        return "; ".join(self._allowances(budget)) or "no change"

    def _allowances(self, budget: float) -> Iterator[str]:
        factor = wording.number(growth_at(budget))
        times = f"{factor} times"
        if growing := [_GROWING[lever] for lever in self._flow.levers if lever in _GROWING]:
            amounts, least = map(_with_and, zip(*growing, strict=True))
            yield f"up to {times} the {amounts} (counted from at least {least})"
        if "pace" in self._flow.levers:
            yield f"flows up to {times} as far apart"
        if "jitter" in self._flow.levers:
            yield f"up to {times} less regular"
        free = [self.rules[place] for place in self._free.places]
        if names := [rule.name for rule in free if rule.unit]:
            yield f"{wording.listing(names, 3)} changed by a factor of up to {factor}"
        if names := [rule.name for rule in free if not rule.unit and rule.sort != "flag"]:
            share = wording.share(min(budget, 1))
            yield f"{wording.listing(names, 3)} moved by up to {share} of the range"
        names = [rule.name for rule in free if rule.sort == "flag" and budget >= STEP_BUDGET]
        if names := [*names, *(self._switches.names if budget > STEP_BUDGET / 2 else ())]:
            yield f"{wording.listing(names, 3)} switched"

    def _derived(self, place: int, formula: Formula, before: Tensor, numbers: Tensor) -> Tensor:
        places = self.validity.places
        sources = [places[name] for name in formula.sources]
        given = before[:, place]
        above, below = formula.fraction(
            lambda n: numbers[:, places[n]].double().nan_to_num(0, 0, 0)
        )
        value: Tensor = (above / below.where(below != 0, 1)).float()
        is_new = differs(before[:, sources], numbers[:, sources]).any(1)
        exact = (value.round() if self.rules[place].is_whole else value).where(is_new, given)
        is_defined = numbers[:, sources].isfinite().all(1) & (below != 0) & value.isfinite()
        sloped = through(exact, value)
        return sloped.where(is_defined & ~given.isnan(), given)[:, None]

    def _leaves_range(self, old: Tensor, new: Tensor) -> Tensor:
        low, high = (new.new_tensor(edge) for edge in (self.validity.low, self.validity.high))
        return differs(old, new) & ((new < low) | (new > high))


def _with_and(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _with(numbers: Tensor, places: Sequence[int], values: Tensor) -> Tensor:
    return numbers.index_copy(1, torch.tensor(places, device=numbers.device), values)
