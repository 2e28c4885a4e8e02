"""What any net can be trained to do. An objective gives a loss for each row of a draw."""

from dataclasses import dataclass
from typing import Generic

from torch import Tensor, nn

from tocsin.learning.architecture import Architecture
from tocsin.learning.loop import Draw, Net


@dataclass(frozen=True)
class Classify(Generic[Net]):
    """Each member's own cross-entropy, so that members stay free to disagree.

    Attributes:
        classes: The class of every training row.
    """

    architecture: Architecture[Net]
    classes: Tensor

    def __call__(self, net: Net, draw: Draw) -> Tensor:
        logits = self.architecture.logits(net, draw.seen)
        wanted = self.classes[draw.rows].to(logits.device)
        one_hot = nn.functional.one_hot(wanted, logits.shape[2]).T
        # With rows last, as a softmax over a short last axis is slow.
        log_chances = logits.permute(1, 2, 0).contiguous().log_softmax(1)
        return -(log_chances.mean(0) * one_hot).sum(0)
