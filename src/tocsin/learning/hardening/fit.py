"""From a trained model and its rows to a hardened scorer."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from tocsin.attacks.changes import Changes
from tocsin.attacks.tables import TableChanges
from tocsin.features.encoders import Encoder
from tocsin.learning.architecture import Usual
from tocsin.learning.balancing import row_chances
from tocsin.learning.fit import FittedScorer, architecture_for, as_tensors, pack, rebuild
from tocsin.learning.hardening.aids import Stable, dropping
from tocsin.learning.hardening.blends import blends_near
from tocsin.learning.hardening.objective import Sides, Withstand
from tocsin.learning.loop import (
    Draw,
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


def hardened_scorers(
    model: Model,
    material: Material,
    changes: Changes,
    regimen: Regimen,
    *,
    method: str,
    is_update: bool = False,
    seed: int,
    progress: Progress | None = None,
) -> Callable[[float], FittedScorer]:
    """Trains a model's net further. On one machine, the same arguments give the same bytes.

    The result makes a scorer of any strength: 0 has the model's weights, and 1 the new ones.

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
        others, blends = Usual(rows, everything.chances * ~is_cleared), None
        if isinstance(changes, TableChanges):
            blends = blends_near(threshold, net, threats, others, changes)
        if not is_update:
            # Where few rows were held out, the next threshold may well lie as high as this.
            scores = in_parts(usual.inputs, lambda part: net(**part).score)
            threshold = max(threshold, float(scores.quantile(1 - manifest.false_alarm_rate)))
        cleared = take(rows, is_cleared.nonzero()[:, 0])
        benign = joined(cleared, usual.inputs)
        sides = Sides(
            threats.inputs, threats.chances, benign, count_rows(cleared), threshold, blends
        )
        objective: Callable[[nn.Module, Draw], Tensor]
        objective = Withstand(architecture, net, manifest.benign, sides, changes, regimen.budget)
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

    @torch.no_grad()
    def at(strength: float) -> FittedScorer:
        between = rebuild(encoder, manifest.net, model.weights)
        for old, new in zip(between.parameters(), net.parameters(), strict=True):
            old.lerp_(new, strength)
        with repeatable(seed):
            return pack(architecture, between, usual)

    return at


def _some(rows: Usual, is_wanted: NDArray[np.bool_], most: int) -> Usual:
    """Where they are too many, rare sorts are the last to be thinned."""
    chances = rows.chances * torch.from_numpy(is_wanted)
    places = chances.nonzero()[:, 0]
    if len(places) <= most:
        return Usual(take(rows.inputs, places), chances[places])
    places = chances.multinomial(most, replacement=True)
    return Usual(take(rows.inputs, places), chances.new_ones(most))
