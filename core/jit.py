"""How every kernel is compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import intrinsic

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Without "nnan" and "ninf", so that infinity stays usable as a bound.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}


def kernel(function: _Function) -> _Function:
    """Serial and without the GIL: callers bring their own threads or processes.

    Loops vectorize only with unsigned indices, or indices that plainly start at zero: numba otherwise
    guards each access for negative ones. Its cache misses edits to a callee in another file.
    """
    compiled = numba.njit(cache=True, nogil=True, fastmath=_FAST_MATH, error_model="numpy")(function)
    return cast(_Function, compiled)


@intrinsic
def _popcount(_: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return numba.types.int64(numba.types.uint64), generate


@intrinsic
def _pointer(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(signature.return_type))

    return numba.types.voidptr(numba.types.uint64), generate


# For kernels only: the number of set bits, and an address as something that `numba.carray` takes.
popcount = cast(Callable[[Any], int], _popcount)
pointer = cast(Callable[[Any], Any], _pointer)
