"""Checks finished flows against the ones they came from, knowing nothing of the moves."""

from collections.abc import Iterator

import torch
from torch import Tensor

from tocsin.attacks.changes import differs, growth_at
from tocsin.attacks.flows import following
from tocsin.attacks.flows.amounts import LARGEST_HEADER, LEAST, SMALLEST_HEADER, Amounts
from tocsin.attacks.flows.moves import FlowMoves
from tocsin.attacks.validity import TOLERANCE

_PRECISION = 1e-6  # of a float32, after a few steps


def flow_faults(flow: FlowMoves, before: Tensor, after: Tensor, budget: float) -> dict[str, Tensor]:
    old, new = flow.meter.read(before), flow.meter.read(after)
    found = (
        *_of_amounts(flow, before, old, new, growth_at(budget)),
        *_of_followers(flow, before, after, old, new, growth_at(budget)),
        *_of_order(flow, before, after),
    )
    faults: dict[str, Tensor] = {}
    for name, cells in found:
        faults[name] = cells.any(1) | faults.get(name, False)
    return faults


def _of_amounts(
    flow: FlowMoves, before: Tensor, old: Amounts, new: Amounts, factor: float
) -> Iterator[tuple[str, Tensor]]:
    slack = _PRECISION * (new.bytes + new.data.abs())
    for name, least in LEAST.items():
        was, now = getattr(old, name), getattr(new, name)
        error = slack if name == "data" else _PRECISION * now
        allowed = was.clamp(min=least) * (factor - 1) * (1 + TOLERANCE)
        yield f"the flow lost {name}", now < was - error
        yield "over budget", now - was > allowed + error
    are_counted, added = flow.meter.knows(before, "packets"), new.packets - old.packets
    room = (new.packets * old.packet_data).maximum(old.data)
    yield "the bytes do not fit the packets", are_counted & (new.data > room + slack)
    headers = (new.bytes - old.bytes) - (new.data - old.data)
    each = (SMALLEST_HEADER, LARGEST_HEADER) if flow.meter.header else (0, 0)
    is_off = (headers < each[0] * added - slack) | (headers > each[1] * added + slack)
    yield "the headers do not fit the packets", is_off & flow.meter.knows(before, "bytes")
    yield "a lone packet took longer", are_counted & (new.packets < 2) & (new.seconds > old.seconds)


def _of_followers(
    flow: FlowMoves, before: Tensor, after: Tensor, old: Amounts, new: Amounts, factor: float
) -> Iterator[tuple[str, Tensor]]:
    drivers = list(flow.drivers.values())
    is_untouched = ~differs(before[:, drivers], after[:, drivers]).any(1, keepdim=True)
    for role, places in flow.followers.items():
        was, now = before[:, places].double(), after[:, places].double()
        name = f"{flow.rules[places[0]].name} does not follow"
        is_whole = torch.tensor([flow.rules[place].is_whole for place in places])
        rounding = 0.5 * is_whole + _PRECISION * (was.abs() + now.abs())
        yield name, (now < 0) & (now != was)
        if role.needs.startswith(("pace", "jitter")) and role.follow is not following.jitter:
            yield "over budget", (was > 0) & (now < was / factor - rounding)
            yield name, is_untouched & (now > was)
        elif role.follow is following.jitter:
            yield "over budget", now - was > 1 - 1 / factor + rounding
        else:
            yield name, is_untouched & differs(was, now)
        if isinstance(role.follow, following.InProportion):
            first, second = (torch.div(*role.follow.fraction(amounts)) for amounts in (old, new))
            expected = was * second / first
            is_off = (now - expected).abs() > TOLERANCE * expected + rounding
            yield name, is_off & (was >= 0) & (first > 0) & first.isfinite() & expected.isfinite()


def _of_order(flow: FlowMoves, before: Tensor, after: Tensor) -> Iterator[tuple[str, Tensor]]:
    """Where a least, a mean and a greatest value were in order, they still are."""
    places = {role.name: own[0] for role, own in flow.followers.items()}
    for family in (name.removesuffix("_mean") for name in places if name.endswith("_mean")):
        chain = [
            places[n] for part in ("min", "mean", "max") if (n := f"{family}_{part}") in places
        ]
        rounding = float(any(flow.rules[place].is_whole for place in chain))
        was, now = before[:, chain], after[:, chain]
        was_sound = (was[:, :-1] <= was[:, 1:]).all(1, keepdim=True) & (was[:, :1] >= 0)
        is_off = now[:, :-1] > now[:, 1:] * (1 + TOLERANCE) + rounding
        yield "a mean is not between its least and greatest values", is_off & was_sound
