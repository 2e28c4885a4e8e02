"""A PyTorch module as a classifier, on loan: it is handed back as it was."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import chain

import torch
from torch import Tensor, nn

from tocsin.assess.audit.outside.interface import Feeds, Port
from tocsin.records.errors import ModelError

_VALUES_AT_ONCE = 1 << 18


@contextmanager
def borrowed(module: nn.Module, output: str | None = None) -> Iterator["ModuleClassifier"]:
    """In evaluation mode and frozen, so that training a GAN against it leaves it no gradients."""
    if any(map(nn.parameter.is_lazy, _tensors(module))):
        raise ModelError(
            "the module has lazy layers without weights; train it, or load its weights"
        )
    modes = [(part, part.training) for part in module.modules() if hasattr(part, "training")]
    buffers = [(p, *named) for p in module.modules() for named in p.named_buffers(recurse=False)]
    # Even in evaluation, observers of quantisation and embeddings with a `max_norm` change these.
    values = [(tensor, tensor.detach().clone()) for tensor in _tensors(module)]
    learning = [tensor for tensor in _tensors(module) if tensor.requires_grad and tensor.is_leaf]
    try:
        for tensor in learning:
            tensor.requires_grad_(False)
        # Not `eval()`: exported modules refuse it, and some adapters merge their weights in it.
        for part, _ in modes:
            part.training = False
        yield ModuleClassifier(module, output)
    finally:
        for tensor in learning:
            tensor.requires_grad_()
        for part, mode in modes:
            part.training = mode
        for part, name, buffer in buffers:
            setattr(part, name, buffer)
        for tensor, value in values:
            if not torch.equal(tensor, value):
                tensor.data = value


class ModuleClassifier:
    sort = "PyTorch module"
    ports: tuple[Port, ...] = (Port("input", "any"),)
    classes: tuple[str, ...] = ()

    def __init__(self, module: nn.Module, output: str | None) -> None:
        self._module, self._output = module, output or "logits"
        self._like = next((t for t in _tensors(module) if t.is_floating_point()), torch.empty(0))

    def __call__(self, feeds: Feeds) -> Tensor:
        given: Tensor = feeds["input"]
        dtype = self._like.dtype if given.is_floating_point() else given.dtype
        with torch.set_grad_enabled(given.requires_grad):
            # A copy, since a module may normalise its input in place.
            given = given.to(self._like.device, dtype, copy=True).contiguous()
            parts = torch.split(given, max(_VALUES_AT_ONCE // given[0].numel(), 1))
            return torch.cat([self._scores(part.clone()) for part in parts]).cpu().float()

    def labels(self, feeds: Feeds) -> None:
        return None

    def _scores(self, batch: Tensor) -> Tensor:
        try:
            answer = self._module(batch)
        except Exception as error:  # the user's own code may raise anything
            shape = list(batch.shape)
            raise ModelError(f"the module fails on a batch of {shape}: {error!s:.300}") from error
        if isinstance(answer, Mapping):
            answer = answer.get(self._output)
        elif not isinstance(answer, Tensor):
            first = answer[0] if isinstance(answer, tuple | list) and answer else None
            answer = getattr(answer, self._output, first)
        if not isinstance(answer, Tensor) or not answer.is_floating_point():
            raise ModelError("the module gives no tensor of scores; name it with `output=`")
        answer = answer.reshape(1, -1) if len(batch) == 1 else answer  # it may have been squeezed
        if answer.shape[:1] != batch.shape[:1]:
            raise ModelError(f"the module gives {list(answer.shape)} for {len(batch)} records")
        return answer.reshape(len(batch), -1)


def _tensors(module: nn.Module) -> Iterator[Tensor]:
    return chain(module.parameters(), module.buffers())
