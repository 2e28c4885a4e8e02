"""Candidates from a row's nearest neighbours in other blocks of bags."""

import numpy as np
import torch
from scipy.special import logsumexp
from torch import Tensor

from tocsin.learning.coarse.bags import Bags, Floats, Indices, Points, some

_REFERENCES_A_SIDE = 4000
_ROWS_AT_ONCE = 256
_NEAREST = 3
_WALK = 32
_LEAK = 0.02
_SAME_PLACE = 0.03  # distances well under this count as equal
_NOWHERE = 1e6


def by_neighbours(points: Points, bags: Bags, random: np.random.Generator) -> dict[str, Floats]:
    """Four views of each row.

    Returns:
        novelty: How far it is from the nearest rows of benign bags.
        absence: How far it is from those of each block of benign bags, on average. An attack
            that recurs outside its window is no novelty, but is still absent most of the time.
        nearness: How much nearer it is to the rows of attack bags.
        company: For how long its neighbours, nearest first, keep coming from new attack bags.
    """
    benign, attack = (some(side, _REFERENCES_A_SIDE, random) for side in (bags.clear, bags.marked))
    benign = benign[bags.block[benign].argsort(kind="stable")]
    benign_blocks, sizes = np.unique(bags.block[benign], return_counts=True)
    references = np.concatenate([benign, attack])
    known = torch.from_numpy(points[references])
    # Flows repeat exactly. With a little noise, equal distances favour neither side.
    lengths = known.square().sum(1) + torch.from_numpy(random.random(len(known), np.float32)) * 1e-4
    novelty, absence, to_attack, company = np.empty((4, len(points)))
    for block in np.unique(bags.block):
        offsets = lengths + torch.from_numpy(bags.block[references] == block) * _NOWHERE
        others = torch.from_numpy((benign_blocks != block) | (len(benign_blocks) == 1))
        rows = np.flatnonzero(bags.block == block)
        for part in np.array_split(rows, -(-len(rows) // _ROWS_AT_ONCE)):
            own = torch.from_numpy(points[part])
            own_lengths = own.square().sum(1, keepdim=True)
            squares = torch.addmm(offsets, own, known.T, alpha=-2)  # less `own_lengths`
            of_benign, of_attack = squares[:, : len(benign)], squares[:, len(benign) :]
            by_block = torch.stack(
                [p.amin(1) for p in torch.split(of_benign, sizes.tolist(), 1)], 1
            )
            absence[part] = _log_distance(by_block[:, others] + own_lengths)
            (near_benign, in_benign), (near_attack, in_attack) = map(_least, (of_benign, of_attack))
            novelty[part] = _log_distance(near_benign[:, :_NEAREST] + own_lengths)
            to_attack[part] = _log_distance(near_attack[:, :_NEAREST] + own_lengths)
            walked, steps = _least(torch.cat([near_benign, near_attack], 1))
            places = torch.cat([in_benign, in_attack + len(benign)], 1).gather(1, steps).numpy()
            met = np.where(walked < _NOWHERE / 2, bags.bag[references[places]], -1)
            company[part] = _run_of_attack_bags(met, bags, len(attack) / len(references))
    nearness = novelty - to_attack
    return {"novelty": novelty, "absence": absence, "nearness": nearness, "company": company}


def _least(values: Tensor) -> tuple[Tensor, Tensor]:
    return values.topk(min(_WALK, values.shape[1]), largest=False)


def _log_distance(squares: Tensor) -> Points:
    return (squares.relu().sqrt() + _SAME_PLACE).log().mean(1).numpy()


def _run_of_attack_bags(met: Indices, bags: Bags, attack_share: float) -> Floats:
    """[rows], the log of a likelihood ratio summed over every length of the walk.

    Args:
        met: [rows, steps], each neighbour's bag, or -1. Only a bag's first neighbour counts.
    """
    is_new = ~np.tril(met[:, :, None] == met[:, None, :], -1).any(2) & (met >= 0)
    for_it = np.log((1 - _LEAK * (1 - attack_share)) / attack_share)
    steps = np.where(bags.is_attack_bag[met], for_it, np.log(_LEAK)) * is_new
    return np.asarray(logsumexp(steps.cumsum(1), 1))
