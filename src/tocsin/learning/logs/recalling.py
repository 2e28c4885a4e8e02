"""Stands in for the log that a stored net learned from, with events that the net makes up."""

import torch
from torch import Tensor

from tocsin.nets.habits import HabitNet

_STREAMS, _EVENTS_EACH = 512, 48


@torch.no_grad()
def recalled(net: HabitNet) -> Tensor:
    """[events, 1 + earlier], the classes of made-up events, each with those before it."""
    earlier = torch.zeros(_STREAMS, net.shape.earlier, dtype=torch.int64)
    events = []
    for _ in range(_EVENTS_EACH):
        events.append(torch.cat([net.predict(earlier).softmax(1).multinomial(1), earlier], 1))
        earlier = events[-1][:, :-1]
    return torch.cat(events)
