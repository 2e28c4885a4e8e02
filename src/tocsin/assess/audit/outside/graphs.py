"""An ONNX file as a classifier, known only by its scores."""

import os
import re
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tocsin.assess.audit.outside import worker
from tocsin.assess.audit.outside.interface import TEXT, Feeds, Port
from tocsin.records import wording
from tocsin.records.errors import ModelError

# For loading, and for each batch.
WAIT_S = 60.0

# -P keeps the current folder, from which the file may have come, off the worker's import path.
_COMMAND = (sys.executable, "-P", "-m", worker.__name__)
_ENVIRONMENT = {"ORT_DISABLE_TELEMETRY": "1", "OPENBLAS_NUM_THREADS": "1"}
_VALUES_AT_ONCE, _ROWS_AT_ONCE = 1 << 17, 2_048
_TAKEN = re.compile(rf"float(16|32|64)|u?int(8|16|32|64)|bool|{TEXT}")
_SCORES, _DECISIONS = re.compile(r"float\d\d|seq\(map.*"), re.compile(rf"int\d\d|{TEXT}")


@contextmanager
def opened(path: str, output: str | None = None) -> Iterator["GraphClassifier"]:
    if not Path(path).exists():
        raise ModelError(f"{path} does not exist")
    imports = os.pathsep.join(folder for folder in sys.path if folder)
    process = subprocess.Popen(
        _COMMAND,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env={**os.environ, **_ENVIRONMENT, "PYTHONPATH": imports},
    )
    try:
        yield GraphClassifier(process, path, output)
    finally:
        process.kill()
        with suppress(OSError):
            process.communicate()


class GraphClassifier:
    sort = "ONNX model"

    def __init__(self, process: "subprocess.Popen[bytes]", path: str, output: str | None) -> None:
        self._process, self._path = process, path
        said, _ = self._ask({"path": path}, {})
        self.classes: tuple[str, ...] = tuple(said["classes"])
        self.ports: tuple[Port, ...] = tuple(
            Port(name, dtype, tuple(shape[1:]) if shape else None)
            for name, dtype, shape in said["inputs"]
        )
        if not self.ports or not all(_TAKEN.fullmatch(port.dtype) for port in self.ports):
            raise self._error("its inputs are not all tensors of numbers or text")
        outputs = dict(said["outputs"])
        self._scores = self._chosen([n for n in outputs if _SCORES.fullmatch(outputs[n])], output)
        decisions = (
            n for n in outputs if _DECISIONS.fullmatch(outputs[n]) and "label" in n.lower()
        )
        self._decisions = next(decisions, None)

    def __call__(self, feeds: Feeds) -> Tensor:
        return torch.from_numpy(self._fetch(self._scores, feeds).astype(np.float32))

    def labels(self, feeds: Feeds) -> list[Any] | None:
        return self._fetch(self._decisions, feeds)[:, 0].tolist() if self._decisions else None

    def _chosen(self, names: Sequence[str], wanted: str | None) -> str:
        if not names:
            raise self._error("it gives labels but no scores; export it with its probabilities")
        if wanted is not None:
            fitting = [[name for name in names if name == wanted]]
        else:
            words = ("", "logit", "prob", "score")
            fitting = [[name for name in names if word in name.lower()] for word in words]
        if found := next((some[0] for some in fitting if len(some) == 1), None):
            return found
        listed = wording.listing([repr(name[:40]) for name in names], 12)
        raise self._error(f"say with --output which of these holds its scores: {listed}")

    def _fetch(self, output: str, feeds: Feeds) -> NDArray[Any]:
        arrays = {port.name: _typed(feeds[port.name], port.dtype) for port in self.ports}
        values, parts = sum(array[0].size for array in arrays.values()), []
        step = min(max(_VALUES_AT_ONCE // values, 1), _ROWS_AT_ONCE)
        for start in range(0, len(arrays[self.ports[0].name]), step):
            batch = {name: array[start : start + step] for name, array in arrays.items()}
            said, answer = self._ask({"output": output}, batch)
            self.classes = tuple(said["classes"]) or self.classes
            parts.append(answer["values"])
        if len({part.shape[1] for part in parts}) > 1:
            raise self._error("its number of scores changes from one batch to the next")
        return np.concatenate(parts)

    def _ask(
        self, head: Mapping[str, Any], arrays: worker.Arrays
    ) -> tuple[dict[str, Any], worker.Arrays]:
        assert self._process.stdin and self._process.stdout
        try:
            worker.send(self._process.stdin, {**head, "wait_s": WAIT_S}, arrays)
            said, answer = worker.receive(self._process.stdout)
        except (OSError, ValueError):
            raise self._error(
                f"it crashed, or took over {WAIT_S:g} s or {worker.MEMORY_BYTES >> 30} GiB at once"
            ) from None
        if "error" in said:
            raise self._error(said["error"])
        return said, answer

    def _error(self, why: str) -> ModelError:
        return ModelError(f"{self._path}: {why}")


def _typed(given: Tensor | NDArray[Any], dtype: str) -> NDArray[Any]:
    if not isinstance(given, Tensor):
        return given
    array = given.detach().numpy()
    return (array if dtype.startswith("float") else array.round()).astype(dtype)
