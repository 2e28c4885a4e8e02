"""The architecture for the first bytes of flows."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import TypeAdapter
from torch import Tensor

from tocsin.learning.architecture import Lesson, Usual
from tocsin.learning.loop import Augmentation, Inputs, Schedule, in_parts, take
from tocsin.nets.payloads import PayloadNet, PayloadShape
from tocsin.records.errors import InputError
from tocsin.records.reading import PAYLOAD

_SHAPE_AS_JSON = TypeAdapter(PayloadShape)

_BATCH_ROWS = 50  # as in Wang's code
_PEAK_RATE = 2e-3
_DECAY = 0.5
_STEPS_PER_ROOT_ROW = 12
_LEAST_STEPS, _MOST_STEPS = 200, 5000

_USUAL_ROWS = 4096
_ROWS_AT_ONCE = 128
# Added to the variance in every direction: a share of the mean one, and a floor.
_SHRINKAGE, _LEAST_VARIANCE = 0.1, 1e-4


class Payloads:
    augmentations: Sequence[Augmentation] = ()

    def __init__(self, method: str) -> None:
        if method != "default":
            raise InputError(f"there is no method {method!r} for payloads; there is default")

    def schedule(self, rows: int) -> Schedule:
        steps = min(max(round(_STEPS_PER_ROOT_ROW * rows**0.5), _LEAST_STEPS), _MOST_STEPS)
        return Schedule(steps, _BATCH_ROWS, _PEAK_RATE, _DECAY)

    def points(self, inputs: Inputs) -> NDArray[np.float32]:
        return in_parts(inputs, lambda part: part[PAYLOAD] / 255).numpy()

    def new_net(self, benign: tuple[bool, ...], usual: Usual) -> PayloadNet:
        return PayloadNet(PayloadShape(benign))

    def without_labels(self, history: Inputs) -> Lesson[PayloadNet]:
        raise InputError("the net for payloads is a classifier, and cannot learn without labels")

    def logits(self, net: PayloadNet, inputs: Inputs) -> Tensor:
        return net.classify(net.embed(inputs[PAYLOAD]))

    def settle(self, net: PayloadNet, usual: Usual) -> None:
        """A mean and a covariance, unlike prototypes, keep no single row's embedding."""
        drawn = torch.multinomial(usual.chances, _USUAL_ROWS, replacement=True)
        rows = drawn.bincount().nonzero()[:, 0]
        counts = drawn.bincount()[rows]
        embeddings = in_parts(
            take(usual.inputs, rows),
            lambda part: net.embed(part[PAYLOAD]),
            rows_at_once=_ROWS_AT_ONCE,
        ).double()
        covariance = embeddings.T.cov(correction=0, fweights=counts)
        variances = covariance.diagonal()
        variances += _SHRINKAGE * variances.mean() + _LEAST_VARIANCE
        net.usual_mean.copy_(counts.double() @ embeddings / _USUAL_ROWS)
        net.usual_whitening.copy_(torch.linalg.cholesky(covariance).inverse().T)

    def describe(self, net: PayloadNet) -> dict[str, Any]:
        return dict(_SHAPE_AS_JSON.dump_python(net.shape, mode="json"))

    def blank_net(self, description: Mapping[str, Any]) -> PayloadNet:
        return PayloadNet(_SHAPE_AS_JSON.validate_python(description))
