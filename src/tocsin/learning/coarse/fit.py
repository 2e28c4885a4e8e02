"""From rows in bags to a trained scorer, in two steps: estimate the rows, then teach a net."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from itertools import count
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from tocsin.features.encoders import Encoder
from tocsin.features.tabular import TableEncoder
from tocsin.learning.architecture import Architecture, Usual
from tocsin.learning.coarse import search as searching
from tocsin.learning.coarse.bags import Bags, Indices, Points
from tocsin.learning.coarse.methods import BagMethod
from tocsin.learning.coarse.objective import FromBags, Targets
from tocsin.learning.coarse.search import Search
from tocsin.learning.coarse.subspaces import SUBSPACES, cluster_scores
from tocsin.learning.fit import FittedScorer, architecture_for, as_tensors, pack
from tocsin.learning.loop import Inputs, Progress, repeatable, take, train

# Over a whole training, a row's first score fades by this many e-folds.
_FADE = 3
_FASTEST_UPDATE = 0.5


def estimate(
    encoder: Encoder,
    inputs: Mapping[str, NDArray[Any]],
    bags: Bags,
    *,
    method: BagMethod,
    views: Sequence[Collection[str]] = ((),),
    seed: int,
    progress: Progress,
) -> tuple[Targets, Search | None]:
    """What each row is to count as; with the search, if that is the method's way to say.

    Args:
        views: For each of the search's views in turn, the features that it must not see.
    """
    rows, done = as_tensors(inputs), count(1)
    no_other = np.zeros(len(bags.bag))
    with repeatable(seed):
        if method.start == "labels":
            return Targets(no_other + 1, no_other), None
        if method.start == "clusters":
            points = _points(encoder, rows, ())
            scores = cluster_scores(points, bags, seed, lambda: progress(next(done), SUBSPACES))
            return Targets(np.where(bags.marked, scores, 1), no_other), None
        names = set(encoder.names)
        hidden = dict.fromkeys(frozenset(names & {*view}) for view in views if names - {*view})
        ways: list[Callable[[], Points]] = [partial(_points, encoder, rows, h) for h in hidden]
        steps = searching.STEPS
        found = searching.search(ways, bags, seed, lambda: progress(min(next(done), steps), steps))
        return found.targets, found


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
    labelled, other = torch.tensor(targets.labelled), torch.tensor(targets.benign)
    usualness = other + labelled * is_benign[classes]
    chances = torch.ones_like(labelled)
    if method.start == "search":
        # As with full labels, each class is drawn by the square root of its size.
        sizes = classes.bincount(labelled, len(benign)).where(~is_benign, usualness.sum())
        labelled = labelled / sizes.clamp(min=1).sqrt()[classes]
        other = other / usualness.sum().sqrt()
        chances = labelled + other
        labelled, other = ((part / chances).nan_to_num() for part in (labelled, other))
    schedule = architecture.schedule(len(classes))
    draws = schedule.steps * schedule.batch_rows / len(classes)
    rate = min(-math.expm1(-_FADE / draws), _FASTEST_UPDATE) * method.updates
    objective = FromBags(architecture, is_benign, classes, labelled.float(), other.float(), rate)
    with repeatable(seed):
        places = (usualness > 0.95).nonzero()[:, 0]
        usual = Usual(take(rows, places), usualness[places])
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
