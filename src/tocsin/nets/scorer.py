"""What every scoring net returns, and its export to ONNX."""

import io
import warnings
from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn

ONNX_OPSET = 17


class Scores(NamedTuple):
    """A scorer's outputs.

    Attributes:
        logits: [rows, members, classes]. Without labels there is one class.
        anomaly: [rows], how far a row is from the usual ones.
        embedding: [rows, width].
        score: [rows], the figure to rank by. Higher is worse.
    """

    logits: Tensor
    anomaly: Tensor
    embedding: Tensor
    score: Tensor


def to_onnx(net: nn.Module, example: Mapping[str, Tensor]) -> bytes:
    """The net as an ONNX graph that takes any number of rows.

    Args:
        example: A few rows of each input, in the order of the net's arguments.
    """
    graph = io.BytesIO()
    with warnings.catch_warnings():
        # The tracing exporter announces its retirement, but is a hundred times quicker.
        warnings.simplefilter("ignore", DeprecationWarning)
        torch.onnx.export(
            net,
            tuple(example.values()),
            graph,  # type: ignore[arg-type]
            input_names=list(example),
            output_names=list(Scores._fields),
            dynamic_axes={name: {0: "rows"} for name in (*example, *Scores._fields)},
            opset_version=ONNX_OPSET,
            dynamo=False,
        )
    return graph.getvalue()
