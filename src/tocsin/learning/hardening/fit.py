"""From a trained model and its rows to a hardened scorer."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from tocsin.attacks.changes import Changes
from tocsin.features.encoders import Encoder
from tocsin.features.tabular import TableEncoder
from tocsin.learning.architecture import Usual
from tocsin.learning.balancing import row_chances
from tocsin.learning.fit import FittedScorer, architecture_for, as_tensors, pack, rebuild
from tocsin.learning.hardening.adversary import Adversary
from tocsin.learning.hardening.aids import Stable, dropping
from tocsin.learning.hardening.objective import SURE, Sides, Withstand
from tocsin.learning.loop import (
    Draw,
    Inputs,
    Progress,
    count_rows,
    in_parts,
    joined,
    repeatable,
    take,
    train,
)
from tocsin.model.hardening import Regimen
from tocsin.model.model import Model

_STEP_SHARE = 0.5
_MOST_THREATS, _MOST_BENIGN = 50_000, 200_000
# So many blends are tried. If enough are kept, they are drawn as often as the real threats.
_BLENDS, _ENOUGH_BLENDS = 30_000, 1000


class Material(NamedTuple):
    """Encoded rows. The others are [rows].

    Attributes:
        sorts: Each row's class, or a like number. A sort is drawn by the root of its size.
        is_benign: A row that is neither this nor a threat only keeps its answer.
        is_cleared: Benign rows that were picked out as false alarms, and must raise none.
    """

    inputs: Mapping[str, NDArray[Any]]
    sorts: NDArray[np.int64]
    is_threat: NDArray[np.bool_]
    is_benign: NDArray[np.bool_]
    is_cleared: NDArray[np.bool_]

    def of(self, rows: NDArray[Any]) -> "Material":
        inputs = {name: array[rows] for name, array in self.inputs.items()}
        return Material(inputs, *(np.asarray(marks)[rows] for marks in self[1:]))


def harden_scorer(
    model: Model,
    material: Material,
    changes: Changes,
    regimen: Regimen,
    *,
    method: str,
    is_update: bool = False,
    seed: int,
    progress: Progress | None = None,
) -> FittedScorer:
    """Trains a model's net further. On one machine, the same arguments give the same bytes.

    Args:
        method: The name of its net's sizes.
        is_update: Most rows only stand in for old ones, so the net knows more than they show.
    """
    encoder, manifest = model.encoder, model.manifest
    threshold = manifest.calibrations[0].threshold
    assert isinstance(encoder, Encoder)
    assert threshold is not None
    architecture, rows = architecture_for(encoder, method), as_tensors(material.inputs)
    net = rebuild(encoder, manifest.net, model.weights)
    schedule = architecture.schedule(count_rows(rows))
    schedule = replace(schedule, steps=round(_STEP_SHARE * schedule.steps))
    if is_update:
        schedule = replace(schedule, peak_rate=schedule.peak_rate / 2, decay=0)
    with repeatable(seed):
        everything = Usual(rows, row_chances(torch.from_numpy(material.sorts), drawing=0.5))
        threats = _some(everything, material.is_threat, _MOST_THREATS)
        usual = _some(everything, material.is_benign, _MOST_BENIGN)._replace(among=everything)
        is_cleared = torch.from_numpy(material.is_cleared)
        if isinstance(encoder, TableEncoder):
            others = Usual(rows, everything.chances * ~is_cleared)
            threats = _with_blends(net, threats, others, threshold)
        if not is_update:
            # Where few rows were held out, the next threshold may well lie as high as this.
            scores = in_parts(usual.inputs, lambda part: net(**part).score)
            threshold = max(threshold, float(scores.quantile(1 - manifest.false_alarm_rate)))
        cleared = take(rows, is_cleared.nonzero()[:, 0])
        benign = joined(cleared, usual.inputs)
        sides = Sides(threats.inputs, threats.chances, benign, count_rows(cleared), threshold)
        adversary = Adversary(changes, threats.inputs, regimen.budget)
        objective: Callable[[nn.Module, Draw], Tensor]
        objective = Withstand(architecture, net, manifest.benign, sides, adversary)
        if regimen.stability:
            objective = Stable(objective, architecture, changes, regimen.budget, regimen.stability)
        with dropping(net, regimen.dropout):
            train(
                net,
                rows,
                chances=everything.chances,
                objective=objective,
                augmentations=architecture.augmentations,
                schedule=schedule,
                progress=progress,
            )
        return pack(architecture, net, usual)


def _some(rows: Usual, is_wanted: NDArray[np.bool_], most: int) -> Usual:
    """Where they are too many, rare sorts are the last to be thinned."""
    chances = rows.chances * torch.from_numpy(is_wanted)
    places = chances.nonzero()[:, 0]
    if len(places) <= most:
        return Usual(take(rows.inputs, places), chances[places])
    places = chances.multinomial(most, replacement=True)
    return Usual(take(rows.inputs, places), chances.new_ones(most))


def _with_blends(net: nn.Module, threats: Usual, everything: Usual, threshold: float) -> Usual:
    """Adds mixtures of a threat and two other rows on which the net alerts, but not surely.

    They stand for the attacks that it catches without having seen them, and would lose first.
    """

    def drawn(rows: Usual) -> Inputs:
        return take(rows.inputs, rows.chances.multinomial(_BLENDS, replacement=True))

    blends = drawn(threats)
    for _ in range(2):
        others, kept = drawn(everything), torch.rand(_BLENDS, 1)
        blends = {n: t.where(torch.rand(t.shape) < kept, others[n]) for n, t in blends.items()}
    over = in_parts(blends, lambda part: net(**part).score) - threshold
    caught = ((over > 0) & (over < SURE)).nonzero()[:, 0]
    real = threats.chances / threats.chances.sum()
    made_up = real.new_full(caught.shape, 1 / max(len(caught), _ENOUGH_BLENDS))
    return Usual(joined(threats.inputs, take(blends, caught)), torch.cat([real, made_up]))
