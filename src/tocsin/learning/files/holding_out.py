"""Scores each file with parts of a net that never saw it, and weighs those parts by the result."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tocsin.learning.files import weighing
from tocsin.learning.files.folds import FOLDS, Folds
from tocsin.learning.files.kept import UNTESTED, Kept
from tocsin.nets.files.net import FileNet, Opinions

# Going by some files, the votes on others, their doubts and their remoteness.
Consult = Callable[[Tensor, Tensor], list[Tensor]]

_STRANGER_TURNS = 4


class Tried(NamedTuple):
    """One file of each group that some part of the net did not learn from, as that part saw it."""

    rows: Tensor
    opinions: Opinions
    remoteness: Tensor


class HeldOut(NamedTuple):
    """The same, once the parts are weighed.

    Attributes:
        doubts: The anomalies without the remoteness.
        logits: [rows, members, classes], from the one member's, fanned out.
        is_right: It was given its own class.
        strangers: The anomalies of files whose whole class was left out, where that was tried.
        among_strangers: With those, what `Calibration` calls so.
    """

    rows: NDArray[np.int64]
    scores: NDArray[np.float32]
    anomalies: NDArray[np.float32]
    doubts: NDArray[np.float32]
    logits: NDArray[np.float32]
    is_right: NDArray[np.bool_]
    strangers: NDArray[np.float32]
    among_strangers: tuple[float, float] | None


def splits(folds: Folds, count: int = FOLDS) -> Iterator[tuple[Tensor, Tensor]]:
    """For each of the first folds, the other folds' files and those that it tests."""
    order = folds.priority
    for fold in range(count):
        if len(rows := np.flatnonzero(folds.is_first & (folds.fold == fold))):
            yield torch.tensor(order[folds.fold[order] != fold]), torch.tensor(rows)


def untaught(logits: Tensor, folds: Folds) -> Tensor:
    """[files, classes], from [files, members, classes]: of the member that tests each file."""
    return logits[torch.arange(len(logits)), torch.tensor(folds.fold) % logits.shape[1]]


def try_folds(net: FileNet, folds: Folds, logits: Tensor, consult: Consult) -> Tried:
    """`logits` are [files, classes], each of a classifier that did not learn that file."""
    tests = splits(folds, FOLDS if net.is_fused else 1)
    parts = [(rows, *consult(others, rows)) for others, rows in tests]
    rows, votes, doubts, remoteness = map(torch.cat, zip(*parts, strict=True))
    return Tried(rows, Opinions(logits[rows, None], votes, doubts), remoteness)


def weigh(net: FileNet, folds: Folds, tried: Tried, consult: Consult) -> HeldOut:
    """Sets how the net weighs its parts, and gives the scores that thresholds can rest on."""
    rows, opinions, remoteness = tried
    classes, doubts = torch.tensor(folds.classes)[rows], opinions.anomaly
    if net.is_fused and net.classifiers:
        net.blend.copy_(weighing.blend(opinions, classes, weighing.evening(classes)))
    is_right = net.weigh(opinions)[0][:, 0].argmax(1) == classes
    net.sureness.copy_(weighing.sureness(doubts, is_right))
    (strangers, their_remoteness), line = _strangers(net, folds, consult), None
    if len(strangers) and not any(net.shape.benign):
        line = weighing.among_strangers(net.sureness, doubts, is_right, strangers)
    anomalies = doubts + remoteness * bool(net.shape.benign)
    logits, scores = net.weigh(opinions)
    logits = net.fanned(logits, anomalies)
    found = (rows, scores, anomalies, doubts, logits, is_right, strangers + their_remoteness)
    return HeldOut._make([*(tensor.numpy() for tensor in found), line])


def to_keep(folds: Folds, logits: Tensor, held: HeldOut, sizes: NDArray[np.int64]) -> Kept:
    """Of every file, in the order of the folds."""

    def spread(values: NDArray[np.float32]) -> NDArray[np.float32]:
        whole = np.zeros(len(logits), np.float32)
        whole[held.rows] = values
        return whole

    named = np.full(len(logits), UNTESTED)
    named[held.rows] = held.logits.mean(1).argmax(1)
    figures = map(spread, (held.scores, held.doubts, held.anomalies - held.doubts))
    return Kept._make([sizes, folds.groups, logits.numpy(), named, *figures])


def _strangers(net: FileNet, folds: Folds, consult: Consult) -> Tensor:
    """[2, files]: their doubts and remoteness. A published net has seen every class."""
    said, order, turns = [torch.zeros(2, 0)], folds.priority, folds.classes % _STRANGER_TURNS
    if net.is_fused and len(net.shape.benign) > 2:
        for turn in range(min(_STRANGER_TURNS, len(net.shape.benign))):
            others, rows = (
                order[turns[order] != turn],
                np.flatnonzero(folds.is_first & (turns == turn)),
            )
            said.append(torch.stack(consult(torch.tensor(others), torch.tensor(rows))[1:]))
    return torch.cat(said, 1)
