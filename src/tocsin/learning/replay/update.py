"""From a stored net, its summary and new rows to the next net."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from tocsin.features.encoders import Encoder
from tocsin.features.tabular import TableEncoder
from tocsin.learning import knots, prototypes, repeats
from tocsin.learning.architecture import Architecture, Usual
from tocsin.learning.fit import FittedScorer, architecture_for, as_tensors, fit_scorer, rebuild
from tocsin.learning.loop import Inputs, Progress, count_rows, in_parts, repeatable, take
from tocsin.learning.replay.course import NewRows, course_of
from tocsin.learning.replay.growth import grown, with_classes
from tocsin.learning.replay.summary import CLASS, RECORDS, Arrays, chosen, joined, stand_ins
from tocsin.learning.replay.teaching import Course, Teaching, level, teach
from tocsin.model.heritage import Summary
from tocsin.model.model import Model
from tocsin.nets.coding import Coding
from tocsin.nets.corrected import CORRECTION, LOGITS_PER_E_FOLD, CorrectedNet
from tocsin.nets.scorer import to_onnx
from tocsin.nets.tabular import TableNet

# Stand-ins for the largest class: of table rows, and of the far larger messages and payloads.
_TABLE_ROWS, _OTHER_ROWS = 16_000, 2_000
_MOST_USUAL_ROWS = 100_000
_LEAST_ROWS_FOR_STEPS = {True: 4_000, False: 1_000}
_RATE_SHARE = 0.5
_CORRECTION_SIZES = {"shared_width": 32, "members": 1, "member_width": 16, "prototypes": 1}
_CORRECTION_PIECES = 8


@dataclass(frozen=True)
class Updater:
    """Goes on from one model.

    Attributes:
        summary: Of its old rows. Without one, this is plain fine-tuning.
        method: The name of its net's sizes.
    """

    model: Model
    summary: Summary
    method: str
    seed: int
    progress: Progress

    def classifier(
        self, new: NewRows, benign: tuple[bool, ...], threshold: float | None
    ) -> tuple[Encoder, FittedScorer]:
        """A net with labels, which has the old classes first."""
        encoder, teacher = self._merged(new.inputs), self._stored()
        architecture = architecture_for(encoder, self.method)
        with repeatable(self.seed):
            course, usual = self._course(new), self._usual(new, benign)
            if isinstance(teacher, TableNet) and isinstance(encoder, TableEncoder):
                net: nn.Module = grown(teacher, benign, encoder.recounted(new.inputs))
                if new.is_usual.any():
                    _move_prototypes(net, encoder, usual)
            else:
                net = architecture.new_net(benign, usual).eval()
                sizes = len(self.model.manifest.benign), len(benign)
                net.load_state_dict(with_classes(teacher.state_dict(), net.state_dict(), *sizes))
            if threshold is not None:

                def offset(part: Inputs) -> Tensor:
                    scores = net(**part)
                    return torch.as_tensor(scores.score - level(scores.logits, benign))

                offsets = in_parts(course.inputs, offset, rows_at_once=encoder.rows_per_run)
                course = course._replace(bar=threshold - offsets)
            heeds = bool(self.summary) and threshold is not None
            self._teach(
                architecture, net, Teaching(course, architecture.logits, teacher, benign, heeds)
            )
            # Stand-ins for messages and payloads are too rough to replace what real ones showed.
            if new.is_usual.any() or isinstance(net, TableNet):
                is_real = course.is_guarded | (course.side != 0)
                among = Usual(course.inputs, course.chances * is_real)
                architecture.settle(net, usual._replace(among=among))
            return encoder, _packed(net, architecture.describe(net), course.inputs)

    def baseline(self, new: NewRows) -> tuple[Encoder, FittedScorer]:
        """A net without labels, to which both the old and the new rows are usual."""
        encoder, teacher = self._merged(chosen(new.inputs, new.is_usual)), self._stored()
        usual = self._usual(new, ()).inputs
        fitted = fit_scorer(
            encoder,
            {name: tensor.numpy() for name, tensor in usual.items()},
            classes=None,
            benign=(),
            method=self.method,
            seed=self.seed,
            progress=self.progress,
        )
        if not isinstance(teacher, CorrectedNet):
            return encoder, fitted
        net = rebuild(encoder, fitted.net, fitted.weights)
        return encoder, _corrected(net, fitted.net, teacher.correction, usual)

    def correction(self, new: NewRows, threshold: float) -> tuple[Encoder, FittedScorer]:
        """A net without labels, as it is but for the correction of its scores."""
        net, encoder = self._stored(), self.model.encoder
        assert isinstance(net, TableNet)
        assert isinstance(encoder, TableEncoder)
        architecture = architecture_for(encoder, self.method)
        with repeatable(self.seed):
            course = self._course(new)
            scores = in_parts(course.inputs, lambda part: TableNet.forward(net, **part).score)
            course = course._replace(bar=LOGITS_PER_E_FOLD * (threshold / scores).log())
            teacher = (
                net.correction if isinstance(net, CorrectedNet) else _no_correction(net, encoder)
            )
            pupil = grown(teacher, (), encoder.recounted(chosen(new.inputs, new.side != 0)))
            self._teach(
                architecture, pupil, Teaching(course, architecture.logits, teacher, (), True)
            )
            return encoder, _corrected(net, self.model.manifest.net, pupil, course.inputs)

    def _stored(self) -> nn.Module:
        assert isinstance(self.model.encoder, Encoder)
        return rebuild(self.model.encoder, self.model.manifest.net, self.model.weights)

    def _merged(self, inputs: Arrays) -> Encoder:
        encoder = self.model.encoder
        assert isinstance(encoder, Encoder)
        if isinstance(encoder, TableEncoder):
            return encoder.merge(encoder.recounted(inputs))
        return encoder

    def _course(self, new: NewRows) -> Course:
        rows = _TABLE_ROWS if isinstance(self.model.encoder, TableEncoder) else _OTHER_ROWS
        return course_of(new, self.summary, rows, np.random.default_rng(self.seed))

    def _usual(self, new: NewRows, benign: tuple[bool, ...]) -> Usual:
        """The old and the new count by the square roots of their sizes."""
        parts = [chosen(new.inputs, new.is_usual)]
        summary = self.summary
        if summary and any(benign):
            summary = chosen(summary, np.array(benign)[summary[CLASS]])
        if summary and len(summary[CLASS]):
            count = round((summary[RECORDS].sum() * new.is_usual.sum()) ** 0.5) or _OTHER_ROWS
            is_table = isinstance(self.model.encoder, TableEncoder)
            count = min(count, _MOST_USUAL_ROWS if is_table else 4 * _OTHER_ROWS)
            parts.append(stand_ins(summary, count, np.random.default_rng(self.seed)))
        elif not new.is_usual.any():
            parts = [dict(new.inputs)]
        inputs = as_tensors(joined(*parts))
        return Usual(inputs, torch.ones(count_rows(inputs), dtype=torch.float64))

    def _teach(self, architecture: Architecture[Any], net: nn.Module, teaching: Teaching) -> None:
        least = _LEAST_ROWS_FOR_STEPS[isinstance(net, TableNet)]
        schedule = architecture.schedule(max(int(teaching.course.side.count_nonzero()), least))
        # Decay would wear away what neither the new rows nor the stand-ins show.
        schedule = replace(schedule, peak_rate=_RATE_SHARE * schedule.peak_rate, decay=0)
        teach(net, teaching, architecture.augmentations, schedule, self.progress)


@torch.no_grad()
def _move_prototypes(net: nn.Module, encoder: TableEncoder, usual: Usual) -> None:
    """Ranges, rarities and prototypes take in the new usual rows. The layers read none of them."""
    assert isinstance(net, TableNet)
    fresh = Coding(net.shape.coding)
    knots.lay_out(fresh, encoder)
    for name in ("lowest", "highest", "span", "rarity_of_bucket"):
        net.coding.get_buffer(name).copy_(fresh.get_buffer(name))
    prototypes.place_prototypes(net, usual.inputs, repeats.repeat_weights(encoder, usual.inputs))


@torch.no_grad()
def _no_correction(net: TableNet, encoder: TableEncoder) -> TableNet:
    coding = replace(net.shape.coding, pieces=_CORRECTION_PIECES, is_plain=False)
    correction = TableNet(replace(net.shape, coding=coding, **_CORRECTION_SIZES))  # type: ignore[arg-type]
    knots.lay_out(correction.coding, encoder)
    for parameter in correction.heads.parameters():
        parameter.zero_()
    return correction


def _corrected(
    net: nn.Module, description: dict[str, Any], correction: TableNet, inputs: Inputs
) -> FittedScorer:
    assert isinstance(net, TableNet)
    whole = CorrectedNet(net.shape, correction.shape)
    whole.load_state_dict(net.state_dict() | correction.state_dict(prefix=f"{CORRECTION}."))
    return _packed(whole, description | {CORRECTION: asdict(correction.shape)}, inputs)


def _packed(net: nn.Module, description: dict[str, Any], inputs: Inputs) -> FittedScorer:
    graph = to_onnx(net.eval(), take(inputs, torch.tensor([0, 0])))
    return FittedScorer(description, safetensors.torch.save(net.state_dict()), graph)
