"""Puts a habit net's channels on one scale, from events that neither it nor the counts have seen.

On that scale, a score of s is passed by about one event in e to the s.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tocsin.features.logs.evidence import NEW_ORIGIN, WEIGHT
from tocsin.features.logs.traces import Floats
from tocsin.learning.loop import Inputs, in_parts
from tocsin.nets.habits import DISORDER, DRIFT, RARITY, HabitNet

# Two shares of events fix a channel's line. Both are too large for a few attacks to move.
_MIDDLE, _TAIL = 0.5, 0.01
# In a log that hardly varies, a nat is still worth no more than this.
_STEEPEST = 2.0
# Drift is a log-likelihood ratio already, and needs no fitting.
_DRIFT_SLOPE, _DRIFT_SHIFT = 1.25, -1.5
# Drift counts in full where knowing the entity explains so many nats of each token, and disorder
# where knowing the order explains so many more.
_FULL_GAINS, _LEAST_GAIN = (0.5, 1.0), 0.1
_LEAST_ENTITIES, _STRANGERS_FORGIVEN = 5, 0.9
# Where this share of the events are arrivals from somewhere new, each counts a quarter.
_COMMON_ARRIVALS = 0.001


class Held(NamedTuple):
    """Held-out events.

    Attributes:
        as_strangers: The input `fields`, had their entities been unknown.
        is_unseen: [events, fields], where the counts do not have the value at all.
        common_surprise: [events], of the token among everybody's, whatever their order.
        own_surprise: The same among its entity's.
    """

    inputs: Inputs
    weights: Floats
    entities: NDArray[np.uint64]
    as_strangers: Tensor
    is_unseen: NDArray[np.bool_]
    common_surprise: Floats
    own_surprise: Floats


@torch.no_grad()
def set_scales(net: HabitNet, held: Held) -> None:
    fields, context = (held.inputs[name].numpy() for name in ("fields", "context"))
    held = held._replace(weights=held.weights * context[:, WEIGHT])
    for place, arrivals in enumerate(context.T[NEW_ORIGIN:]):
        net.arrival_trust[place] = _arrival_trust(held, arrivals > 0)
    weights = held.weights[:, None] * ~np.isnan(fields)
    totals = weights.sum(0)
    mean = (np.nan_to_num(fields) * weights).sum(0) / np.maximum(totals, 1e-9)
    # The more often a field is new, the less it says that it is.
    trust = 1 - (held.is_unseen * weights).sum(0) / (totals + 1)
    net.field_mean.copy_(torch.from_numpy(mean)[:, None])
    net.field_weight.copy_(torch.from_numpy(trust)[:, None])

    channels = in_parts(held.inputs, lambda part: net.channels(**part).T).numpy().T
    net.allowance.fill_(_allowance(net, held, _passed_by(channels[RARITY], held.weights, _TAIL)))
    for channel in (RARITY, DISORDER):
        middle, tail = (_passed_by(channels[channel], held.weights, s) for s in (_MIDDLE, _TAIL))
        rise = math.log(_MIDDLE / _TAIL)
        slope = rise / max(tail - middle, rise / _STEEPEST)
        net.slope[channel], net.shift[channel] = slope, -math.log(_MIDDLE) - slope * middle
    in_order = in_parts(held.inputs, lambda part: net.surprise(part["tokens"])).numpy()
    surprises = [
        held.common_surprise,
        held.own_surprise,
        in_order.clip(max=net.shape.most_surprise),
    ]
    gains = -np.diff(np.average(surprises, 1, held.weights))
    entity_gain, order_gain = (gains / _FULL_GAINS).clip(_LEAST_GAIN, 1).tolist()
    net.slope[DRIFT], net.shift[DRIFT] = _DRIFT_SLOPE * entity_gain, _DRIFT_SHIFT
    net.shift[DISORDER] += 2 * math.log(order_gain)


def _arrival_trust(held: Held, is_arrival: NDArray[np.bool_]) -> float:
    """The entity with most arrivals is left out, since it may be an intruder."""
    _, entity = np.unique(held.entities[is_arrival], return_inverse=True)
    others = np.sort(np.bincount(entity, held.weights[is_arrival]))[:-1].sum()
    return float((1 + others / (_COMMON_ARRIVALS * held.weights.sum())) ** -2)


def _allowance(net: HabitNet, held: Held, tail: float) -> float:
    """What keeps most events of a typical newcomer short of the tail of everybody's."""
    _, entity = np.unique(held.entities, return_inverse=True)
    totals = np.bincount(entity, held.weights)
    if len(totals) < _LEAST_ENTITIES:
        return 0
    rarity = net.excess(held.as_strangers).sum(0).numpy()
    usual = _passed_by(rarity, held.weights / totals[entity], 1 - _STRANGERS_FORGIVEN)
    return max(0, usual - tail)


def _passed_by(values: NDArray[np.floating], weights: Floats, share: float) -> float:
    return float(np.quantile(values, 1 - share, weights=weights, method="inverted_cdf"))
