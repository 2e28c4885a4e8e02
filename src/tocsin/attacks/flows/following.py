"""How each statistic of a flow follows from what its sender adds.

Added packets come last, and share the added time. Without any, the longest gap grows. Padding is
spread evenly over all the packets sent. Every rule maps old values to new ones, as [rows, columns].
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from tocsin.attacks.changes import through
from tocsin.attacks.flows.amounts import Amounts

# CICFlowMeter calls a flow idle during a longer gap than this.
_IDLE_SECONDS = 5
# About what intervals drawn at random vary by, as host context measures it.
_RANDOM_JITTER = 0.6
_TINY = 1e-24


@dataclass(frozen=True)
class Edit:
    """One change to some flows. Every tensor is [rows, 1].

    Attributes:
        header: The bytes of an added packet, before padding.
        pace: How many times further apart the intruder's flows are.
        jitter: How many times less regular they are.
        column: The old values of a statistic, by the name of its role, if the table has it.
    """

    old: Amounts
    new: Amounts
    header: Tensor
    pace: Tensor
    jitter: Tensor
    column: Callable[[str], Tensor | None]

    @cached_property
    def gain(self) -> Amounts:
        return Amounts(*(new - old for new, old in zip(self.new, self.old, strict=True)))

    @cached_property
    def has_more_packets(self) -> Tensor:
        return self.gain.packets > 0

    @cached_property
    def padding(self) -> Tensor:
        """For each packet."""
        return self.gain.data / self.new.packets.clamp(min=1)

    @cached_property
    def gap(self) -> Tensor:
        """The seconds before each added packet, or else those added to the longest gap."""
        return self.gain.seconds / self.gain.packets.clamp(min=1)

    def column_or(self, role: str, otherwise: Tensor) -> Tensor:
        found = self.column(role)
        return otherwise if found is None else found


Follow = Callable[[Tensor, Edit], Tensor]
Fraction = Callable[[Amounts], tuple[Tensor, Tensor]]


@dataclass(frozen=True)
class InProportion:
    """Scales the old value, which keeps a meter's quirks. `unit` serves where there is none."""

    fraction: Fraction
    unit: float = 1.0

    def __call__(self, old: Tensor, edit: Edit) -> Tensor:
        (was, was_over), (now, now_over) = self.fraction(edit.old), self.fraction(edit.new)
        before, after = _ratio(was, was_over), _ratio(now, now_over)
        anew = (self.unit * after).where((after > 0) & (now_over > 0), old)
        return (old * _ratio(after, before)).where(before > 0, anew)


def plus(amount: str) -> Follow:
    return lambda old, edit: old + getattr(edit.gain, amount)


def plus_in_window(amount: str) -> Follow:
    """A sum over recent flows, this one among them."""

    def follow(old: Tensor, edit: Edit) -> Tensor:
        others = (old - getattr(edit.old, amount)).relu()
        total: Tensor = old + getattr(edit.gain, amount) - others * (1 - 1 / edit.pace)
        return total

    return follow


def paced(old: Tensor, edit: Edit) -> Tensor:
    return (old / edit.pace).clamp(min=old.clamp(max=1))


def peer_flows(old: Tensor, edit: Edit) -> Tensor:
    """Only the intruder's own thin out."""
    own = edit.column_or("channel_flows", 0 * old).minimum(old)
    return old - (own - paced(own, edit))


def beats(old: Tensor, edit: Edit) -> Tensor:
    return old / edit.jitter


def jitter(old: Tensor, edit: Edit) -> Tensor:
    return old + (_RANDOM_JITTER - old).relu() * (1 - 1 / edit.jitter)


def acknowledgements(old: Tensor, edit: Edit) -> Tensor:
    return old + edit.gain.packets * (old > 0)


def openings(old: Tensor, edit: Edit) -> Tensor:
    """A sender that has sent nothing but SYNs sends more of them."""
    is_unopened = edit.column_or("ack_packets", old) <= edit.old.replies
    return old + edit.gain.packets * ((old >= edit.old.packets) & (old > 0) & is_unopened)


def flag_share(old: Tensor, edit: Edit) -> Tensor:
    """Added packets have a flag only if all the others do."""
    kept = (edit.old.packets / edit.new.packets.clamp(min=1)).where(edit.has_more_packets, 1)
    return old.where(old >= 1, old * kept)


def ack_share(old: Tensor, edit: Edit) -> Tensor:
    return old + (1 - old) * (old > 0) * _ratio(edit.gain.packets, edit.new.packets)


def packets_with_data(old: Tensor, edit: Edit) -> Tensor:
    """CICFlowMeter leaves out the first."""
    return old.maximum((edit.new.packets - 1).minimum(edit.gain.data))


def replies_per_packet(old: Tensor, edit: Edit) -> Tensor:
    ratio = _ratio(edit.new.replies, edit.new.packets)
    return through(ratio.floor(), ratio).where(edit.has_more_packets, old)


def first_size(old: Tensor, edit: Edit) -> Tensor:
    """Those of replies are negative."""
    most = old.maximum(edit.old.packet_data + edit.header)
    return (old + through(edit.padding.floor(), edit.padding) * (old > 0)).minimum(most)


@dataclass(frozen=True)
class Sizes:
    """The statistics of the sizes of the packets sent."""

    has_headers: bool

    def least(self, old: Tensor, edit: Edit) -> Tensor:
        empty = edit.header * self.has_headers
        smallest = old.minimum(empty).where(edit.old.packets > 0, empty)
        padding = through(edit.padding.floor(), edit.padding)
        return smallest.where(edit.has_more_packets, old) + padding

    def most(self, old: Tensor, edit: Edit) -> Tensor:
        empty = edit.header * self.has_headers
        largest = old.maximum(empty).where(edit.has_more_packets, old)
        padded = largest + through(edit.padding.ceil(), edit.padding)
        return padded.minimum(largest.maximum(edit.old.packet_data + empty + self.has_headers))

    def spread(self, old: Tensor, edit: Edit) -> Tensor:
        share = _ratio(edit.old.packets, edit.new.packets)
        apart = _ratio(edit.old.data, edit.old.packets)
        variance = share * old**2 + share * (1 - share) * apart**2
        return _root(variance).where(edit.has_more_packets, old)


def least_of_both(old: Tensor, edit: Edit) -> Tensor:
    sent = Sizes(has_headers=False).least(edit.column_or("data_min", old), edit)
    least = sent.minimum(edit.column_or("reply_data_min", old)).where(edit.old.replies > 0, sent)
    return least.where(edit.has_more_packets | (edit.gain.data > 0), old)


def most_of_both(old: Tensor, edit: Edit) -> Tensor:
    sent = edit.column_or("data_max", _ratio(edit.old.data, edit.old.packets).ceil())
    padded = Sizes(has_headers=False).most(sent, edit)
    return old.maximum(padded).where(edit.gain.data > 0, old)


def variance_of_both(old: Tensor, edit: Edit) -> Tensor:
    was, now, padding = edit.old, edit.new, edit.padding
    squares = was.all_packets * old + _ratio(was.all_data**2, was.all_packets)
    squares = squares + 2 * padding * was.data + now.packets * padding**2
    variance = _ratio(squares, now.all_packets) - _ratio(now.all_data, now.all_packets) ** 2
    return variance.relu().where(edit.has_more_packets | (padding > 0), old)


def spread_of_both(old: Tensor, edit: Edit) -> Tensor:
    variance = variance_of_both(old**2, edit)
    return _root(variance).where(variance != old**2, old)


@dataclass(frozen=True)
class Gaps:
    """The statistics of the gaps between packets, whose roles start with `family`."""

    family: str
    per_second: float
    of_both_sides: bool

    def total(self, old: Tensor, edit: Edit) -> Tensor:
        return old + self.per_second * edit.gain.seconds

    def mean(self, old: Tensor, edit: Edit) -> Tensor:
        added = self.per_second * edit.gain.seconds - edit.gain.packets * old
        return old + added / (self._count(edit) + edit.gain.packets).clamp(min=1)

    def least(self, old: Tensor, edit: Edit) -> Tensor:
        gap, gaps = self.per_second * edit.gap, self._count(edit)
        return (
            old.minimum(gap)
            .where(gaps > 0, gap)
            .where(edit.has_more_packets, old + gap * (gaps == 1))
        )

    def most(self, old: Tensor, edit: Edit) -> Tensor:
        gap = self.per_second * edit.gap
        return old.maximum(gap).where(edit.has_more_packets, old + gap)

    def spread(self, old: Tensor, edit: Edit) -> Tensor:
        gap, gaps = self.per_second * edit.gap, self._count(edit)
        mean = edit.column_or(
            f"{self.family}_mean", self.per_second * _ratio(edit.old.seconds, gaps)
        )
        longest = edit.column_or(f"{self.family}_max", mean)
        added = (edit.gain.packets * gap**2).where(edit.has_more_packets, gap * (2 * longest + gap))
        squares = (gaps * (old**2 + mean**2) + added) / (gaps + edit.gain.packets).clamp(min=1)
        spread = _root(squares - self.mean(mean, edit) ** 2)
        return spread.where(edit.has_more_packets | (gap > 0), old)

    def first_idle(self, old: Tensor, edit: Edit) -> Tensor:
        return (self.per_second * edit.gap).where((old == 0) & (edit.gap > _IDLE_SECONDS), old)

    def longest_idle(self, old: Tensor, edit: Edit) -> Tensor:
        return old.maximum(self.per_second * edit.gap * (edit.gap > _IDLE_SECONDS))

    def _count(self, edit: Edit) -> Tensor:
        return ((edit.old.all_packets if self.of_both_sides else edit.old.packets) - 1).relu()


def _ratio(above: Tensor, below: Tensor) -> Tensor:
    """`above` itself where `below` is zero, so that no gradient is NaN."""
    return above / torch.where(below == 0, 1, below)


def _root(square: Tensor) -> Tensor:
    return square.clamp(min=_TINY).sqrt() * (square > _TINY)
