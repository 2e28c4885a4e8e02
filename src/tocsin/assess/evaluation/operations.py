"""The arithmetic in an ONNX graph, counted from the shapes that one real run gives its tensors."""

import math
from collections.abc import Mapping
from typing import Any

import onnx

from tocsin.features.streams import Arrays
from tocsin.model.scorer import Scorer

Shapes = Mapping[str, tuple[int, ...]]

_ABOUT_SHAPES = frozenset({"Shape", "Size"})
_MOVING = frozenset(
    "Cast Concat ConstantOfShape Expand Flatten Gather GatherElements GatherND Identity Pad "  # noqa: SIM905
    "Reshape ScatterElements ScatterND Slice Split Squeeze Tile Transpose Unsqueeze".split()
)
_READING_ALL = ("Reduce", "Global", "Arg", "TopK")


def parameters(graph: bytes) -> int:
    """The numbers that the graph stores as weights."""
    return sum(math.prod(tensor.dims) for tensor in onnx.load_from_string(graph).graph.initializer)


def operations(graph: bytes, arrays: Arrays) -> int:
    """For all these rows together. A multiplication and its addition count as two.

    Moving data is free, and so is whatever does not depend on the rows' values.
    """
    model = onnx.load_from_string(graph)
    varying, counted = set(arrays), []
    for node in model.graph.node:
        if node.op_type not in _ABOUT_SHAPES and not varying.isdisjoint(node.input):
            varying.update(filter(None, node.output))
            if node.op_type not in _MOVING:
                counted.append(node)
    shapes = {tensor.name: tuple(tensor.dims) for tensor in model.graph.initializer}
    shapes |= {name: array.shape for name, array in arrays.items()}
    used = {name for node in counted for name in (*node.input, *node.output) if name}
    names = sorted(used - shapes.keys())
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    tensors = Scorer(model.SerializeToString()).fetch_once(arrays, names)
    shapes |= {name: tensor.shape for name, tensor in zip(names, tensors, strict=True)}
    return sum(_of_node(node, shapes) for node in counted)


def _of_node(node: onnx.NodeProto, shapes: Shapes) -> int:
    settings: dict[str, Any] = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
    first = shapes[node.input[0]]
    results = math.prod(shapes[next(filter(None, node.output))])
    match node.op_type:
        case "MatMul":
            return 2 * results * first[-1]
        case "Gemm":
            return 2 * results * first[0 if settings.get("transA") else 1]
        case "Conv":
            return 2 * results * math.prod(shapes[node.input[1]][1:])
        case "LSTM" | "GRU":  # each weight once for each step of each row
            weights = sum(math.prod(shapes[name]) for name in node.input[1:3])
            return 2 * first[0] * first[1] * weights
        case "MaxPool" | "AveragePool":
            return results * int(math.prod(settings["kernel_shape"]))
    return math.prod(first) if node.op_type.startswith(_READING_ALL) else results
