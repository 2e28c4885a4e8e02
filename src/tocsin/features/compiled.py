"""How the loops of host context and of rules become machine code.

They allocate nothing, so they are built without numba's reference counting, which would cost two
atomic operations for each array in each call. numba notices changes to a function's own file
alone, so a kernel takes whatever another file defines as an argument.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias, TypeVar, cast

import numba
from llvmlite import ir
from numba.extending import intrinsic
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
# One element of a structured array. Compiled code reaches its fields as attributes.
Record: TypeAlias = Any

_Function = TypeVar("_Function", bound=Callable[..., Any])
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_numba: Any = numba


def entry_point(function: _Function) -> _Function:
    """Compiles a function that Python calls, and keeps the result on disk if it can."""
    dispatcher = _numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):
        dispatcher.enable_caching()
    return cast(_Function, dispatcher)


def compiled(function: _Function) -> _Function:
    """Compiles a function that only compiled code calls, into each of its callers."""
    dispatcher = _numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)
    return cast(_Function, dispatcher)


def _prefetch(_typing: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        byte_pointer, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        element = builder.gep(
            context.make_array(array)(context, builder, arguments[0]).data, [arguments[1]]
        )
        for_writing, keep_longest, is_data = word(1), word(3), word(1)
        operands = [builder.bitcast(element, byte_pointer), for_writing, keep_longest, is_data]
        shape = ir.FunctionType(ir.VoidType(), [operand.type for operand in operands])
        builder.call(
            builder.module.declare_intrinsic("llvm.prefetch", [byte_pointer], shape), operands
        )

    return _numba.void(array, _numba.intp), generate


# Starts to load one element of a contiguous array into the cache. It cannot fault.
prefetch: Callable[[Array, int], None] = cast(Any, intrinsic)(_prefetch)
