import numpy as np
import polars as pl
import pytest
import torch

from tocsin.features.feature import Feature
from tocsin.features.tabular import TableEncoder
from tocsin.learning.architecture import Usual
from tocsin.learning.fit import architecture_for, as_tensors
from tocsin.learning.loop import repeatable
from tocsin.learning.replay.growth import grown

FEATURES = [Feature("a", "a"), Feature("b", "b"), *(Feature(n, n, is_category=True) for n in "cd")]


def table(a, b, c):
    return pl.DataFrame({"a": a, "b": np.resize(b, len(a)), "c": np.resize(c, len(a)), "d": "x"})


@pytest.mark.parametrize("method", ["default", "mlp"])
def test_a_grown_net_answers_as_before_and_tells_new_values_apart(method):
    old = table(np.arange(1.0, 41), [0.0], ["tcp", "udp"])
    new = table(np.array([1e3, 1e3, 1e6, 1e6]), [-3.0, 5.0], ["icmp", "gre"])
    encoder = TableEncoder.fit(old, FEATURES)
    rows, news = as_tensors(encoder.encode(old)), encoder.encode(new)
    with repeatable(0):
        usual = Usual(rows, torch.ones(40))
        net = architecture_for(encoder, method).new_net((True, False), usual)
        bigger = grown(net, (True, False, False), encoder.recounted(news))
    for inputs in (rows, as_tensors(news)):
        before, after = (own.layers(own.coding(**inputs)).logits for own in (net, bigger))
        torch.testing.assert_close(after[:, :, :2], before)
        torch.testing.assert_close(after[:, :, 2], before.mean(2))
        torch.testing.assert_close(bigger(**inputs).anomaly, net(**inputs).anomaly)
    seen = [own.coding(**as_tensors(news)).signals.T.unique(dim=0) for own in (net, bigger)]
    assert [len(signals) for signals in seen] == [4 if method == "mlp" else 1, 4]
    assert bigger.shape.coding.slots == (5, 2)
