"""Sums of floats without rounding, which therefore depend neither on their order nor on how they are divided.

A sum is a row of integer digits in base 2**32. Adding two such rows adds the sums.
"""

import numpy as np

from hedgerow.runtime.kernels import helper, inline, kernel
from hedgerow.runtime.maths import bits_of
from hedgerow.runtime.views import Array, Floats, Longs, on_stack, view_at

DIGITS = 68  # The last counts the terms that are not finite.
LOW_BITS = 2**32 - 1
ONE_GROUP = np.empty(0, np.intp)


@inline
def _add(value: float, digits: Longs) -> None:
    bits = bits_of(value)
    exponent, sign = (bits >> 52) & 2047, (bits >> 63) | 1
    mantissa, place = (bits & (2**52 - 1)) + (exponent > 0) * 2**52, exponent - (exponent > 0)
    digit, shift = place >> 5, place & 31
    digits[digit] += sign * ((mantissa << shift) & LOW_BITS)
    digits[digit + 1] += sign * ((mantissa >> (32 - shift)) & LOW_BITS)
    digits[digit + 2] += sign * (mantissa >> (32 - shift) >> 32)
    if exponent == 2047:
        digits[DIGITS - 1] += 1


@helper
def _round(digits: Longs) -> float:
    value, unit, carry = 0.0, 5e-324, 0
    for at in range(DIGITS - 1):
        digit = digits[at] + carry
        carry = (digit + 2**31) >> 32
        if digit != carry << 32:
            value += (digit - (carry << 32)) * unit
        unit *= 2.0**32
    return np.nan if digits[DIGITS - 1] else value


@helper
def total_of(values: Floats) -> float:
    digits = on_stack(np.int64, DIGITS)
    for at in range(DIGITS):
        digits[at] = 0
    for i in range(len(values)):
        _add(values[i], digits)
    return _round(digits)


@kernel
def _add_up(values: Array, groups: Array, sums: Array) -> None:
    terms, digits = view_at(values.ctypes.data, np.float64, len(values)), view_at(sums.ctypes.data, np.int64, sums.size)
    for i in range(len(terms)):
        _add(terms[i], digits[groups[i] * DIGITS if len(groups) else 0 :])


@kernel
def _round_row(sums: Array, row: int) -> float:
    return _round(view_at(sums.ctypes.data + 8 * DIGITS * row, np.int64, DIGITS))


def sums_by_group(values: Array, groups: Array = ONE_GROUP, count: int = 1) -> Array:
    """(count, DIGITS)"""
    sums = np.zeros((count, DIGITS), np.int64)
    _add_up(np.require(values, np.float64, ["C", "A", "W"]), groups, sums)
    return sums


def exact_sums(rows: Array, weight: Array | None = None) -> Array:
    """(len(rows), DIGITS): the weighted sum of each row."""
    return np.concatenate([sums_by_group(row if weight is None else row * weight) for row in rows])


def rounded(sums: Array) -> Array:
    sums = np.array(sums, np.int64, order="C")
    return np.array([_round_row(sums, row) for row in range(len(sums))])
