"""Teaches a net new rows, while it goes on answering replayed ones as it did."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor, nn

from tocsin.learning.loop import (
    Augmentation,
    Draw,
    Inputs,
    Progress,
    Schedule,
    in_parts,
    train,
    training_device,
)
from tocsin.nets.scorer import threat_log_odds

Logits = Callable[[nn.Module, Inputs], Tensor]

# In logits: how far on its side of the threshold a row is to end up.
_MARGIN = 1.0
# A correction has no cross-entropy to take a new row further.
_MARGIN_OF_A_CORRECTION = 2.0
_FIDELITY = 0.5
# After each round, the guarded rows that have crossed the threshold are drawn so much more often.
_ROUNDS, _BOOST = 3, 8
_ROWS_AT_ONCE = 512


class Course(NamedTuple):
    """Rows to learn from. All but the inputs are [rows].

    Attributes:
        wanted: [rows, classes], those of which a new row may be.
        side: 1 if a new row is to raise an alert, and -1 if not. 0 is a replayed row.
        bar: The log-odds, or the correction, from which the row raises an alert.
        is_guarded: Replayed rows that stand for real ones.
    """

    inputs: Inputs
    chances: Tensor
    wanted: Tensor
    side: Tensor
    bar: Tensor
    is_guarded: Tensor


@dataclass(frozen=True)
class Teaching:
    """The objective.

    Attributes:
        teacher: The net as it was, with the first of the classes.
        benign: For each class of the pupil, whether it is benign. A correction has no classes.
        heeds_threshold: Plain fine-tuning does not.
    """

    course: Course
    logits: Logits
    teacher: nn.Module
    benign: tuple[bool, ...]
    heeds_threshold: bool

    def __call__(self, net: nn.Module, draw: Draw) -> Tensor:
        logits = self.logits(net, draw.seen)
        with torch.no_grad():
            taught = self.logits(self.teacher, draw.seen)
        wanted, side, bar = (
            part[draw.rows].to(logits.device)
            for part in (self.course.wanted, self.course.side, self.course.bar)
        )
        is_new, old = side != 0, taught.shape[2]
        moved = logits[:, :, :old] - taught
        loss = torch.zeros_like(bar)
        if self.benign:
            moved = moved - moved.mean(2, keepdim=True)
            wanted = wanted.where(is_new[:, None], torch.arange(len(self.benign)).to(bar) < old)
            allowed = logits.masked_fill(~wanted[:, None], -1e4)
            loss = (logits.logsumexp(2) - allowed.logsumexp(2)).mean(1)
        strayed = nn.functional.smooth_l1_loss(moved, 0 * taught, reduction="none", beta=0.5)
        loss = loss + _FIDELITY * strayed.mean((1, 2)) * ~is_new
        if not self.heeds_threshold:
            return loss
        was_over = self.level(taught) - bar
        side = side.where(is_new, was_over.sign())
        margin = was_over.abs().clamp(max=_MARGIN)
        margin = margin.masked_fill(is_new, _MARGIN if self.benign else _MARGIN_OF_A_CORRECTION)
        return loss + (margin - side * (self.level(logits) - bar)).relu()

    def level(self, logits: Tensor) -> Tensor:
        return level(logits, self.benign)

    def have_crossed(self, net: nn.Module) -> Tensor:
        """[rows], whether the pupil and the teacher differ on an alert."""
        self.teacher.cpu()
        now, before = (
            in_parts(
                self.course.inputs,
                lambda part, who=who: self.level(self.logits(who, part)),  # type: ignore[misc]
                rows_at_once=_ROWS_AT_ONCE,
            )
            for who in (net, self.teacher)
        )
        return (now > self.course.bar) != (before > self.course.bar)


def level(logits: Tensor, benign: Sequence[bool]) -> Tensor:
    """[rows], the part of the score that the layers decide, from [rows, members, classes]."""
    mean = logits.mean(1).T
    return threat_log_odds(mean, benign[: len(mean)]) if any(benign) else mean[0]


def teach(
    net: nn.Module,
    teaching: Teaching,
    augmentations: Sequence[Augmentation],
    schedule: Schedule,
    progress: Progress,
) -> None:
    """Trains `net` in place, in rounds that dwell on what it has begun to forget."""
    course, teaching = teaching.course, replace(teaching, teacher=deepcopy(teaching.teacher).eval())
    chances, steps = course.chances.clone(), schedule.steps // _ROUNDS
    for done in range(_ROUNDS):
        if done and teaching.heeds_threshold and course.is_guarded.any():
            chances[teaching.have_crossed(net) & course.is_guarded] *= _BOOST
        teaching.teacher.to(training_device())
        train(
            net,
            course.inputs,
            chances=chances,
            objective=teaching,
            augmentations=augmentations,
            schedule=replace(schedule, steps=steps, peak_rate=schedule.peak_rate / (done + 1)),
            progress=lambda step, _, first=done * steps: progress(first + step, _ROUNDS * steps),  # type: ignore[misc]
        )
