"""A classifier's own scores as logits, and the class that each of them stands for."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import polars as pl
import torch
from torch import Tensor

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
    given: Sequence[str],
    own: Sequence[str],
    benign: Sequence[str],
    *,
    zero_is_benign: bool,
) -> tuple[Naming, pl.Series]:
    """The classes of `count` logits, and the labels in the same words.

    Args:
        given: The user's names for them, which go before the model's `own`.
    """
    found = sorted(label for label in labels.unique() if not is_unlabelled_name(label))
    if not found:
        raise InputError("no record has a label")
    if given and len(given) != count:
        raise InputError(f"--classes names {len(given)}, and the model has {count}")
    classes = tuple(given or (own if len(own) == count else ()))
    harmless = {label_key(name.strip()) for name in benign}
    if absent := harmless - set(map(label_key, (*found, *classes))):
        some = wording.listing(found, 12)
        raise InputError(f"no record is labelled {min(absent)!r}; the labels are {some}")
    zero_is_benign &= count == 2 and not harmless

    def is_benign(name: str) -> bool:
        return label_key(name) in harmless or (
            zero_is_benign if name == "0" else is_benign_name(name)
        )

    if classes and set(map(label_key, found)).isdisjoint(map(label_key, classes)):
        if _are_places(found, count):
            # Whatever its own order, a detector's benign class is the label 0.
            is_detector = zero_is_benign and not given
            order = sorted(classes, key=lambda name: is_detector and not is_benign(name))
            harmless |= {label_key(order[int(label)]) for label in harmless.intersection(found)}
            labels = spelled_out(labels, order)
        elif given:
            raise InputError(f"no label is among --classes; they are {wording.listing(found, 12)}")
        elif not any(map(is_benign, classes)) or _are_places(classes, count):
            classes = ()
    is_assumed = not classes
    classes = classes or _assumed(count, found, is_benign)
    return Naming(classes, tuple(map(is_benign, classes)), is_assumed), labels


def spelled_out(labels: pl.Series, names: Sequence[str]) -> pl.Series:
    """With names for 0, 1 and so on."""
    return (
        labels.replace({str(place): name for place, name in enumerate(names)}) if names else labels
    )


def _are_places(labels: Sequence[str], count: int) -> bool:
    return set(labels) <= set(map(str, range(count)))


def _assumed(count: int, found: list[str], is_benign: Callable[[str], bool]) -> tuple[str, ...]:
    """As scikit-learn and torchvision number them, but that a detector's 0 is benign."""
    distinct = list({label_key(label): label for label in found}.values())
    if _are_places(found, count):
        return tuple(map(str, range(count)))
    if count == 2 and 0 < len(benign := list(filter(is_benign, distinct))) < len(distinct):
        threats = [label for label in distinct if label not in benign]
        return benign[0], threats[0] if len(threats) == 1 else _THREAT
    if len(distinct) == count:
        return tuple(sorted(distinct, key=int if all(map(_NUMBER.fullmatch, found)) else str))
    if count == 2 and len(distinct) > 2:
        raise ModelError(
            f"the model has two classes, and the labels are {wording.listing(found, 12)}. Say "
            "which is benign with --benign NAME, or name its classes with --classes"
        )
    raise ModelError(
        f"the model has {count:,} classes without names, and the labels are "
        f"{wording.listing(found, 12)}. Name its classes, in order, with --classes"
    )
