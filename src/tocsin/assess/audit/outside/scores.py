"""A classifier's own scores as logits, and the class that each of them stands for."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import polars as pl
import torch
from torch import Tensor

from tocsin.assess.audit.outside.interface import Interface
from tocsin.records import wording
from tocsin.records.errors import InputError, ModelError
from tocsin.records.labels import is_benign_name, is_unlabelled_name, label_key

_THREAT = "threat"
_NUMBER = re.compile(r"-?\d{1,9}")
_ROUNDING, _TINY = 1e-4, 1e-37


class Naming(NamedTuple):
    """The class of each score. It `is_assumed` if neither the model nor its user gave the order."""

    classes: tuple[str, ...]
    benign: tuple[bool, ...]
    is_assumed: bool


def as_logits(scores: Tensor, threshold: float | None) -> Callable[[Tensor], Tensor]:
    """For scores like these [records, 1 or more], what makes [records, 2 or more] of them."""
    low, high = map(float, scores.aminmax())
    are_probabilities = low >= -_ROUNDING and high <= 1 + _ROUNDING
    if scores.shape[1] > 1:
        return _logarithm if are_probabilities else lambda scores: scores
    if threshold is None and not (are_probabilities or low < 0 < high):
        raise InputError(
            f"the model gives one score, from {low:.3g} to {high:.3g}. Say with --threshold above "
            "which it means a threat (0 for a logit)"
        )
    are_probabilities &= threshold is None or 0 < threshold < 1
    edge = torch.tensor(0.5 * are_probabilities if threshold is None else threshold)

    def odds(scores: Tensor) -> Tensor:
        return _logarithm(scores) - _logarithm(1 - scores) if are_probabilities else scores

    return lambda scores: torch.cat([torch.zeros_like(scores), odds(scores) - odds(edge)], 1)


def _logarithm(probabilities: Tensor) -> Tensor:
    return (probabilities.clamp(min=0) + _TINY).log()


def named(
    count: int,
    labels: pl.Series,
    interface: Interface,
    own: Sequence[str],
    benign: Sequence[str],
    *,
    zero_is_benign: bool,
) -> tuple[Naming, pl.Series]:
    """The classes of `count` logits, and the labels with names for numbers.

    Args:
        own: The names that the model, or else the data, has for them.
    """
    found = sorted(label for label in labels.unique() if not is_unlabelled_name(label))
    if not found:
        raise InputError("no record has a label")
    if interface.classes and len(interface.classes) != count:
        raise InputError(f"--classes names {len(interface.classes)}, and the model has {count}")
    harmless = {label_key(name.strip()) for name in benign}

    def is_benign(name: str) -> bool:
        counts = zero_is_benign and count == 2 and not harmless if name == "0" else True
        return label_key(name) in harmless or (is_benign_name(name) and counts)

    are_numbers, keys = all(map(_NUMBER.fullmatch, found)), set(map(label_key, found))
    classes = tuple(interface.classes or (own if len(own) == count else ()))
    if classes and keys.isdisjoint(map(label_key, classes)):
        if are_numbers and all(0 <= int(label) < count for label in found):
            labels = labels.replace({label: classes[int(label)] for label in found})
        elif interface.classes:
            raise InputError(f"no label is among --classes; they are {wording.listing(found, 12)}")
        else:
            classes = ()
    places = {int(key) for key in harmless if key.isdecimal()} if are_numbers else set()
    if not all(map(_NUMBER.fullmatch, classes)):
        harmless |= {label_key(name) for place, name in enumerate(classes) if place in places}
    is_assumed = not classes
    classes = classes or _assumed(count, found, are_numbers, is_benign)
    return Naming(classes, tuple(map(is_benign, classes)), is_assumed), labels


def _assumed(
    count: int, found: list[str], are_numbers: bool, is_benign: Callable[[str], bool]
) -> tuple[str, ...]:
    """As scikit-learn and torchvision number them, but that a detector's 0 is benign."""
    distinct = list({label_key(label): label for label in found}.values())
    if are_numbers and all(0 <= int(label) < count for label in found):
        return tuple(map(str, range(count)))
    if count == 2 and 0 < len(benign := list(filter(is_benign, distinct))) < len(distinct):
        threats = [label for label in distinct if label not in benign]
        return benign[0], threats[0] if len(threats) == 1 else _THREAT
    if len(distinct) == count:
        return tuple(sorted(distinct, key=int if are_numbers else str))
    if count == 2 and len(distinct) > 2:
        raise ModelError(
            f"the model has two classes, and the labels are {wording.listing(found, 12)}. Say "
            "which is benign with --benign NAME, or name its classes with --classes"
        )
    raise ModelError(
        f"the model has {count:,} classes without names, and the labels are "
        f"{wording.listing(found, 12)}. Name its classes, in order, with --classes"
    )
