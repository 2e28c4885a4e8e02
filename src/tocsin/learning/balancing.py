"""How much each class counts in a training with full labels. `balances` names the choices."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, NamedTuple

import torch
from torch import Tensor

from tocsin.features.encoders import Encoder
from tocsin.features.tabular import TableEncoder
from tocsin.learning import balances
from tocsin.learning.balances import Balance
from tocsin.learning.gan.rows import invented_rows
from tocsin.learning.loop import Draw, Inputs, Net
from tocsin.records.errors import InputError

_INVENTED_PER_CLASS = 1000
_MOST_INVENTED = 50_000
_INVENTED_SHARE = 0.5


class Balanced(NamedTuple):
    """The rows to train on: the real ones in their order, and then any invented ones.

    Attributes:
        chances: float64 [rows], in proportion to how often each is to be drawn.
        weights: [rows], on each one's loss, and 1 in the mean of a draw. None if all are 1.
    """

    inputs: Inputs
    classes: Tensor
    chances: Tensor
    weights: Tensor | None = None


@dataclass(frozen=True)
class Weighted(Generic[Net]):
    """An objective, with a weight on each training row's loss."""

    objective: Callable[[Net, Draw], Tensor]
    weights: Tensor

    def __call__(self, net: Net, draw: Draw) -> Tensor:
        losses = self.objective(net, draw)
        return losses * self.weights[draw.rows].to(losses)


def row_chances(classes: Tensor, drawing: float) -> Tensor:
    """float64 [rows], by which a class is drawn in proportion to this power of its size."""
    return classes.bincount().double().pow(drawing - 1)[classes]


def balanced(encoder: Encoder, inputs: Inputs, classes: Tensor, balance: Balance) -> Balanced:
    """Call it within `loop.repeatable`."""
    rows = Balanced(inputs, classes, row_chances(classes, balance.drawing))
    if balance.invents_rows:
        if not isinstance(encoder, TableEncoder):
            raise InputError(balances.GAN_NEEDS_TABLES)
        if rare := balance.invented(classes.bincount().tolist()):
            rows = _with_invented(encoder, rows, torch.tensor(rare))
    if balance.weighting:
        weights = classes.bincount().double().pow(balance.weighting)[rows.classes]
        rows = rows._replace(weights=weights * rows.chances.sum() / (weights @ rows.chances))
    return rows


def _with_invented(encoder: TableEncoder, real: Balanced, rare: Tensor) -> Balanced:
    """A rare class is drawn as often as before, but invented rows take a share of its draws."""
    each = max(min(_INVENTED_PER_CLASS, _MOST_INVENTED // len(rare)), 1)
    members = [(real.classes == index).nonzero()[:, 0] for index in rare]
    models = torch.cat([own[torch.randperm(each) % len(own)] for own in members])
    invented = invented_rows(encoder, real.inputs, real.classes, models)
    classes = real.classes[models]
    given_up = real.chances * _INVENTED_SHARE * torch.isin(real.classes, rare)
    taken_over = real.classes.bincount(given_up)[classes] / each
    return Balanced(
        {name: torch.cat([tensor, invented[name]]) for name, tensor in real.inputs.items()},
        torch.cat([real.classes, classes]),
        torch.cat([real.chances - given_up, taken_over]),
    )
