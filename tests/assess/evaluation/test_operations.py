import numpy as np
import pytest
import torch
from torch import nn

from tocsin.assess.evaluation.operations import operations, parameters
from tocsin.nets.scorer import to_onnx


class Net(nn.Module):
    def __init__(self, *layers):
        super().__init__()
        self.layers = nn.Sequential(*layers)

    def forward(self, rows):
        outputs = self.layers(rows)
        return (outputs[0] if isinstance(outputs, tuple) else outputs,)


@pytest.mark.parametrize(
    ("net", "shape", "weights", "by_hand"),
    [
        (Net(nn.Linear(5, 7), nn.ReLU(), nn.Linear(7, 2)), (5,), 42 + 16, 2 * 35 + 7 + 2 * 14),
        (Net(nn.Linear(5, 7, bias=False)), (3, 5), 35, 2 * 3 * 35),
        (Net(nn.Conv2d(2, 4, 3), nn.MaxPool2d(2)), (2, 8, 8), 76, 2 * 144 * 18 + 36 * 4),
        (Net(nn.LSTM(3, 4, batch_first=True)), (6, 3), 16 * 7 + 32, 2 * 6 * 16 * 7),
    ],
)
def test_counts_are_those_made_by_hand(net, shape, weights, by_hand):
    graph = to_onnx(net, {"rows": torch.zeros(2, *shape)}, ["out"])
    assert parameters(graph) == weights
    assert operations(graph, {"rows": np.zeros((16, *shape), np.float32)}) == 16 * by_hand
