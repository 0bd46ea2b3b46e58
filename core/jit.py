"""How every kernel is compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic

_Function = TypeVar("_Function", bound=Callable[..., Any])

NEAR_LANES = 16
ABOVE_LANES = 32

# Without "nnan" and "ninf", so that infinity stays usable as a bound.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}


def kernel(function: _Function) -> _Function:
    """Serial and without the GIL: callers bring their own threads or processes.

    Loops vectorize only with unsigned indices, or indices that plainly start at zero: numba otherwise
    guards each access for negative ones. Its cache misses edits to a callee in another file.
    """
    compiled = numba.njit(cache=True, nogil=True, fastmath=_FAST_MATH, error_model="numpy")(function)
    return cast(_Function, compiled)


def _emit_popcount(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.ctpop(arguments[0])


def _emit_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.inttoptr(arguments[0], context.get_value_type(signature.return_type))


def _emit_prefetch(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    byte, word = ir.IntType(8).as_pointer(), ir.IntType(32)
    function = builder.module.declare_intrinsic(
        "llvm.prefetch", [byte], ir.FunctionType(ir.VoidType(), [byte, *[word] * 3])
    )
    builder.call(
        function, [builder.inttoptr(arguments[0], byte), word(0), word(3), word(1)]
    )  # to read, keep, data
    return context.get_dummy_value()


def _emit_near(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    address, bits, limit = arguments
    vector = ir.VectorType(ir.IntType(64), NEAR_LANES)

    def repeated(value: Any) -> Any:
        first = builder.insert_element(vector(ir.Undefined), value, ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), NEAR_LANES)(None))

    count = get_or_insert_function(
        builder.module, ir.FunctionType(vector, [vector]), f"llvm.ctpop.v{NEAR_LANES}i64"
    )
    stored = builder.load(builder.inttoptr(address, vector.as_pointer()), align=8)
    close = builder.icmp_signed(
        "<=", builder.call(count, [builder.xor(stored, repeated(bits))]), repeated(limit)
    )
    return builder.zext(builder.bitcast(close, ir.IntType(NEAR_LANES)), ir.IntType(64))


def _emit_above(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    vector = ir.VectorType(ir.FloatType(), ABOVE_LANES).as_pointer()
    first, second = (builder.load(builder.inttoptr(address, vector), align=4) for address in arguments)
    greater = builder.fcmp_ordered(">", first, second)
    return builder.zext(builder.bitcast(greater, ir.IntType(ABOVE_LANES)), ir.IntType(64))


# What numba lacks, for use inside kernels only.
_U64, _I64 = numba.types.uint64, numba.types.int64
# The number of set bits.
popcount: Callable[[Any], int] = intrinsic(lambda _, bits: (_I64(_U64), _emit_popcount))
# An address as something that `numba.carray` takes.
pointer: Callable[[Any], Any] = intrinsic(lambda _, address: (numba.types.voidptr(_U64), _emit_pointer))
# Starts loading a cache line. Any address is harmless.
prefetch: Callable[[Any], None] = intrinsic(lambda _, address: (numba.types.void(_U64), _emit_prefetch))
# Bit i says whether the i-th of the NEAR_LANES signatures at an address is within a Hamming distance.
near: Callable[[Any, Any, int], int] = intrinsic(
    lambda _, address, bits, limit: (_I64(_U64, _U64, _I64), _emit_near)
)
# Bit i says whether the i-th of the ABOVE_LANES floats at one address is greater than that at another.
above: Callable[[Any, Any], int] = intrinsic(lambda _, first, second: (_U64(_U64, _U64), _emit_above))
