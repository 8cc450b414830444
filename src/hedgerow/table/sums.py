"""Sums of floats without rounding, which therefore depend neither on their order nor on how they are divided.

A sum is a row of integer digits in base 2**32. Adding two such rows adds the sums.
"""

import numpy as np

from hedgerow.runtime.kernels import kernel
from hedgerow.runtime.views import Array, view_at

DIGITS = 68  # The last counts the terms that are not finite.
LOW_BITS = 2**32 - 1
ONE_GROUP = np.empty(0, np.intp)


@kernel
def _add_up(values: Array, groups: Array, sums: Array) -> None:
    terms, digits = view_at(values.ctypes.data, np.int64, len(values)), view_at(sums.ctypes.data, np.int64, sums.size)
    for i in range(len(terms)):
        bits, own = terms[i], digits[groups[i] * DIGITS if len(groups) else 0 :]
        exponent, sign = (bits >> 52) & 2047, (bits >> 63) | 1
        mantissa, place = (bits & (2**52 - 1)) + (exponent > 0) * 2**52, exponent - (exponent > 0)
        digit, shift = place >> 5, place & 31
        own[digit] += sign * ((mantissa << shift) & LOW_BITS)
        own[digit + 1] += sign * ((mantissa >> (32 - shift)) & LOW_BITS)
        own[digit + 2] += sign * (mantissa >> (32 - shift) >> 32)
        if exponent == 2047:
            own[DIGITS - 1] += 1


@kernel
def _round(sums: Array, row: int) -> float:
    value, unit, carry = 0.0, 5e-324, 0
    for at in range(DIGITS - 1):
        digit = sums[row, at] + carry
        carry = (digit + 2**31) >> 32
        if digit != carry << 32:
            value += (digit - (carry << 32)) * unit
        unit *= 2.0**32
    return np.nan if sums[row, DIGITS - 1] else value


def sums_by_group(values: Array, groups: Array = ONE_GROUP, count: int = 1) -> Array:
    """(count, DIGITS)"""
    sums = np.zeros((count, DIGITS), np.int64)
    _add_up(np.require(values, np.float64, ["C", "A", "W"]), groups, sums)
    return sums


def exact_sums(rows: Array, weight: Array | None = None) -> Array:
    """(len(rows), DIGITS): the weighted sum of each row."""
    return np.concatenate([sums_by_group(row if weight is None else row * weight) for row in rows])


def rounded(sums: Array) -> Array:
    sums = np.array(sums)
    return np.array([_round(sums, row) for row in range(len(sums))])


def exact_total(values: Array) -> float:
    """The same as rounding the sum of a plain, writable array, at less cost for a short one."""
    sums = np.zeros((1, DIGITS), np.int64)
    _add_up(values, ONE_GROUP, sums)
    return _round(sums, 0)
