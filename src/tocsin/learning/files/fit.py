"""Trains a scorer of files, and scores each file with parts of it that never saw that file."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from tocsin.features.files import summaries
from tocsin.features.files.contrasts import contrasts
from tocsin.features.files.encoder import SUMMARY, FileEncoder
from tocsin.learning.files import augmentations, holding_out, methods
from tocsin.learning.files.exemplars import (
    MOST_EXEMPLARS,
    MOST_FITTED,
    MOST_VOTERS,
    fit_exemplars,
    lay_out,
    placed,
)
from tocsin.learning.files.folds import NEVER_HELD, Folds
from tocsin.learning.files.holding_out import HeldOut
from tocsin.learning.files.kept import Kept
from tocsin.learning.fit import FittedScorer, as_tensors
from tocsin.learning.loop import (
    Augmentation,
    Draw,
    Inputs,
    Progress,
    Schedule,
    in_parts,
    repeatable,
    take,
    train,
)
from tocsin.model.scorer import NEAREST_OUTPUTS
from tocsin.nets.files.exemplars import DIGEST_BYTES, Exemplars, Views
from tocsin.nets.files.net import FileNet, WithNearest
from tocsin.nets.scorer import Scores, to_onnx
from tocsin.records.files import PLOT

_BATCH_ROWS = 32
_FILES_FOR_FULL_STEPS = 500
_LEAST_STEPS, _MOST_STEPS = 100, 8000
_ROWS_AT_ONCE = 128
_SMOOTHING = 0.02
_PLACES = "places"


def fit_files(
    encoder: FileEncoder,
    inputs: Mapping[str, NDArray[Any]],
    folds: Folds,
    *,
    sha256: Sequence[str],
    benign: tuple[bool, ...],
    method: str = "default",
    augment: Sequence[Augmentation] | None = None,
    progress: Progress | None = None,
) -> tuple[FittedScorer, HeldOut]:
    """On one machine, the same arguments give the same bytes.

    Args:
        benign: For each class, whether it is benign. Empty without labels.
        augment: In place of the changes that suit bytes, which every net for plots sees.
    """
    rows = as_tensors(inputs)
    with repeatable(folds.seed):
        fitting = _Fitting(encoder, rows, folds, benign, method)
        if augment is None:
            augment = augmentations.FOR_BYTES if encoder.picture == PLOT else ()
        fitting.learn(augment, progress)
        held_out, kept = fitting.weigh()
        net = fitting.net
        remembered = fitting.remembered.tolist()
        net.exemplars.sha256.copy_(digests([sha256[row] for row in remembered]))
        net.exemplars.classes.copy_(fitting.classes[remembered])
        if encoder.measured:
            measures = inputs[SUMMARY][remembered, summaries.WIDTH :]
            net.usual.copy_(torch.tensor(contrasts(measures, folds.classes[remembered], benign)))
        return packed(net, rows, kept if net.is_fused else None), held_out


def digests(sha256: Sequence[str]) -> Tensor:
    octets = bytearray.fromhex("".join(sha256))
    return torch.asarray(octets, dtype=torch.uint8).view(-1, DIGEST_BYTES)


def packed(net: FileNet, rows: Inputs, kept: Kept | None) -> FittedScorer:
    outputs = (*Scores._fields, *NEAREST_OUTPUTS)
    graph = to_onnx(WithNearest(net), take(rows, torch.tensor([0, 0])), outputs)
    weights = safetensors.torch.save(net.state_dict())
    return FittedScorer(asdict(net.shape), kept.added_to(weights) if kept else weights, graph)


class _Fitting:
    """One net's training.

    Every member learns without some folds, and is tested on them. An ensemble as a whole learns
    from every file; a lone net never sees the first fold.
    """

    def __init__(
        self,
        encoder: FileEncoder,
        rows: Inputs,
        folds: Folds,
        benign: tuple[bool, ...],
        method: str,
    ) -> None:
        self._method = methods.named(method, has_labels=bool(benign))
        self._picture, self._values = rows[encoder.picture], rows.get(SUMMARY, torch.empty(0))
        self._name, self._folds = encoder.picture, folds
        self._fold, self._order = torch.tensor(folds.fold), torch.tensor(folds.priority)
        self._weights = torch.tensor(folds.weights)
        self.classes = torch.tensor(folds.classes)
        self.remembered = self._order[:MOST_EXEMPLARS]
        members = self._method.members if benign else 0
        # For each file, the member that does not learn from it.
        self._tester = self._fold % members if members > 1 else -self._fold
        self._tester[self._fold == NEVER_HELD] = -1
        widths = [view.stop - view.start for view in encoder.views.values()]
        shape = {
            "method": method,
            "benign": benign,
            "views": widths if encoder.is_summarised else (),
            "members": members,
            "exemplars": len(self.remembered),
            "voters": min(len(self._order), MOST_VOTERS),
            "measures": len(encoder.measures),
        }
        self.net = FileNet.described(shape)
        if encoder.is_summarised:
            self.net.views.weights.copy_(torch.tensor(encoder.view_weights))

    def learn(self, augment: Sequence[Augmentation], progress: Progress | None) -> None:
        net, method = self.net, self._method
        seen: Inputs = {self._name: self._picture}
        if net.is_fused:
            lay_out(net.views, self._values[self.remembered])
            seen[_PLACES] = placed(net.views, self._values, torch.arange(len(self._picture)))
        if net.classifiers:
            steps = round(
                method.steps * (self._folds.is_first.sum() / _FILES_FOR_FULL_STEPS) ** 0.5
            )
            steps = min(max(steps, _LEAST_STEPS), _MOST_STEPS)
            train(
                net,
                seen,
                chances=self._weights * (net.is_fused | (self._tester != 0)),
                objective=_Classify(self.classes, self._tester, _SMOOTHING * net.is_fused),
                augmentations=augment,
                schedule=Schedule(steps, _BATCH_ROWS, method.peak_rate, method.decay),
                progress=progress,
            )
        net.eval()
        self._logits = in_parts(
            seen, lambda part: net.classify(*part.values()), rows_at_once=_ROWS_AT_ONCE
        )
        if not net.is_fused:
            self._values = in_parts(
                seen, lambda part: net.classifiers[0](part[self._name]), rows_at_once=_ROWS_AT_ONCE
            )
            lay_out(net.views, self._values[self.remembered])
        net.exemplars = self._exemplars(net.views, self._order)

    def weigh(self) -> tuple[HeldOut, Kept]:
        folds = self._folds
        logits = holding_out.untaught(self._logits, folds)
        tried = holding_out.try_folds(self.net, folds, logits, self._consulted)
        held = holding_out.weigh(self.net, folds, tried, self._consulted)
        kept = holding_out.to_keep(folds, logits, held, np.bincount(folds.classes))
        return held, kept.of(self.remembered.numpy())

    @torch.no_grad()
    def _consulted(self, others: Tensor, rows: Tensor) -> list[Tensor]:
        """The votes on these rows, their anomalies and their remoteness, going by the others."""
        views = Views(self.net.views.widths)
        views.weights.copy_(self.net.views.weights)
        lay_out(views, self._values[others[:MOST_EXEMPLARS]])
        exemplars, said = self._exemplars(views, others), []
        for values in torch.split(self._values[rows], _ROWS_AT_ONCE):
            places = views(values)
            votes, anomalies = self.net.consult(exemplars, exemplars(places))
            said.append((votes, anomalies, views.remoteness(values, places)))
        return [torch.cat(parts) for parts in zip(*said, strict=True)]

    def _exemplars(self, views: Views, rows: Tensor) -> Exemplars:
        targets = nn.functional.one_hot(self.classes, self._logits.shape[2]).double()
        rows = rows[:MOST_FITTED]
        places = placed(views, self._values, rows)
        return fit_exemplars(places, targets[rows], self._weights[rows])


@dataclass(frozen=True)
class _Classify:
    """Each member's own cross-entropy, but for the member that a file is to test."""

    classes: Tensor
    tester: Tensor
    smoothing: float

    def __call__(self, net: FileNet, draw: Draw) -> Tensor:
        logits = net.classify(*draw.seen.values()).transpose(1, 2)
        members = torch.arange(logits.shape[2])
        wanted = self.classes[draw.rows, None].expand(-1, len(members)).to(logits.device)
        learns = (self.tester[draw.rows, None] != members).to(logits.device)
        losses = nn.functional.cross_entropy(
            logits, wanted, reduction="none", label_smoothing=self.smoothing
        )
        return (losses * learns).sum(1)
