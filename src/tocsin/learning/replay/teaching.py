"""Teaches a net new rows, while it goes on answering replayed ones as it did."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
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
_MARGIN_OF_A_CORRECTION = 3.0
# A new class adds to every row's odds of a threat. Old rows this far under the threshold are not
# to come nearer, or it would have to rise, at the cost of every old class's weaker alerts.
_DEPTH = 10.0
# A classifier's weakest alerts are raised by this much, so that the noise of learning ends none.
_LIFT = 1.0
_FIDELITY = 0.5
# After each round, the old rows that have slipped by so much are drawn so much more often.
_ROUNDS, _SLIP, _BOOST = 3, 1.0, 8
_ROWS_AT_ONCE = 512


class Course(NamedTuple):
    """Rows to learn from. All but the inputs are [rows].

    Attributes:
        wanted: [rows, classes], those of which a new row may be.
        side: 1 if a new row is to raise an alert, and -1 if not. 0 is a replayed row.
        bar: The log-odds, or the correction, from which the row raises an alert.
        is_guarded: Replayed rows that stand for real ones.
        is_old: For a classifier, those and their mixtures with each other.
    """

    inputs: Inputs
    chances: Tensor
    wanted: Tensor
    side: Tensor
    bar: Tensor
    is_guarded: Tensor
    is_old: Tensor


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
        course = self.course
        wanted, side, bar, is_old = (
            part[draw.rows].to(logits.device)
            for part in (course.wanted, course.side, course.bar, course.is_old)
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
        over, was_over = self.level(logits) - bar, self.level(taught) - bar
        short = (_MARGIN if self.benign else _MARGIN_OF_A_CORRECTION) - side * over
        return loss + short.where(is_new, self._slip(over, was_over, is_old)).relu()

    def level(self, logits: Tensor) -> Tensor:
        return level(logits, self.benign)

    def have_slipped(self, net: nn.Module) -> Tensor:
        """[rows], whether an old row has crossed the threshold, or come much nearer to it."""
        self.teacher.cpu()
        now, before = (
            in_parts(
                self.course.inputs,
                lambda part, who=who: self.level(self.logits(who, part)),  # type: ignore[misc]
                rows_at_once=_ROWS_AT_ONCE,
            )
            for who in (net, self.teacher)
        )
        over, was_over, is_old = now - self.course.bar, before - self.course.bar, self.course.is_old
        has_crossed = self.course.is_guarded & ((over > 0) != (was_over > 0))
        return has_crossed | (is_old & (self._slip(over, was_over, is_old) > _SLIP))

    @cached_property
    def _excuses(self) -> bool:
        """Whether there are new benign rows, whose neighbours are then not to be raised."""
        return bool((self.course.side < 0).any())

    def _slip(self, over: Tensor, was_over: Tensor, is_old: Tensor) -> Tensor:
        """[rows], by how much a replayed row is nearer to the threshold than it is to stay."""
        lift = _LIFT * bool(self.benign) * (is_old | (not self._excuses))
        room = (_MARGIN + lift).masked_fill(is_old & (was_over < 0), _DEPTH)
        return (was_over.abs() + lift * (was_over > 0)).minimum(room) - was_over.sign() * over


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
            chances[teaching.have_slipped(net)] *= _BOOST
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
