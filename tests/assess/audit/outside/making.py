"""Tiny classifiers whose answers are known, and synthetic records for them."""

from contextlib import contextmanager

import numpy as np
import onnx
import polars as pl
from onnx import TensorProto, helper, numpy_helper

from tocsin.assess.audit.options import AuditOptions
from tocsin.assess.audit.outside import run
from tocsin.assess.audit.outside.interface import Interface

COLOURS = ["blue", "green", "red"]
node = helper.make_node


def tensor(name, shape, dtype=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, dtype, shape)


def saved(path, nodes, inputs, outputs, **constants):
    given = [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()]
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 3)]
    graph = helper.make_graph(nodes, "test", inputs, outputs, given)
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=9), path)
    return path


def table(rows=120):
    """A scan has a `spread` of 0.6 or more, and the rest 0.4 or less."""
    is_scan = np.arange(rows) % 2 == 1
    spread = np.linspace(0, 0.4, rows) + 0.6 * is_scan
    noise = np.random.default_rng(0).random(rows)
    return pl.DataFrame(
        {"noise": noise, "spread": spread, "label": np.where(is_scan, "scan", "normal")}
    )


def pictures(count=60, side=8):
    """[count, side, side, 3] of bytes, each tinted in one of the `COLOURS`, and its place there."""
    labels = np.arange(count) % 3
    values = np.random.default_rng(0).integers(90, 110, (count, side, side, 3))
    return (values + 14 * np.eye(3, dtype=int)[2 - labels][:, None, None]).astype(np.uint8), labels


@contextmanager
def examined(model, inputs, label="label", benign=(), constraints=None, **interface):
    options = AuditOptions(label, benign, constraints=constraints)
    with run.examined(model, inputs, Interface(**interface), options) as (_, _, found):
        yield found


def accuracy(*arguments, **options):
    with examined(*arguments, **options) as found:
        target = found.target
        return float((target.answers(target.rows) == target.own_classes).float().mean())
