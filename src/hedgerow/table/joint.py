"""Join columns of few bins into one byte, as the digits of a number, so that one histogram update serves them all."""

import math
from typing import Annotated

import numpy as np

from hedgerow.runtime.bundle import Bundle
from hedgerow.runtime.kernels import kernel
from hedgerow.runtime.views import Array, View, aligned_zeros, on_stack, view_at

BLOCK_ROWS = 512
ROWS_PER_VALUE, FEWEST_VALUES = 32, 16  # On short tables, a byte of many values would cost more to take apart.
CELL_COST, DIGIT_COST, LONE_COST = 1.0, 6.0, 0.3  # Of taking a byte's sums apart, in histogram updates.
NEVER = 2**62
DIGIT = np.dtype([(name, "i4") for name in ("column", "byte", "place", "radix", "lowest")])
"""A column adds its bin, less `lowest`, times `place` to a byte of its tile."""
JOINT_TILE = np.dtype([(name, "i8") for name in ("address", "stride", "bytes", "cost")])
"""A second, shorter form of a tile, and the cost of taking its sums apart."""


class Joints(Bundle):
    tiles: Annotated[Array, View(JOINT_TILE)]
    digits: Annotated[Array, View(DIGIT)]  # In each tile's range of columns: by byte, the highest place first.

    def __init__(self, n_tiles: int) -> None:
        """At first no tile has a second form."""
        super().__init__(tiles=np.array([(0, 0, 0, NEVER)] * n_tiles, JOINT_TILE), digits=np.empty(0, DIGIT))
        self.memory: list[Array] = []


def _share_bytes(radices: dict[int, int], most_values: int) -> list[list[int]]:
    """The columns of each byte. Each goes into the first with room, the largest first."""
    members: list[list[int]] = []
    values: list[int] = []
    for column in sorted(radices, key=lambda column: -radices[column]):
        byte = next((byte for byte, used in enumerate(values) if used * radices[column] <= most_values), len(values))
        if byte == len(values):
            members, values = [*members, []], [*values, 1]
        members[byte].append(column)
        values[byte] *= radices[column]
    return members


@kernel
def _fill(narrow: Array, digits: Array, address: int, stride: int) -> None:
    out, joined = view_at(address, np.uint8, -1), on_stack(np.uint8, BLOCK_ROWS)
    for start in range(0, narrow.shape[1], BLOCK_ROWS):
        count = min(BLOCK_ROWS, narrow.shape[1] - start)
        for d in range(len(digits)):
            digit, goes_on = digits[d], d > 0 and digits[d - 1].byte == digits[d].byte
            bins = view_at(narrow.ctypes.data + digit.column * narrow.shape[1] + start, np.uint8, count)
            place, lowest = digit.place, digit.lowest
            for i in range(count):
                joined[i] = joined[i] * goes_on + (bins[i] - lowest) * place
            for i in range(count if place == 1 else 0):
                out[(start + i) * stride + digit.byte] = joined[i]


def join_columns(columns: Array, narrow: Array, tiles: Array) -> Joints:
    """`columns` and `tiles` are those of the bins."""
    joints, n_rows = Joints(len(tiles)), narrow.shape[1]
    lowest, most_values = 1 - columns["has_missing"], min(256, n_rows // ROWS_PER_VALUE)
    radices, joints.digits = columns["size"] - lowest, np.zeros(len(narrow), DIGIT)
    for number, (first, last) in enumerate(tiles[["first", "last"]].tolist()):
        own = dict(enumerate(radices[first:last].tolist(), first))
        joinable = sum(2 * each <= most_values for each in own.values())
        if most_values < FEWEST_VALUES or last > len(narrow) or joinable < 2:
            continue
        members, digits, cost = _share_bytes(own, most_values), [], 0.0
        for byte, together in enumerate(members):
            place = math.prod(own[column] for column in together)
            for column in together:
                cost += CELL_COST * place + DIGIT_COST * own[column] if len(together) > 1 else LONE_COST * place
                place //= own[column]
                digits.append((column, byte, place, own[column], lowest[column]))
        if (last - first - len(members)) * n_rows > 4 * cost:  # It must pay below the root as well.
            stride = 1 << (len(members) - 1).bit_length()
            joints.memory.append(memory := aligned_zeros(n_rows * stride, np.uint8))
            joints.tiles[number] = (memory.ctypes.data, stride, len(members), cost)
            joints.digits[first:last] = digits
            _fill(narrow, joints.digits[first:last], memory.ctypes.data, stride)
    return joints
