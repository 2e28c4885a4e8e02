"""From rows in bags to a trained scorer, in two steps: estimate the rows, then teach a net."""

import math
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from itertools import count
from typing import Any

import torch
from numpy.typing import NDArray

from tocsin.features.encoders import Encoder
from tocsin.features.tabular import TableEncoder
from tocsin.learning.architecture import Architecture, Usual
from tocsin.learning.coarse import search as searching
from tocsin.learning.coarse.bags import Bags, Indices, Points
from tocsin.learning.coarse.methods import BagMethod
from tocsin.learning.coarse.objective import FromBags
from tocsin.learning.coarse.subspaces import SUBSPACES, cluster_scores
from tocsin.learning.coarse.targets import Targets
from tocsin.learning.fit import FittedScorer, architecture_for, as_tensors, pack
from tocsin.learning.loop import Inputs, Progress, repeatable, take, train
from tocsin.model.manifest import Separation

# Over a whole training, a row's first score fades by this many e-folds.
_FADE = 3
_FASTEST_UPDATE = 0.5


def estimate(
    encoder: Encoder,
    inputs: Mapping[str, NDArray[Any]],
    bags: Bags,
    *,
    onset: Bags | None = None,
    method: BagMethod,
    views: Sequence[Collection[str]] = ((),),
    seed: int,
    progress: Progress,
) -> tuple[Targets, Separation | None]:
    """What each row is to count as; and, after a search, how well it told the bags apart.

    Args:
        onset: The first window against the time before it, if there was enough of that.
        views: For each of the search's views in turn, the features that it must not see.
    """
    if method.start == "labels":
        return Targets.from_scores(1.0, bags), None
    rows, done = as_tensors(inputs), count(1)
    steps = SUBSPACES if method.start == "clusters" else searching.STEPS * (2 if onset else 1)

    def step_done() -> None:
        progress(min(next(done), steps), steps)

    with repeatable(seed):
        if method.start == "clusters":
            scores = cluster_scores(_points(encoder, rows, ()), bags, seed, step_done)
            return Targets.from_scores(scores, bags), None
        names = set(encoder.names)
        hidden = dict.fromkeys(frozenset(names & {*view}) for view in views if names - {*view})
        ways = [partial(_points, encoder, rows, names) for names in hidden]
        found = searching.search(ways, bags, seed, step_done)
        if onset:
            began = searching.search(ways[:1], onset, seed, step_done)
            found = searching.with_onset(found, began, onset)
        return found.targets, found.separation


def teach(
    encoder: Encoder,
    inputs: Mapping[str, NDArray[Any]],
    categories: Indices,
    targets: Targets,
    *,
    benign: Sequence[bool],
    method: BagMethod,
    seed: int,
    progress: Progress,
) -> FittedScorer:
    """Trains a scorer on estimated rows. `categories` index `benign`."""
    architecture, rows = _architecture(encoder, method.net), as_tensors(inputs)
    is_benign, classes = torch.tensor(benign), torch.from_numpy(categories)
    attack, usualness = torch.tensor(targets.attack), torch.tensor(targets.benign)
    chances, as_benign = torch.ones_like(attack), usualness
    if method.start == "search":
        # As with full labels, each class is drawn by the square root of its size.
        attack = attack / classes.bincount(attack).clamp(min=1).sqrt()[classes]
        as_benign = usualness / usualness.sum().sqrt()
        chances = attack + as_benign
        attack, as_benign = ((part / chances).nan_to_num() for part in (attack, as_benign))
    schedule = architecture.schedule(len(classes))
    draws = schedule.steps * schedule.batch_rows / len(classes)
    rate = min(-math.expm1(-_FADE / draws), _FASTEST_UPDATE) * method.updates
    objective = FromBags(architecture, is_benign, classes, attack.float(), as_benign.float(), rate)
    with repeatable(seed):
        places = (usualness > 0.95).nonzero()[:, 0]
        usual = Usual(take(rows, places), usualness[places], Usual(rows, chances))
        net = architecture.new_net(tuple(benign), usual)
        train(
            net,
            rows,
            chances=chances,
            objective=objective,
            augmentations=architecture.augmentations,
            schedule=schedule,
            progress=progress,
        )
        return pack(architecture, net, usual)


def _architecture(encoder: Encoder, table_method: str) -> Architecture[Any]:
    return architecture_for(
        encoder, table_method if isinstance(encoder, TableEncoder) else "default"
    )


def _points(encoder: Encoder, rows: Inputs, hidden: Collection[str]) -> Points:
    if hidden and isinstance(encoder, TableEncoder):
        shown = {
            name: [column.name not in hidden for column in getattr(encoder, name)] for name in rows
        }
        rows = {name: rows[name][:, torch.tensor(shown[name], dtype=torch.bool)] for name in rows}
        encoder = encoder.without(hidden)
    return _architecture(encoder, "default").points(rows)
