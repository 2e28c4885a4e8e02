"""For compiled code: 64 bytes tested at once, giving a bit for each, the first byte lowest."""

from collections.abc import Callable
from typing import Any, TypeAlias, cast

import numba
from llvmlite import ir
from numba.extending import intrinsic

from tocsin.compiled import Bytes

BLOCK_BYTES = 64
# An unsigned 64-bit integer. numba would mix it with a signed one as floats.
Mask: TypeAlias = Any

_numba: Any = numba
_intrinsic: Any = intrinsic


def _between(_typing: Any, array: Any, position: Any, low: Any, high: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        block, lane = ir.VectorType(ir.IntType(8), BLOCK_BYTES), ir.IntType(32)

        def repeated(value: Any) -> Any:
            first = builder.insert_element(block(None), value, lane(0))
            return builder.shuffle_vector(first, first, ir.VectorType(lane, BLOCK_BYTES)(None))

        data = context.make_array(array)(context, builder, arguments[0]).data
        start = builder.bitcast(builder.gep(data, [arguments[1]]), block.as_pointer())
        above = builder.sub(builder.load(start, align=1), repeated(arguments[2]))
        span = repeated(builder.sub(arguments[3], arguments[2]))
        return builder.bitcast(builder.icmp_unsigned("<=", above, span), ir.IntType(BLOCK_BYTES))

    return _numba.uint64(array, _numba.int64, _numba.uint8, _numba.uint8), generate


def _counter(instruction: Callable[[Any, Any], Any]) -> Callable[[Mask], int]:
    def count(_typing: Any, mask: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return instruction(builder, arguments[0])

        return _numba.int64(_numba.uint64), generate

    return cast(Callable[[Mask], int], _intrinsic(count))


# Which bytes of a block lie from `low` to `high`. The whole block must be within the array.
between: Callable[[Bytes, int, int, int], Mask] = _intrinsic(_between)
ones = _counter(lambda builder, mask: builder.ctpop(mask))
zeros_below = _counter(lambda builder, mask: builder.cttz(mask, ir.IntType(1)(0)))
zeros_above = _counter(lambda builder, mask: builder.ctlz(mask, ir.IntType(1)(0)))
