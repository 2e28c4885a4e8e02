"""Two general defences that may be added to any objective."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Generic

import torch
from torch import Tensor, nn

from tocsin.attacks.changes import Changes
from tocsin.learning.architecture import Architecture
from tocsin.learning.hardening.adversary import moved_at_random
from tocsin.learning.loop import Draw, Net, on_device

_STABLE_ROWS = 64
# Of the budget. Further out, benign rows and threats would be asked to be alike.
_NEAR = 0.25


@contextmanager
def dropping(net: nn.Module, share: float) -> Iterator[None]:
    """Dropout (Srivastava and others, 2014) before each linear layer but the first.

    It acts only while gradients are taken, and leaves no trace in the net.
    """

    def drop(_: nn.Module, given: tuple[Tensor, ...]) -> Tensor:
        (units,) = given
        if not torch.is_grad_enabled():
            return units
        return units * (torch.rand(units.shape) >= share).to(units) / (1 - share)

    layers = [layer for layer in net.modules() if isinstance(layer, nn.Linear)]
    with ExitStack() as hooks:
        for layer in layers[1:] if share else ():
            hooks.enter_context(layer.register_forward_pre_hook(drop))
        yield


def divergence(wanted: Tensor, logits: Tensor) -> Tensor:
    """[rows], Kullback and Leibler's, of [rows, members, classes] and in the members' mean."""
    # With rows last, as a softmax over a short last axis is slow.
    theirs, ours = (each.permute(1, 2, 0).contiguous().log_softmax(1) for each in (wanted, logits))
    return (theirs.exp() * (theirs - ours)).sum(1).mean(0)


@dataclass(frozen=True)
class Stable(Generic[Net]):
    """Stability training (Zheng and others, 2016), with small valid changes as its noise."""

    objective: Callable[[Net, Draw], Tensor]
    architecture: Architecture[Net]
    changes: Changes
    budget: float
    weight: float

    def __call__(self, net: Net, draw: Draw) -> Tensor:
        loss = self.objective(net, draw)
        rows = {name: tensor[:_STABLE_ROWS].cpu() for name, tensor in draw.inputs.items()}
        near = moved_at_random(self.changes, rows, _NEAR * self.budget)
        both = {name: torch.cat([rows[name], near[name]]) for name in rows}
        own, others = self.architecture.logits(net, on_device(loss.device, both)).chunk(2)
        return loss + self.weight * divergence(own, others).mean()
