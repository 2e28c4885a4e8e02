"""Gives a trained net room for new classes, category values and numbers, leaving its answers."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from tocsin.features import cells
from tocsin.features.tabular import Column, TableEncoder
from tocsin.nets.coding import Coding, CodingShape
from tocsin.nets.tabular import TableNet

State = dict[str, Tensor]

# What one update adds, and where growth ends.
_NEW_PIECES, _MOST_PIECES = 2, 16
_NEW_SLOTS, _MOST_SLOTS = 8, 64
_LEAST_SLOT_SHARE = 0.005
_RAMPS = ("ramp_start", "ramp_slope", "ramp_mean", "ramp_length")


def with_classes(state: State, blank: State, old: int, new: int) -> State:
    """The state in the sizes of the blank one. A new class starts as the mean of the old."""

    def widened(tensor: Tensor) -> Tensor:
        by_class = tensor.reshape(-1, old, *tensor.shape[1:])
        added = by_class.mean(1, keepdim=True).repeat_interleave(new - old, 1)
        return torch.cat([by_class, added], 1).flatten(0, 1)

    return {n: t if t.shape == blank[n].shape else widened(t) for n, t in state.items()}


@torch.no_grad()
def grown(net: TableNet, benign: tuple[bool, ...], news: TableEncoder) -> TableNet:
    """A copy with these classes, and with ramps and slots for the values that `news` counts."""
    before, coding = net.shape.coding, net.coding
    values = [_unslotted(c, coding.slot_of_bucket[n]) for n, c in enumerate(news.categories)]
    pieces = max(min(before.pieces + _NEW_PIECES, _MOST_PIECES), before.pieces)
    after = replace(
        before,
        pieces=before.pieces if before.is_plain else pieces,
        slots=tuple(count + len(new) for count, new in zip(before.slots, values, strict=True)),
    )
    bigger = TableNet(replace(net.shape, coding=after, benign=benign))
    state, blank = net.state_dict(), bigger.state_dict()
    signals, axes = _places(before, after)
    slots = axes[before.numbers :] - before.numbers
    for name, dimension, places in (
        *((f"coding.{name}", 1, torch.arange(before.pieces)) for name in _RAMPS),
        ("coding.slot_mean", 0, slots),
        ("shared.weight", 1, signals),
        ("decoder.weight", 0, axes),
        ("decoder.bias", 0, axes),
        ("prototype_mean", 1, axes),
    ):
        state[name] = torch.zeros_like(blank[name]).index_copy(dimension, places, state[name])
    bigger.load_state_dict(with_classes(state, blank, len(net.shape.benign), len(benign)))
    if not before.is_plain:
        is_used = bigger.coding.ramp_slope.flatten() != 0
        bigger.shared.weight[:, : len(is_used)] *= is_used  # the others' were never trained
        for number, column in enumerate(news.numbers):
            _add_ramps(bigger.coding, number, column)
    first = after.width - after.features - sum(after.slots)
    for category, (count, buckets) in enumerate(zip(before.slots, values, strict=True)):
        slot_of_bucket = bigger.coding.slot_of_bucket[category]
        for slot, bucket in enumerate(buckets, count):
            weights = bigger.shared.weight
            weights[:, first + slot] = weights[:, first + int(slot_of_bucket[bucket]) - 1]
            slot_of_bucket[bucket] = slot + 1
        first += after.slots[category]
    return bigger


def _unslotted(column: Column, slot_of_bucket: Tensor) -> list[int]:
    """The commonest of the buckets that share their slot with others."""
    sharers = slot_of_bucket.long().bincount()[slot_of_bucket.long()].tolist()
    least = _LEAST_SLOT_SHARE * sum(column.counts.values())
    buckets = [b for b, count in column.counts.items() if sharers[b] > 1 and count >= least]
    room = max(min(_NEW_SLOTS, _MOST_SLOTS - int(slot_of_bucket.max())), 0)
    return sorted(buckets, key=lambda bucket: -column.counts[bucket])[:room]


def _places(before: CodingShape, after: CodingShape) -> tuple[Tensor, Tensor]:
    """Where each old signal, and each old axis, lies among the new."""
    numbers = torch.arange(before.numbers)
    starts = np.cumsum([0, *after.slots])
    slots = [start + n for start, count in zip(starts, before.slots) for n in range(count)]  # noqa: B905
    slot_places = torch.tensor(slots, dtype=torch.int64)
    ramps = (numbers[:, None] * after.pieces + torch.arange(before.pieces)).flatten()
    first_known = after.width - after.features
    signals = [
        numbers if before.is_plain else ramps,
        first_known - sum(after.slots) + slot_places,
        first_known + torch.arange(after.features),
    ]
    return torch.cat(signals), torch.cat([numbers, before.numbers + slot_places])


def _add_ramps(coding: Coding, number: int, column: Column) -> None:
    """Spare ramps go beyond the old range, and then where the most new rows lie between knots."""
    if not column.counts:
        return
    start, slope = coding.ramp_start[number, :, 0], coding.ramp_slope[number, :, 0]
    is_used = slope != 0
    ends = torch.cat([start[is_used], start[is_used] + 1 / slope[is_used]])
    knots = (ends if len(ends) else coding.level_mean[number]) * cells.BINS_PER_LEVEL
    known = np.unique(knots.round().numpy())
    bins, counts = np.array(sorted(column.counts.items())).T
    gaps = np.where(np.isin(bins, known), -1, np.searchsorted(known, bins))
    wanted = []
    for gap in np.unique(gaps[gaps >= 0]):
        own, weights = bins[gaps == gap], counts[gaps == gap]
        middle = own[np.searchsorted(weights.cumsum(), weights.sum() / 2)]
        edge, far = (known[0], own[0]) if gap == 0 else (known[gap - 1], own[-1])
        is_beyond = gap in (0, len(known))
        wanted.append((is_beyond, weights.sum(), edge, middle))
        if is_beyond and far != middle:
            wanted.append((False, weights.sum() / 2, middle, far))
    spare = (~is_used).nonzero()[:, 0]
    for piece, (_, _, one, other) in zip(spare, sorted(wanted, reverse=True), strict=False):
        start[piece] = float(min(one, other)) / cells.BINS_PER_LEVEL
        slope[piece] = cells.BINS_PER_LEVEL / float(abs(one - other))
        coding.ramp_mean[number, piece] = float(other < one)
