"""What an ONNX file may hold. It is a program, and nobody vouches for it."""

from collections.abc import Iterator
from typing import Any

import onnx

from tocsin.readers.files.opening import open_regular
from tocsin.records.errors import InputError, ModelError

FILE_BYTES, NODES = 512 << 20, 100_000
_STANDARD = {"": "", "ai.onnx": "", "ai.onnx.ml": "ai.onnx.ml"}
_NOT_ONNX = (
    "it is not an ONNX model, or it is damaged. Tocsin never unpickles: export a PyTorch model to "
    "ONNX, or load it yourself and pass it to `tocsin.audit`"
)


def read_vetted(path: str) -> tuple[bytes, onnx.ModelProto]:
    try:
        file, status = open_regular(path)
    except InputError as error:
        raise ModelError(f"it cannot be read ({error})") from None
    with file:
        if status.st_size > FILE_BYTES:
            raise ModelError(f"it is larger than {FILE_BYTES >> 20} MiB")
        content = file.read(status.st_size)
    try:
        model = onnx.load_model_from_string(content)
    except Exception:  # protobuf's errors depend on its backend
        raise ModelError(_NOT_ONNX) from None
    if not model.graph.output:
        raise ModelError(_NOT_ONNX)
    _vet(model)
    return content, model


def _vet(model: onnx.ModelProto) -> None:
    functions, nodes = {(function.domain, function.name) for function in model.functions}, 0
    for part in _parts(model):
        if isinstance(part, onnx.TensorProto):
            if part.external_data or part.data_location == onnx.TensorProto.EXTERNAL:
                raise ModelError(
                    "it keeps weights in other files, which Tocsin does not open. Save it as one "
                    "file, as `torch.onnx.export(..., external_data=False)` does"
                )
        elif isinstance(part, onnx.NodeProto):
            if (nodes := nodes + 1) > NODES:
                raise ModelError(f"it has more than {NODES:,} operators")
            domain = _STANDARD.get(part.domain)
            is_standard = domain is not None and onnx.defs.has(part.op_type, domain)
            # A function of its own consists of operators, which are vetted in their turn.
            is_own = (part.domain, part.op_type) in functions and not _is_runtimes(part.domain)
            if not (is_standard or is_own):
                name = f"{part.domain}.{part.op_type}".lstrip(".")
                raise ModelError(f"it uses {name[:80]!r}, and only ONNX's own operators are run")


def _is_runtimes(domain: str) -> bool:
    """ONNX Runtime would prefer an operator of its own to a function with that name."""
    return domain in _STANDARD or domain.startswith(("com.m", "ai.onnx", "org.pytorch"))


def _parts(message: Any) -> Iterator[Any]:
    """Every message at any depth, since tensors and graphs may lie within attributes."""
    yield message
    if not isinstance(message, onnx.TensorProto):
        for field, value in message.ListFields():
            if field.message_type:
                for part in [value] if hasattr(value, "ListFields") else value:
                    yield from _parts(part)
