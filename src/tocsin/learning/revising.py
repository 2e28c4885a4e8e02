"""Learns from verdicts, by adding precedents to a stored table net that is itself left as it is."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray
from pydantic import TypeAdapter
from torch import Tensor

from tocsin.features import cells
from tocsin.features.tabular import Column, TableEncoder
from tocsin.learning.fit import FittedScorer, as_tensors
from tocsin.learning.loop import (
    Draw,
    Inputs,
    Progress,
    Schedule,
    count_rows,
    repeatable,
    take,
    train,
)
from tocsin.learning.revised import PRECEDENTS, Precedents, RevisedNet, distances
from tocsin.nets.scorer import to_onnx
from tocsin.nets.tabular import TableShape

Arrays = Mapping[str, NDArray[Any]]

# How far a precedent reaches, as a share of the anomaly from which a row is unknown.
_REACH = 0.5
# Squared shares of the reach: rows this near need only one precedent, and those are alike.
_SAME, _ALIKE = 0.05, 0.5
# Shares of the way from the threshold down to an ordinary score: how far below it a row is still
# a near miss, and how far from it judged rows are to end up.
_NEAR_MISS, _MARGIN = 0.15, 0.05
# Without it, a handful of verdicts would each shrink to their own row.
_INERTIA = 0.1
_MOST_OF_A_VERDICT = 256
_MADE_UP_ROWS = 2048
_SCHEDULE = Schedule(steps=200, batch_rows=256, peak_rate=0.02, decay=0)


class Judged(NamedTuple):
    """Encoded rows with verdicts.

    Attributes:
        thresholds: [rows], above which each is an alert. They differ between layouts.
    """

    inputs: Arrays
    is_true: NDArray[np.bool_]
    thresholds: NDArray[np.float32]


def revise_scorer(
    encoder: TableEncoder,
    description: Mapping[str, Any],
    weights: bytes,
    judged: Judged,
    *,
    usual: Arrays,
    others: Arrays,
    unknown_threshold: float,
    seed: int,
    progress: Progress | None = None,
) -> FittedScorer:
    """The stored net, with these verdicts beside its earlier ones.

    Args:
        usual: The model's usual values, as rows.
        others: Rows that nobody judged, if any.
    """
    with repeatable(seed):
        shape = TypeAdapter(TableShape).validate_python(description)
        net = RevisedNet(shape, *description.get(PRECEDENTS, (0, 0))).eval()
        net.load_state_dict(net.state_dict() | safetensors.torch.load(weights))
        net.reach.fill_(_REACH * unknown_threshold)
        inputs, typical = as_tensors(judged.inputs), as_tensors(usual)
        limits = torch.tensor(judged.thresholds)
        floor = _located(net, typical)["score"].min().minimum(limits.min() - 0.1)
        rows = _located(net, inputs) | {"is_true": torch.tensor(judged.is_true), "limit": limits}
        rows = _joined([rows, _still_standing(net.precedents, rows)])
        # Rows that look ordinary are no precedents: everyday traffic is like them.
        stands_out = rows["score"] > rows["limit"] - _NEAR_MISS * (rows["limit"] - floor)
        rows, ordinary = (take(rows, kept.nonzero()[:, 0]) for kept in (stands_out, ~stands_out))
        net.precedents = _chosen(rows, floor)
        if len(rows["score"]) and shape.coding.numbers:
            drawn = _drawn(encoder)
            real = {name: torch.from_numpy(array) for name, array in others.items()}
            made_up = [drawn, _blends(typical, drawn), _blends(inputs, drawn)]
            anchors = [_located(net, part) for part in (_joined(made_up), real) if count_rows(part)]
            _fit_reaches(net.precedents, rows, [*anchors, ordinary], progress)
        return FittedScorer(
            {**description, PRECEDENTS: list(net.precedents.counts)},
            safetensors.torch.save(net.state_dict()),
            to_onnx(net, take(inputs, torch.tensor([0, 0]))),
        )


def _still_standing(earlier: Precedents, judged: Inputs) -> Inputs:
    """Earlier precedents as judged rows, but for those that have been judged again."""
    count = len(earlier.score)
    rows = earlier.rows | {
        "is_true": torch.arange(count) >= earlier.counts[0],
        "limit": earlier.limit,
    }
    return take(rows, (distances(rows, judged).amin(1) > _SAME).nonzero()[:, 0])


def _chosen(rows: Inputs, floor: Tensor) -> Precedents:
    """Few of the rows, such that each is near one of its own verdict and nearer to no other."""
    is_true, count = rows["is_true"], count_rows(rows)
    to_own, to_other = torch.full((count,), 1e6), torch.full((count,), 1e6)
    chosen: dict[bool, list[int]] = {False: [], True: []}
    is_open = torch.ones(count, dtype=torch.bool)
    while (is_unmet := is_open & ((to_own > _SAME) | (to_other < to_own + _SAME / 10))).any():
        # In no order, so that common behaviours come first if there is no room for all.
        row = int(is_unmet.double().multinomial(1))
        verdict = bool(is_true[row])
        chosen[verdict].append(row)
        to_new, agrees = distances(take(rows, torch.tensor([row])), rows)[0], is_true == verdict
        to_own = to_own.minimum(to_new).where(agrees, to_own)
        to_other = to_other.where(agrees, to_other.minimum(to_new))
        is_open &= ~agrees | ((to_new > 1e-4) & (len(chosen[verdict]) < _MOST_OF_A_VERDICT))
        is_open[row] = False
    false, true = len(chosen[False]), len(chosen[True])
    centres = take(rows, torch.tensor(chosen[False] + chosen[True], dtype=torch.int64))
    precedents = Precedents(rows["place"].shape[1], rows["categories"].shape[1], false, true)
    limit = centres["limit"]
    lift = (limit + _MARGIN * (limit - floor) - centres["score"]).relu()
    del centres["is_true"]
    state = centres | {"floor": floor, "lift": lift[false:, None]}
    precedents.load_state_dict(precedents.state_dict() | state)
    return precedents


def _fit_reaches(
    precedents: Precedents, judged: Inputs, anchors: Sequence[Inputs], progress: Progress | None
) -> None:
    """Judged rows are to lie on their side of the threshold, and anchors to score as they did."""
    false = take(precedents.rows, torch.arange(precedents.counts[0]))
    limit = judged["limit"].min()
    parts = [judged | {"is_judged": torch.ones_like(judged["is_true"])}]
    for rows in anchors:
        if count_rows(false):  # what is like a false alarm is meant to change
            rows = take(rows, (distances(false, rows).amin(0) > _ALIKE).nonzero()[:, 0])
        no = torch.zeros(count_rows(rows), dtype=torch.bool)
        parts.append(rows | {"is_true": no, "is_judged": no, "limit": limit.expand(len(no))})

    def objective(net: Precedents, draw: Draw) -> Tensor:
        rows = draw.inputs
        score, span = net(rows), rows["limit"] - net.floor
        over = (score - rows["limit"]) / span
        wrong = (_MARGIN - over.where(rows["is_true"], -over)).relu()
        moved = ((score - rows["score"]) / span) ** 2
        loss: Tensor = wrong.where(rows["is_judged"], moved)
        return loss + _INERTIA * net.strictness.square().mean()

    chances = torch.cat([torch.ones(count_rows(part)) / max(count_rows(part), 1) for part in parts])
    train(
        precedents,
        _joined(parts),
        chances=chances,
        objective=objective,
        augmentations=(),
        schedule=_SCHEDULE,
        progress=progress,
    )


def _drawn(encoder: TableEncoder) -> Inputs:
    """Rows in which each field is drawn by itself, from the counts of training."""

    def values(column: Column) -> Tensor:
        counts = column.counts or {0: 1}
        shares = torch.tensor(list(counts.values())).double()
        return torch.tensor(list(counts))[shares.multinomial(_MADE_UP_ROWS, replacement=True)]

    none = torch.zeros(_MADE_UP_ROWS, 0, dtype=torch.int64)
    bins = torch.column_stack([none, *map(values, encoder.numbers)])
    return {
        "numbers": bins.double().apply_(cells.value_at).float(),
        "categories": torch.column_stack([none, *map(values, encoder.categories)]),
    }


def _blends(rows: Inputs, drawn: Inputs) -> Inputs:
    """Neighbours of the rows: each takes up to half of its fields from a drawn row."""
    some = take(rows, torch.randint(count_rows(rows), (_MADE_UP_ROWS,)))
    share = torch.rand(_MADE_UP_ROWS, 1) / 2
    return {name: t.where(torch.rand(t.shape) > share, drawn[name]) for name, t in some.items()}


@torch.no_grad()
def _located(net: RevisedNet, inputs: Inputs) -> Inputs:
    parts = torch.split(torch.arange(count_rows(inputs)), _MADE_UP_ROWS)
    return _joined([net.locate(**take(inputs, part)) for part in parts])


def _joined(parts: Sequence[Inputs]) -> Inputs:
    return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}
