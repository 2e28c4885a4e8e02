"""The moves on a flow, and the numbers that they lead to."""

import re
from collections.abc import Sequence

import torch
from torch import Tensor

from tocsin.attacks.changes import growth, through, whole
from tocsin.attacks.flows.amounts import (
    LARGEST_HEADER,
    LEAST,
    SENT,
    SMALLEST_HEADER,
    Amounts,
    Meter,
)
from tocsin.attacks.flows.following import Edit
from tocsin.attacks.flows.roles import READ_ONLY, Role, roles_of
from tocsin.records.columns import column_key
from tocsin.records.constraints import Rule

LEVERS = {
    "packets": "add packets",
    "data": "pad with bytes",
    "seconds": "add delay",
    "pace": "space flows out",
    "jitter": "vary the intervals",
}


class FlowMoves:
    """Moves the columns that drive a flow or follow it. A table without any has no levers.

    Attributes:
        levers: Keys of `LEVERS`.
        drivers: The places of the amounts that may rise.
        followers: The places of each role's columns.
    """

    def __init__(self, rules: Sequence[Rule], numbers: Tensor) -> None:
        self.rules = rules
        self.meter = Meter.of(rules, numbers)
        places = self.meter.places
        self.drivers = {
            name: place
            for name, place in places.items()
            if name in SENT and rules[place].drives and rules[place].change == "up"
        }
        self.followers: dict[Role, list[int]] = {}
        self.place_of_role: dict[str, int] = {}
        for place, (role, is_served) in roles_of([rule.name for rule in rules], places).items():
            self.place_of_role.setdefault(role.name, place)
            if is_served and rules[place].change == "follows" and not rules[place].formula:
                self.followers.setdefault(role, []).append(place)
        for place, rule in enumerate(rules):
            for name, spellings in READ_ONLY.items():
                if re.fullmatch(spellings, column_key(rule.name)):
                    self.place_of_role[name] = place
        open_ = {need for role in self.followers for need in role.needs.split()} - set(SENT)
        open_ |= {"packets", "seconds"} & self.drivers.keys()
        if (sizes := {"data", "bytes"} & places.keys()) and sizes <= self.drivers.keys():
            open_.add("data")
        self.levers = tuple(lever for lever in LEVERS if lever in open_)
        self._followed = [place for places in self.followers.values() for place in places]
        self._by_packet = [
            place
            for role, own in self.followers.items()
            if "packets" in role.needs
            for place in own
        ]
        self.places = [*self.drivers.values(), *self._followed]

    def highest(self, numbers: Tensor) -> Tensor:
        """[rows, levers]: 1, or 0 where the amount is missing."""
        highest = numbers.new_ones(len(numbers), len(self.levers))
        for place, lever in enumerate(self.levers):
            if lever in SENT:
                highest[:, place] = self._is_known(numbers, lever)[:, 0]
        return highest

    def apply(self, numbers: Tensor, moves: Tensor) -> Tensor:
        """[rows, places], the new values."""
        factors = dict(zip(self.levers, torch.split(growth(moves.double()), 1, 1), strict=False))
        still = numbers.new_ones(len(numbers), 1, dtype=torch.float64)
        factors = {lever: factors.get(lever, still) for lever in LEVERS}
        old = self.meter.read(numbers)
        header = self._header(old)
        gains = self._gains(numbers, old, header, factors)
        columns = []
        for name, place in self.drivers.items():
            scale = self.meter.per_second if name == "seconds" else 1
            was, gain = numbers[:, place, None], gains[name] * scale
            gain = whole(gain) if self.rules[place].is_whole else gain
            is_known = self.meter.knows(numbers, name)
            columns.append((was + gain).float().where(is_known, was))
            # The others must follow what was stored, which single precision may have rounded.
            stored = (columns[-1].double() - was).where(is_known, gain)
            gains[name] = through(stored, gain) / scale
        if not self.followers:
            return torch.cat(columns, 1)
        new = old._replace(**{name: getattr(old, name) + gain for name, gain in gains.items()})
        clean = numbers.double().nan_to_num(0, 0, 0)

        def column(role: str) -> Tensor | None:
            place = self.place_of_role.get(role)
            return None if place is None else clean[:, place, None]

        edit = Edit(old, new, header, factors["pace"], factors["jitter"], column)
        return torch.cat([*columns, self._follow(numbers, clean, edit)], 1)

    def _follow(self, numbers: Tensor, clean: Tensor, edit: Edit) -> Tensor:
        given, old = numbers[:, self._followed], clean[:, self._followed]
        parts = torch.split(old, [len(places) for places in self.followers.values()], 1)
        new = torch.cat(
            [role.follow(part, edit) for role, part in zip(self.followers, parts, strict=True)], 1
        )
        is_whole = torch.tensor([self.rules[place].is_whole for place in self._followed])
        new = through(new.round(), new).where(is_whole.to(new.device), new).float()
        # An infinite rate becomes finite once the flow has a duration.
        stays = given.isnan() | (given.isinf() & (new == old)) | (given < 0)
        return given.where(stays, new)

    def _gains(
        self, numbers: Tensor, old: Amounts, header: Tensor, factors: dict[str, Tensor]
    ) -> dict[str, Tensor]:
        def wanted(name: str) -> Tensor:
            amount: Tensor = getattr(old, name).clamp(min=LEAST[name]) * (factors[name] - 1)
            return amount.minimum(self._headroom(old, name)) * self._is_known(numbers, name)

        spare = self._headroom(old, "bytes")
        packets = whole(
            wanted("packets").minimum((spare / header).nan_to_num(torch.inf, torch.inf))
        )
        data = wanted("data").minimum(spare - packets * header)
        are_counted, total = self.meter.knows(numbers, "packets"), old.packets + packets
        data = whole(
            data.minimum((total * old.packet_data - old.data).relu()).where(are_counted, data)
        )
        # A lone packet has nothing to wait for, and replies come when they come.
        seconds = wanted("seconds") * (~are_counted | (total > 1))
        sent = data + packets * header * self.meter.knows(numbers, "bytes")
        return {"packets": packets, "data": data, "bytes": sent, "seconds": seconds}

    def _headroom(self, old: Amounts, name: str) -> Tensor:
        amount: Tensor = getattr(old, name)
        if name not in self.meter.places:
            return torch.full_like(amount, torch.inf)
        high = self.rules[self.meter.places[name]].high if name in self.drivers else 0
        return (high / (self.meter.per_second if name == "seconds" else 1) - amount).relu()

    def _header(self, old: Amounts) -> Tensor:
        if not self.meter.header:
            return torch.zeros_like(old.bytes)
        own = ((old.bytes - old.data) / old.packets).round()
        return own.where((own >= SMALLEST_HEADER) & (own <= LARGEST_HEADER), self.meter.header)

    def _is_known(self, numbers: Tensor, amount: str) -> Tensor:
        is_known = self.meter.knows(numbers, amount)
        if amount == "data":
            is_known = is_known | self.meter.knows(numbers, "bytes")
        # Statistics of packets cannot follow where the count of those is lost.
        lacks_statistics = numbers[:, self._by_packet].isnan().all(1, keepdim=True)
        return is_known & (lacks_statistics | self.meter.knows(numbers, "packets"))
