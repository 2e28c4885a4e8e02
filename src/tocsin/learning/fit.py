"""Trains a scorer, and rebuilds a stored one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import safetensors.torch
import torch
from numpy.typing import NDArray
from torch import nn

from tocsin.features.tabular import TableEncoder
from tocsin.nets.scorer import to_onnx
from tocsin.nets.tabular import TableNet

METHODS = ("default", "mlp")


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


def fit_scorer(
    encoder: TableEncoder,
    inputs: dict[str, NDArray[Any]],
    *,
    classes: NDArray[Any] | None,
    benign: Sequence[bool],
    method: str = "default",
    seed: int,
    progress: Callable[[int, int], None] | None = None,
) -> FittedScorer:
    """Trains a scorer on encoded rows."""
    rows = {name: torch.tensor(array) for name, array in inputs.items()}
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        net = TableNet(len(encoder.numbers), len(encoder.categories), list(benign))
        logs = rows["numbers"].clamp(-1e30, 1e30)
        logs = logs.sign() * logs.abs().log1p()
        net.centre = logs.nanmean(0).nan_to_num()
        net.spread = (logs - net.centre).square().nanmean(0).sqrt().nan_to_num().clamp(min=0.1)
        picked = torch.randint(len(logs), (64,))
        net.prototypes = net.code(*(tensor[picked] for tensor in rows.values()))[0]
        optimizer = torch.optim.Adam(net.parameters(), 2e-3)
        for step in range(0 if classes is None else 600):
            assert classes is not None
            picked = torch.randint(len(logs), (256,))
            logits = net(*(tensor[picked] for tensor in rows.values())).logits[:, 0]
            loss = nn.functional.cross_entropy(logits, torch.tensor(classes[picked]).long())
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            optimizer.step()
            if progress:
                progress(step + 1, 600)
    torch.set_num_threads(threads)
    onnx = to_onnx(net.eval(), {name: tensor[:2] for name, tensor in rows.items()})
    return FittedScorer({"benign": list(benign)}, safetensors.torch.save(net.state_dict()), onnx)


def rebuild(encoder: TableEncoder, net: dict[str, Any], weights: bytes) -> nn.Module:
    """The PyTorch net that a `FittedScorer` was made from."""
    module = TableNet(len(encoder.numbers), len(encoder.categories), net["benign"])
    module.load_state_dict(safetensors.torch.load(weights))
    return module.eval()
