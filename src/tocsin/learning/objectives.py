"""What a table net is trained to do. Each objective gives a loss for each row of a draw."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from torch import Tensor, nn

from tocsin.learning.loop import Draw
from tocsin.nets.tabular import Layers, TableNet


class Term(Protocol):
    def __call__(self, net: TableNet, draw: Draw, layers: Layers) -> Tensor: ...


@dataclass(frozen=True)
class Objective:
    """A sum of terms, which share one pass through the net."""

    terms: Sequence[Term]

    def __call__(self, net: TableNet, draw: Draw) -> Tensor:
        layers = net.layers(net.coding(**draw.seen))
        first, *others = (term(net, draw, layers) for term in self.terms)
        return sum(others, first)


@dataclass(frozen=True)
class Classify:
    """Each member's own cross-entropy, so that members stay free to disagree.

    Attributes:
        classes: The class of every training row.
    """

    classes: Tensor

    def __call__(self, net: TableNet, draw: Draw, layers: Layers) -> Tensor:
        wanted = self.classes[draw.rows].to(layers.logits.device)
        one_hot = nn.functional.one_hot(wanted, layers.logits.shape[2]).T
        # With rows last, as a softmax over a short last axis is slow.
        log_chances = layers.logits.permute(1, 2, 0).contiguous().log_softmax(1)
        return -(log_chances.mean(0) * one_hot).sum(0)


def restore(net: TableNet, draw: Draw, layers: Layers) -> Tensor:
    """Denoising: from a damaged row, the decoder is to find where the whole one lies."""
    return net.reconstruction_error(layers.embedding, net.coding(**draw.inputs))
