"""Trains a scorer of table rows, and rebuilds a stored one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray
from pydantic import TypeAdapter, ValidationError
from torch import Tensor, nn

from tocsin.features.tabular import TableEncoder
from tocsin.learning import knots, methods, prototypes, repeats
from tocsin.learning.augmentations import HideFields, HideGroups, SwapFields
from tocsin.learning.loop import Augmentation, Inputs, Progress, repeatable, take, train
from tocsin.learning.objectives import Classify, Objective, restore
from tocsin.nets.scorer import to_onnx
from tocsin.nets.tabular import TableNet, TableShape
from tocsin.records.errors import InputError, ModelError, TooLittleDataError

METHODS = tuple(methods.BY_NAME)

_SHAPE_AS_JSON = TypeAdapter(TableShape)


@dataclass(frozen=True)
class FittedScorer:
    """A trained net, ready to be stored.

    Attributes:
        net: Its architecture, as JSON.
        weights: Its tensors, as safetensors.
        onnx: The same net as an ONNX graph.
    """

    net: dict[str, Any]
    weights: bytes
    onnx: bytes


class _Lesson(NamedTuple):
    """A new net, the rows to train it on, how often to draw each, and what to ask of it."""

    net: TableNet
    inputs: Inputs
    chances: Tensor
    objective: Objective


def fit_scorer(
    encoder: TableEncoder,
    inputs: Mapping[str, NDArray[Any]],
    *,
    classes: NDArray[Any] | None,
    benign: Sequence[bool],
    method: str = "default",
    seed: int,
    progress: Progress | None = None,
) -> FittedScorer:
    """Trains a scorer. On one machine, the same arguments give the same bytes.

    Args:
        inputs: Rows from `encoder.encode`.
        classes: Each row's class, as an index into `benign`; None without labels.
        benign: For each class, whether it is benign.
        progress: Told the steps done and the steps in all.
    """
    if method not in METHODS:
        raise InputError(f"there is no method {method!r}; there is {', '.join(METHODS)}")
    rows = _tensors(encoder, inputs)
    sizes = methods.BY_NAME[method]
    chosen = sizes.without_labels if classes is None else sizes.with_labels
    damage: list[Augmentation] = [HideFields(chosen.hidden_share), HideGroups(encoder)]
    with repeatable(seed):
        if classes is None:
            lesson = _without_labels(encoder, rows, chosen)
            # Only a decoder gains from this; a classifier would be taught wrong labels.
            damage.insert(0, SwapFields(chosen.swapped_share))
        else:
            labels = torch.tensor(classes).long()
            lesson = _from_labels(encoder, rows, chosen, labels, tuple(map(bool, benign)))
        net = lesson.net
        train(
            net,
            lesson.inputs,
            chances=lesson.chances,
            objective=lesson.objective,
            augmentations=damage,
            schedule=chosen.schedule(len(lesson.chances)),
            progress=progress,
        )
        onnx = to_onnx(net, take(rows, torch.tensor([0, 0])))
    return FittedScorer(
        _SHAPE_AS_JSON.dump_python(net.shape, mode="json"),
        safetensors.torch.save(net.state_dict()),
        onnx,
    )


def rebuild(encoder: TableEncoder, net: Mapping[str, Any], weights: bytes) -> nn.Module:
    """The PyTorch net that a `FittedScorer` was made from."""
    try:
        shape = _SHAPE_AS_JSON.validate_python(net)
        with torch.random.fork_rng(devices=[]):
            module = TableNet(shape)
        module.load_state_dict(safetensors.torch.load(weights))
    except (ValidationError, RuntimeError, safetensors.SafetensorError) as error:
        raise ModelError(f"the weights do not fit the net's description: {error}") from error
    expected = len(encoder.numbers), len(encoder.categories)
    if (shape.coding.numbers, len(shape.coding.slots)) != expected:
        raise ModelError("the net was not trained with this encoder")
    return module.eval()


def rows_without_floods(
    encoder: TableEncoder,
    inputs: Mapping[str, NDArray[Any]],
    *,
    seed: int,
    actors: NDArray[np.int64] | None = None,
) -> NDArray[Any]:
    """The rising places of the rows of an unlabelled history that stand for what is usual.

    Args:
        actors: A small number for whoever made each row, if that is known.
    """
    rows = _tensors(encoder, inputs)
    makers = torch.tensor(np.zeros(len(rows["numbers"]), int) if actors is None else actors)
    with repeatable(seed):
        return repeats.without_floods(encoder, rows, makers).numpy()


def _tensors(encoder: TableEncoder, inputs: Mapping[str, NDArray[Any]]) -> Inputs:
    if not encoder.columns or not len(inputs["numbers"]):
        raise TooLittleDataError("there are no values to learn from")
    return {name: torch.tensor(inputs[name]) for name in ("numbers", "categories")}


def _without_labels(encoder: TableEncoder, history: Inputs, method: methods.Method) -> _Lesson:
    net = _new_net(encoder, (), method)
    weights = repeats.repeat_weights(encoder, history)
    prototypes.place_prototypes(net, history, weights)
    chances = prototypes.without_suspects(net, history, weights)
    return _Lesson(net, history, chances, Objective([restore]))


def _from_labels(
    encoder: TableEncoder,
    inputs: Inputs,
    method: methods.Method,
    classes: Tensor,
    benign: tuple[bool, ...],
) -> _Lesson:
    net = _new_net(encoder, benign, method)
    # Halfway between the classes' own shares and equal ones, so that rare classes are learned.
    chances = classes.bincount().double().rsqrt()[classes]
    is_usual = torch.tensor(benign)[classes]
    if not is_usual.any():  # then an anomaly is a row of no known class
        is_usual = ~is_usual
    usual = take(inputs, is_usual.nonzero()[:, 0])
    weights = repeats.repeat_weights(encoder, usual) * chances[is_usual]
    prototypes.place_prototypes(net, usual, weights)
    return _Lesson(net, inputs, chances, Objective([Classify(classes)]))


def _new_net(encoder: TableEncoder, benign: tuple[bool, ...], method: methods.Method) -> TableNet:
    net = TableNet(
        TableShape(
            coding=knots.coding_shape(
                encoder, pieces=method.pieces, slots=method.slots, is_plain=method.is_plain
            ),
            benign=benign,
            shared_width=method.shared_width,
            members=method.members,
            member_width=method.member_width,
            scales=prototypes.SCALES,
            prototypes=method.prototypes,
            # With labels the decoder rests: training it as well blunts the classifier.
            reconstruction_weight=0 if benign else method.reconstruction_weight,
            anomaly_weight=method.anomaly_weight,
        )
    )
    knots.lay_out(net.coding, encoder)
    return net
