"""Trains a scorer of files, and scores each file with parts of it that never saw that file."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from tocsin.features.files import summaries
from tocsin.features.files.contrasts import contrasts
from tocsin.features.files.encoder import SUMMARY, FileEncoder
from tocsin.learning.files import augmentations, methods, weighing
from tocsin.learning.files.exemplars import (
    MOST_EXEMPLARS,
    MOST_VOTERS,
    fit_exemplars,
    lay_out,
    placed,
)
from tocsin.learning.files.folds import FOLDS, NEVER_HELD, Folds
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
from tocsin.nets.files.net import FileNet, Opinions, WithNearest
from tocsin.nets.scorer import Scores, to_onnx
from tocsin.records.files import PLOT

_BATCH_ROWS = 32
_FILES_FOR_FULL_STEPS = 500
_LEAST_STEPS, _MOST_STEPS = 100, 8000
_ROWS_AT_ONCE = 128
_SMOOTHING = 0.02
_STRANGER_TURNS = 4
_PLACES = "places"


class HeldOut(NamedTuple):
    """One file of each group that some part of the net did not learn from, as that part saw it.

    Attributes:
        logits: [rows, members, classes], from the one member's, fanned out.
        is_right: It was given its own class.
        strangers: The anomalies of files whose whole class was left out, where that was tried.
        among_strangers: With those, what `Calibration` calls so.
    """

    rows: NDArray[np.int64]
    scores: NDArray[np.float32]
    anomalies: NDArray[np.float32]
    logits: NDArray[np.float32]
    is_right: NDArray[np.bool_]
    strangers: NDArray[np.float32]
    among_strangers: tuple[float, float] | None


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
        held_out = fitting.weigh()
        net = fitting.net
        remembered = fitting.remembered.tolist()
        digests = bytearray.fromhex("".join(sha256[row] for row in remembered))
        net.exemplars.sha256.copy_(torch.asarray(digests, dtype=torch.uint8).view(-1, DIGEST_BYTES))
        net.exemplars.classes.copy_(fitting.classes[remembered])
        if encoder.measured:
            measures = inputs[SUMMARY][remembered, summaries.WIDTH :]
            net.usual.copy_(torch.tensor(contrasts(measures, folds.classes[remembered], benign)))
        outputs = (*Scores._fields, *NEAREST_OUTPUTS)
        graph = to_onnx(WithNearest(net), take(rows, torch.tensor([0, 0])), outputs)
    weights = safetensors.torch.save(net.state_dict())
    return FittedScorer(asdict(net.shape), weights, graph), held_out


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

    def weigh(self) -> HeldOut:
        """Sets how the net weighs its parts, and gives the scores that thresholds can rest on."""
        net, is_first = self.net, torch.tensor(self._folds.is_first)
        folds = range(FOLDS if net.is_fused else 1)
        tested = {fold: (is_first & (self._fold == fold)).nonzero()[:, 0] for fold in folds}
        tested = {fold: rows for fold, rows in tested.items() if len(rows)}
        rows = torch.cat([torch.zeros(0).long(), *tested.values()])
        parts = [self._without(fold, own) for fold, own in tested.items()]
        *said, remoteness = map(torch.cat, zip(*parts, strict=True))
        opinions = Opinions(*said)
        classes = self.classes[rows]
        if net.is_fused and net.classifiers:
            weights = classes.bincount()[classes].float().rsqrt()
            net.blend.copy_(weighing.blend(opinions, classes, weights))
        is_right = net.weigh(opinions)[0][:, 0].argmax(1) == classes
        net.sureness.copy_(weighing.sureness(opinions.anomaly, is_right))
        (strangers, their_remoteness), line = self._strangers(is_first), None
        if len(strangers) and not any(net.shape.benign):
            line = weighing.among_strangers(net.sureness, opinions.anomaly, is_right, strangers)
        anomalies = opinions.anomaly + remoteness * bool(net.shape.benign)
        logits, scores = net.weigh(opinions)
        logits = net.fanned(logits, anomalies)
        found = (rows, scores, anomalies, logits, is_right, strangers + their_remoteness)
        return HeldOut._make([*(tensor.numpy() for tensor in found), line])

    def _strangers(self, is_first: Tensor) -> Tensor:
        """[2, files]: their anomalies and remoteness. A published net has seen every class."""
        net, said = self.net, [torch.zeros(2, 0)]
        if net.is_fused and len(net.shape.benign) > 2:
            turns = self.classes % _STRANGER_TURNS
            for turn in range(min(_STRANGER_TURNS, len(net.shape.benign))):
                others = self._order[turns[self._order] != turn]
                rows = (is_first & (turns == turn)).nonzero()[:, 0]
                said.append(torch.stack(self._consulted(others, rows)[1:]))
        return torch.cat(said, 1)

    def _without(self, fold: int, rows: Tensor) -> list[Tensor]:
        """What is made of these rows by views, exemplars and a member that lack their fold."""
        others = self._order[self._fold[self._order] != fold]
        logits = self._logits[rows, fold % self._logits.shape[1], None]
        return [logits, *self._consulted(others, rows)]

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
        return fit_exemplars(views, self._values, rows, targets=targets, weights=self._weights)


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
