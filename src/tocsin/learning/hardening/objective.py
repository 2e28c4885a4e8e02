"""The loss of hardening. docs/hardening.md has its terms.

An alert is a score above a threshold that benign rows set. So the terms are on that very score,
anomaly and all, and benign rows are held down as firmly as disguised threats are held up.
"""

from collections.abc import Iterator
from copy import deepcopy
from functools import partial
from typing import Generic, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import softplus

from tocsin.attacks.changes import Rows
from tocsin.learning.architecture import Architecture
from tocsin.learning.hardening.adversary import Adversary
from tocsin.learning.hardening.aids import divergence
from tocsin.learning.loop import (
    Draw,
    Inputs,
    Net,
    count_rows,
    in_parts,
    joined,
    on_device,
    take,
    training_device,
)
from tocsin.nets.scorer import threat_log_odds

# Rows of each sort in a step, and the weight of their mean loss.
_DISGUISED, _THREATS, _BENIGN = 64, 32, 32
_DISGUISED_WEIGHT, _THREAT_WEIGHT, _BENIGN_WEIGHT = 1.0, 0.5, 0.3
# In log-odds from the threshold: where disguised and benign rows are to be, and a sure threat.
_MARGIN, SURE = 2.0, 6.0
# Changing rows has a high cost for each call, so one search serves several steps.
_STEPS_PER_SEARCH, _SEARCHES_PER_SURVEY = 8, 4
_SURVEYED, _HARD_SHARE, _LEAST_HARD = 8000, 0.02, 16
_ROWS_AT_ONCE = 1024


class Sides(NamedTuple):
    """The rows on either side of the threshold.

    Attributes:
        chances: [threats], in proportion to how often each is to be drawn.
        cleared: So many of the first benign rows are known false alarms.
    """

    threats: Inputs
    chances: Tensor
    benign: Inputs
    cleared: int
    threshold: float


class _Lot(NamedTuple):
    """Rows with a mark each for their log-odds: the wanted score, less the anomaly's part."""

    inputs: Inputs
    marks: Tensor


class Withstand(Generic[Net]):
    """Keeps a net's answers as they were, but that disguised threats stay above the threshold."""

    def __init__(
        self,
        architecture: Architecture[Net],
        net: Net,
        is_benign: tuple[bool, ...],
        sides: Sides,
        adversary: Adversary,
    ) -> None:
        self._architecture, self._is_benign = architecture, is_benign
        self._sides, self._adversary, self._device = sides, adversary, training_device()
        self._net, self._teacher = net, deepcopy(net).to(self._device).eval()
        # No row is asked to do better than it did: some threats look just like some benign rows.
        self._floors = self._scores(self._teacher, sides.threats).clamp(max=sides.threshold + SURE)
        self._caps = self._scores(self._teacher, sides.benign).clamp(min=sides.threshold - _MARGIN)
        self._caps[: sides.cleared] = sides.threshold - _MARGIN
        self._lots = self._endless_lots()

    def __call__(self, net: Net, draw: Draw) -> Tensor:
        with torch.no_grad():
            lot = next(self._lots)
            taught = self._architecture.logits(self._teacher, draw.seen)
        rows = joined(draw.seen, on_device(self._device, lot.inputs))
        own, others = self._architecture.logits(net, rows).tensor_split([len(taught)])
        over = self._log_odds(others) - lot.marks.to(self._device)
        disguised, threats, benign = over.tensor_split([_DISGUISED, _DISGUISED + _THREATS])
        return divergence(taught, own) + (
            # The logarithm lets go of a threat that can pass for benign whatever is learned.
            _DISGUISED_WEIGHT * softplus(-disguised).log1p().mean()
            + _THREAT_WEIGHT * softplus(-threats).mean()
            + _BENIGN_WEIGHT * softplus(benign).mean()
        )

    def _endless_lots(self) -> Iterator[_Lot]:
        while True:
            hard = self._hard_benign_rows()
            for _ in range(_SEARCHES_PER_SURVEY):
                yield from self._searched_lots(hard)

    def _hard_benign_rows(self) -> Tensor:
        """The places of those that are nearest to their caps, or furthest above them."""
        places = torch.randperm(count_rows(self._sides.benign))[:_SURVEYED]
        over = self._scores(self._net, take(self._sides.benign, places)) - self._caps[places]
        hard = max(round(_HARD_SHARE * len(places)), _LEAST_HARD)
        places = places[over.argsort(descending=True, stable=True)[:hard]]
        if not self._sides.cleared:
            return places
        # These are few, and the disguised threats around them would outweigh them.
        return torch.cat([places, torch.randint(self._sides.cleared, places.shape)])

    def _searched_lots(self, hard: Tensor) -> Iterator[_Lot]:
        sides, steps = self._sides, _STEPS_PER_SEARCH
        attacked, threats = (
            sides.chances.multinomial(steps * count, replacement=True)
            for count in (_DISGUISED, _THREATS)
        )
        benign = hard[torch.randint(len(hard), (steps * _BENIGN,))]
        disguised = self._adversary.disguised(attacked, partial(self._scores, self._net))
        inputs = joined(disguised, take(sides.threats, threats), take(sides.benign, benign))
        clear = torch.full(attacked.shape, sides.threshold + _MARGIN)
        marks = torch.cat([clear, self._floors[threats], self._caps[benign]])
        marks -= in_parts(inputs, self._anomaly_part, rows_at_once=_ROWS_AT_ONCE)
        for step in range(steps):
            places = torch.arange(step, len(marks), steps)
            yield _Lot(take(inputs, places), marks[places])

    def _scores(self, net: Net, inputs: Rows) -> Tensor:
        def score(part: Inputs) -> Tensor:
            return torch.as_tensor(net(**on_device(self._device, part)).score).cpu()

        return in_parts(dict(inputs), score, rows_at_once=_ROWS_AT_ONCE)

    def _anomaly_part(self, inputs: Inputs) -> Tensor:
        scores = self._teacher(**on_device(self._device, inputs))
        return torch.as_tensor(scores.score - self._log_odds(scores.logits)).cpu()

    def _log_odds(self, logits: Tensor) -> Tensor:
        return threat_log_odds(logits.mean(1).T, self._is_benign)
