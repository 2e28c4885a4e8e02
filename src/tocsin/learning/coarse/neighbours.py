"""Candidates from a row's nearest neighbours in other blocks of bags."""

import numpy as np
import torch
from scipy.special import logsumexp
from torch import Tensor

from tocsin.learning.coarse.bags import Bags, Floats, Indices, Points, some

_REFERENCES_A_SIDE = 4000
_ROWS_AT_ONCE = 512
_NEAREST = 3
_WALK = 32
_LEAK = 0.02
_SAME_PLACE = 0.03  # distances under this are no nearer
_NOWHERE = 1e6


def by_neighbours(points: Points, bags: Bags, random: np.random.Generator) -> dict[str, Floats]:
    """Three views of each row.

    Returns:
        novelty: How far it is from the rows of benign bags.
        nearness: How much nearer it is to those of attack bags.
        company: For how long its neighbours, nearest first, keep coming from new attack bags.
    """
    sides = [some(bags.marked == side, _REFERENCES_A_SIDE, random) for side in (False, True)]
    # Mixed, so that equal distances favour neither side.
    references = random.permutation(np.concatenate(sides))
    is_marked = bags.marked[references]
    known = torch.from_numpy(points[references])
    lengths, blocks = known.square().sum(1), bags.block[references]
    columns = [torch.from_numpy(np.flatnonzero(is_marked == side)) for side in (False, True)]
    distances, company = np.empty((2, len(points))), np.empty(len(points))
    for block in np.unique(bags.block):
        offsets = lengths + torch.from_numpy(blocks == block) * _NOWHERE
        rows = np.flatnonzero(bags.block == block)
        for part in np.array_split(rows, -(-len(rows) // _ROWS_AT_ONCE)):
            own = torch.from_numpy(points[part])
            squares = torch.addmm(offsets, own, known.T, alpha=-2)
            for side, places in enumerate(columns):
                nearest = _least(squares.index_select(1, places), _NEAREST)[0]
                nearest += own.square().sum(1, keepdim=True)
                distances[side, part] = nearest.relu().sqrt().mean(1).numpy()
            walked, steps = _least(squares, _WALK)
            met = np.where(walked < _NOWHERE / 2, bags.bag[references[steps.numpy()]], -1)
            company[part] = _run_of_attack_bags(met, bags, float(is_marked.mean()))
    benign, attack = np.log(distances + _SAME_PLACE)
    return {"novelty": benign, "nearness": benign - attack, "company": company}


def _least(values: Tensor, count: int) -> tuple[Tensor, Tensor]:
    return values.topk(min(count, values.shape[1]), largest=False)


def _run_of_attack_bags(met: Indices, bags: Bags, attack_share: float) -> Floats:
    """[rows], the log of a likelihood ratio summed over every length of the walk.

    Args:
        met: [rows, steps], each neighbour's bag, or -1. Only a bag's first neighbour counts.
    """
    is_new = ~np.tril(met[:, :, None] == met[:, None, :], -1).any(2) & (met >= 0)
    for_it = np.log((1 - _LEAK * (1 - attack_share)) / attack_share)
    steps = np.where(bags.is_attack_bag[met], for_it, np.log(_LEAK)) * is_new
    return np.asarray(logsumexp(steps.cumsum(1), 1))
