"""How the flow meter, host context and rules become machine code.

Compiled functions allocate nothing, so they are built without numba's reference counting,
which would otherwise cost two atomic operations for each array in each call.
"""

import hashlib
import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core.caching import FunctionCache
from numba.extending import intrinsic
from numpy.typing import DTypeLike, NDArray

from tocsin.records import file_measures, flows, limits

Bytes: TypeAlias = NDArray[np.uint8]
Array: TypeAlias = NDArray[Any]
# One element of a structured array. Compiled code reaches its fields as attributes.
Record: TypeAlias = Any

_Function = TypeVar("_Function", bound=Callable[..., Any])

_CACHE_LINE_BYTES = 64
_PAGE_BYTES = 4096
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_numba: Any = numba


@cache
def _fingerprint(package: Path) -> str:
    """Changes with anything that could be compiled into a function of this package."""
    digest = hashlib.sha256(str(_numba.config.BOUNDSCHECK).encode())
    shared = [
        Path(name) for name in (__file__, file_measures.__file__, flows.__file__, limits.__file__)
    ]
    for path in sorted(package.glob("*.py")) + shared:
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


class _QuickCache(FunctionCache):  # type: ignore[misc]
    """Loads machine code without first importing all that numba needs to compile some.

    That takes a quarter of a short scan, and only code that allocates depends on it.
    """

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, target_context)


def entry_point(function: _Function) -> _Function:
    """Compiles a function that Python calls, and keeps the result on disk."""
    # numba names its cache after the function, and notices changes to that function's file alone.
    function.__qualname__ += f"_{_fingerprint(Path(inspect.getfile(function)).parent)}"
    dispatcher = _numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # with no folder to write to, each run compiles afresh
        dispatcher._cache = _QuickCache(function)
    return cast(_Function, dispatcher)


def inlined(function: _Function) -> _Function:
    """Compiles a function that only compiled code calls, into each of its callers."""
    compile_ = _numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)
    return cast(_Function, compile_(function))


# Widens an integer, whatever its sign. numba would mix signed and unsigned ones as floats.
signed = cast(Callable[[Any], int], np.int64)


def aligned_zeros(count: int, dtype: DTypeLike) -> Array:
    """An array that starts on a page. It takes up memory only as it is written to."""
    size = count * np.dtype(dtype).itemsize
    raw = np.zeros(size + _PAGE_BYTES, np.uint8)
    start = -raw.ctypes.data % _PAGE_BYTES
    return raw[start : start + size].view(dtype)


def _prefetch(_typing: Any, array: Any, position: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        pointer, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        start = builder.bitcast(builder.gep(data, [arguments[1]]), pointer)
        shape = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [pointer], shape)
        for offset in range(0, context.get_abi_sizeof(data.type.pointee), _CACHE_LINE_BYTES):
            address = builder.gep(start, [word(offset)])
            builder.call(hint, [address, word(0), word(3), word(1)])  # read, keep near, data

    return _numba.void(array, _numba.int64), generate


# Asks for an array's element to be cached. It reads nothing, so any position is safe.
prefetch: Callable[[Array, int], None] = cast(Any, intrinsic)(_prefetch)
