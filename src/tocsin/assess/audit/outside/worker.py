"""The process in which an ONNX file is read and run, within limits of memory and time.

Standard operators are enough to loop for ever, or to ask for all the memory there is.
"""

import faulthandler
import json
import math
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from tocsin.records.errors import ModelError

MEMORY_BYTES = 4 << 30
MOST_SCORES, MOST_FIXED_ROWS = 32_768, 4_096
_HEAD_BYTES, _ARRAY_BYTES = 4 << 20, 1 << 28
_TYPES = {"float": "float32", "double": "float64", "string": "str"}

Arrays = dict[str, NDArray[Any]]


def send(stream: IO[bytes], head: Mapping[str, Any], arrays: Arrays) -> None:
    """A line of JSON, and then the arrays' bytes. Nothing is pickled."""
    forms = [(name, array.dtype.str, array.shape) for name, array in arrays.items()]
    stream.write(json.dumps({**head, "arrays": forms}).encode() + b"\n")
    stream.writelines(array.tobytes() for array in arrays.values())
    stream.flush()


def receive(stream: IO[bytes]) -> tuple[dict[str, Any], Arrays]:
    """Raises a `ValueError` if the other side has gone."""
    head, arrays = json.loads(stream.readline(_HEAD_BYTES)), {}
    for name, dtype, shape in head["arrays"]:
        size = min(np.dtype(dtype).itemsize * math.prod(shape), _ARRAY_BYTES)
        arrays[name] = np.frombuffer(stream.read(size), dtype).reshape(shape)
    return head, arrays


class Graph:
    """A vetted model. `description` is what the other side may know of it."""

    def __init__(self, path: str) -> None:
        import onnxruntime

        from tocsin.assess.audit.outside.vetting import read_vetted

        content, model = read_vetted(path)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        # Or a file could pass as ONNX above, and be read here in the runtime's own format.
        options.add_session_config_entry("session.load_model_format", "ONNX")
        self._session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        inputs = self._session.get_inputs()
        self._rows = max((_size(one.shape[0]) or 0 for one in inputs if one.shape), default=0)
        if self._rows > MOST_FIXED_ROWS:
            raise ModelError(f"it takes {self._rows:,} records at a time, over {MOST_FIXED_ROWS:,}")
        named = [
            [name.decode(errors="replace") for name in one.strings] or list(map(str, one.ints))
            for node in model.graph.node
            for one in node.attribute
            if one.name.startswith("classlabels_")
        ]
        self.description = {
            "inputs": [(i.name, _type(i.type), list(map(_size, i.shape))) for i in inputs],
            "outputs": [(one.name, _type(one.type)) for one in self._session.get_outputs()],
            "classes": named[-1] if named else [],
        }

    def run(self, output: str, feeds: Arrays) -> tuple[list[str], NDArray[Any]]:
        """The output's own names for its columns, if it has any, and [records, columns]."""
        count = len(next(iter(feeds.values())))
        step, names, parts = self._rows or count, [], []
        for start in range(0, count, step):
            # A fixed batch is filled up with its last record.
            rows = np.arange(start, start + step).clip(max=count - 1)
            (answer,) = self._session.run([output], {n: a[rows] for n, a in feeds.items()})
            if isinstance(answer, list):  # of maps, as skl2onnx makes by default
                names, answer = list(map(str, answer[0])), [list(row.values()) for row in answer]
            answer = np.asarray(answer)
            if step > 1 and answer.shape[:1] != (step,):
                raise ModelError(f"its {output!r} is {list(answer.shape)} for {step} records")
            if answer.size > step * MOST_SCORES:
                raise ModelError(f"its {output!r} has over {MOST_SCORES:,} values for each record")
            parts.append(answer.reshape(step, -1))
        answers = np.concatenate(parts)[:count]
        return names, answers.astype(str) if answers.dtype == object else answers


def _size(declared: object) -> int | None:
    return declared if isinstance(declared, int) and declared > 0 else None


def _type(declared: str) -> str:
    name = declared.removeprefix("tensor(").removesuffix(")")
    return _TYPES.get(name, name)


def _confine() -> None:
    if sys.platform != "win32":
        import resource

        for kind, most in ((resource.RLIMIT_DATA, MEMORY_BYTES), (resource.RLIMIT_CORE, 0)):
            with suppress(ValueError, OSError):  # it is already lower
                resource.setrlimit(kind, (most, most))


def main() -> None:
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    _confine()
    graph = None
    while True:
        request, feeds = receive(sys.stdin.buffer)
        # This ends the process from outside Python, even if the audit has been killed meanwhile.
        faulthandler.dump_traceback_later(request["wait_s"], exit=True)
        try:
            if graph is None:
                graph = Graph(request["path"])
                send(answers, graph.description, {})
            else:
                names, values = graph.run(request["output"], feeds)
                send(answers, {"classes": names}, {"values": values})
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            send(answers, {"error": " ".join(str(error).split())[:400] or "out of memory"}, {})
        faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    main()
