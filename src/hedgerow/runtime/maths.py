"""Scalar functions without calls to libm, which would stop a loop from being vectorised."""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from hedgerow.runtime.kernels import inline
from hedgerow.runtime.lanes import multiply_add, where
from hedgerow.runtime.views import call_llvm

as_int: Any = np.int64  # Unlike `int`, it also widens an int32, so that callees compile only once.
LN2 = 0.6931471805599453
_ROUNDER = 1.5 * 2.0**52  # Adding it leaves the nearest integer in the low bits.


@intrinsic
def bits_of(_: Any, value: Any) -> Any:
    return types.int64(types.float64), lambda context, builder, sig, args: builder.bitcast(args[0], cgutils.intp_t)


@intrinsic
def from_bits(_: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(types.float64))

    return types.float64(types.int64), emit


@intrinsic
def lowest_set_bit(_: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, sig, args: builder.cttz(args[0], cgutils.true_bit)


@intrinsic
def nearest(_: Any, value: Any) -> Any:
    """The nearest whole number, as a float."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        return call_llvm(builder, "llvm.rint.f64", args[0].type, list(args))

    return types.float64(types.float64), emit


@inline
def small_integer(value: float) -> int:
    """The nearest integer to a value below 2**51, in a form that every vector unit has."""
    return bits_of(value + _ROUNDER) - bits_of(_ROUNDER)


@inline
def exp(x: float) -> float:
    """Within 1e-11 of e**x, for x held between -700 and 700."""
    x = where(x < -700.0, -700.0, where(x > 700.0, 700.0, x))
    shifted = multiply_add(x, 1 / LN2, _ROUNDER)
    r = multiply_add(shifted - _ROUNDER, -LN2, x)
    r2 = r * r
    odd = multiply_add(multiply_add(multiply_add(1 / 362880, r2, 1 / 5040), r2, 1 / 120), r2, 1 / 6)
    even = multiply_add(multiply_add(multiply_add(1 / 40320, r2, 1 / 720), r2, 1 / 24), r2, 1 / 2)
    series = multiply_add(multiply_add(odd, r, even), r2, r) + 1.0
    return from_bits(bits_of(series) + (bits_of(shifted) << 52))


@inline
def _log_of_sum(x: float, one: float) -> float:
    halvings = (bits_of((one + x) * 2.0**0.5) >> 52) - 1023
    power = from_bits((halvings + 1023) << 52)
    s = (x + (one - power)) / (x + (one + power))
    s2 = s * s
    low = multiply_add(multiply_add(2 / 5, s2, 2 / 3), s2, 2.0)
    high = multiply_add(multiply_add(multiply_add(2 / 13, s2, 2 / 11), s2, 2 / 9), s2, 2 / 7)
    series = multiply_add(high, s2 * s2 * s2, low)
    return multiply_add(from_bits(bits_of(_ROUNDER) + halvings) - _ROUNDER, LN2, s * series)


@inline
def log(x: float) -> float:
    """Within 1e-11 of ln(x), for a positive x."""
    return _log_of_sum(x, 0.0)


@inline
def log1p(x: float) -> float:
    return _log_of_sum(x, 1.0)
