"""A stored net, run by ONNX Runtime."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tocsin.features.streams import Arrays
from tocsin.records.errors import ModelError

# A net for files also gives [rows, 3] of the likeness and of the places of its nearest exemplars.
NEAREST_OUTPUTS = ("likeness", "nearest")


class Outputs(NamedTuple):
    score: NDArray[np.float32]  # [rows]
    anomaly: NDArray[np.float32]  # [rows]
    logits: NDArray[np.float32]  # [rows, members, classes]


class Scorer:
    def __init__(self, graph: bytes, rows_per_run: int = 1024) -> None:
        self._rows_per_run = rows_per_run
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, on import
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        try:
            self._session = onnxruntime.InferenceSession(
                graph, options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise ModelError(f"the scorer cannot be loaded: {error}") from error
        self._inputs = [given.name for given in self._session.get_inputs()]

    def run(self, arrays: Arrays) -> Outputs:
        return Outputs(*self.fetch(arrays, Outputs._fields))

    def fetch(self, arrays: Mapping[str, NDArray[Any]], names: Sequence[str]) -> list[NDArray[Any]]:
        """The outputs of these names. Every input and output has a row for each record."""
        rows, step = len(arrays[self._inputs[0]]), self._rows_per_run
        parts = [
            self.fetch_once({n: arrays[n][start : start + step] for n in self._inputs}, names)
            for start in range(0, rows, step)
        ]
        outputs = [np.concatenate(pieces) for pieces in zip(*parts, strict=True)]
        if "score" in names and not np.isfinite(outputs[names.index("score")]).all():
            raise ModelError("the model gave a score that is not a number; train it again")
        return outputs

    def fetch_once(self, arrays: Arrays, names: Sequence[str]) -> list[NDArray[Any]]:
        """In a single run, so the outputs may have any shape."""
        return list(self._session.run(names, {name: arrays[name] for name in self._inputs}))
