"""Sum the cells of a node's rows by bin.

A histogram is ragged, with one plane for each channel, and is kept as running sums along each column:
subtracting a sibling still works, and a scan needs no carry from one bin to the next. Rows are first
added into a scratch area, which is left zeroed again when its sums are taken.
"""

from typing import Annotated, Any

import numpy as np

from hedgerow.grow.cells import Cells
from hedgerow.grow.partition import Partition, rows_ahead, rows_of, wide_column
from hedgerow.runtime.bundle import Bundle, Routine, call
from hedgerow.runtime.kernels import helper, inline, kernel
from hedgerow.runtime.lanes import load, repeat, running_sum, store
from hedgerow.runtime.maths import lowest_set_bit
from hedgerow.runtime.views import Array, Bytes, Ints, Ints2, Longs, Longs2, View, prefetch, view_at
from hedgerow.table.bins import LINE, TILE_BYTES

PITCH = 256 + LINE  # The extra line spreads the first bins of all columns over the sets of the cache.
JOINT_SCRATCH = TILE_BYTES * PITCH
AHEAD, LABELLED = 32, 0
COPIES, FEW_COLUMNS, COPIES_FROM_ROWS = 4, 4, 1024
PLACE = np.dtype([(name, "i8") for name in ("start", "scratch", "size", "tile")])


class Histograms(Bundle):
    cells: Cells
    partition: Partition
    places: Annotated[Array, View(PLACE)]  # For each column, its first cell in a plane and in the scratch area.
    plane: int
    pool: Longs2  # A histogram in each slot.
    scratch: Longs2  # One for each share, like the fields below.
    listed: Longs2  # The running sums of one column over only the bins that hold rows, a plane per channel,
    listed_bins: Ints2  # and those bins.
    occupied: Longs2
    add_narrow: Routine
    add_wide: Routine
    take_apart: Routine


@inline
def add_cell(cells: Cells, scratch: Longs, at: int, row: int, stride: int) -> None:
    """`stride` is the cells' own, or LABELLED."""
    words = cells.words
    if stride == 1:
        scratch[at] += words[row]
    elif stride == 2:
        store(scratch, 2 * at, load(scratch, 2 * at, 2) + load(words, 2 * row, 2))
    elif stride == LABELLED:
        cell, given = scratch[at * cells.stride :], words[row * cells.row_stride :]
        cell[cells.gradients.labels[row]] += given[0]
        cell[cells.outputs] += given[1]
        if cells.counted:
            cell[cells.outputs + 1] += 1
    elif stride == 4:
        store(scratch, 4 * at, load(scratch, 4 * at, 4) + load(words, 4 * row, 4))
    else:
        cell, given = scratch[at * stride :], words[row * stride :]
        for word in range(0, stride, 8):
            store(cell, word, load(cell, word, 8) + load(given, word, 8))


@inline
def stride_of(cells: Cells) -> int:
    return LABELLED if len(cells.gradients.labels) else cells.stride


@inline
def _tile_at(histograms: Histograms, first: int) -> Any:
    return histograms.partition.bins.tiles[histograms.places[first].tile]


@inline
def _row_bytes(histograms: Histograms, rows: int, first: int, last: int) -> tuple[Bytes, int, int, int]:
    """Where to read a range of narrow columns: the bytes, their stride, their number, and their first scratch cell."""
    tile, joint = _tile_at(histograms, first), histograms.partition.bins.joints.tiles[histograms.places[first].tile]
    if rows * (last - first - joint.bytes) >= joint.cost:
        return view_at(joint.address, np.uint8, -1), joint.stride, joint.bytes, JOINT_SCRATCH
    bins = view_at(tile.address + first - tile.first, np.uint8, -1)
    return bins, tile.stride, last - first, histograms.places[first].scratch


@inline
def _move(given: Longs, out: Longs, count: int) -> None:
    for at in range(count):
        out[at], given[at] = out[at] + given[at], 0


@kernel
def take_apart(histograms: Histograms, share: int, first: int, last: int) -> None:
    """Move the sums of a tile's joint bytes to its columns, by folding away one digit after the other."""
    scratch, stride = histograms.scratch[share], histograms.cells.stride
    for d in range(_tile_at(histograms, first).first, _tile_at(histograms, first).last):
        digit = histograms.partition.bins.joints.digits[d]
        sums, length = scratch[(JOINT_SCRATCH + digit.byte * PITCH) * stride :], digit.place * stride
        out = scratch[(histograms.places[digit.column].scratch + digit.lowest) * stride :]
        if digit.place == 1:
            _move(sums, out, digit.radix * stride)
        for value in range(digit.radix if digit.place > 1 else 0):
            part, total = sums[value * length :], 0
            for at in range(length if stride == 1 else 0):
                total += part[at]
            out[value] += total
            for at in range(0, length if stride > 1 else 0, stride):
                for channel in range(stride):
                    out[value * stride + channel] += part[at + channel]
            if value:
                _move(part, sums, length)
        for at in range(0 if first <= digit.column < last else digit.radix * stride):
            out[at] = 0  # Another share sums this column.


@kernel
def add_single(histograms: Histograms, share: int, block: int, node: int, first: int, last: int) -> None:
    """The hot loop: add one block's rows for columns `first` to `last` of a tile, with cells of one word."""
    words, rows = histograms.cells.words, rows_of(histograms.partition, block, node)
    bins, stride, count, start = _row_bytes(histograms, len(rows), first, last)
    sums, fours, ahead = histograms.scratch[share][start:], count & -4, rows_ahead(histograms.partition, block, node)
    # With few columns, rows in the same bin would wait for each other, so they take turns among copies.
    last_copy = COPIES - 1 if stride <= FEW_COLUMNS and len(rows) >= COPIES_FROM_ROWS else 0
    for i in range(len(rows)):
        prefetch(bins, ahead[i] * stride)
        prefetch(words, ahead[i])
        word, row, scratch = words[rows[i]], bins[rows[i] * stride :], sums[(i & last_copy) * FEW_COLUMNS * PITCH :]
        # Constant bounds unroll these loops in full.
        for c in range(0, 32, 4):
            if c >= fours:
                break
            for k in range(4):
                scratch[(c + k) * PITCH + row[c + k]] += word
        for k in range(3):
            if k >= count - fours:
                break
            scratch[(fours + k) * PITCH + row[fours + k]] += word
    for copy in range(1, last_copy + 1):
        _move(sums[copy * FEW_COLUMNS * PITCH :], sums, count * PITCH)
    if start == JOINT_SCRATCH:
        call(histograms.take_apart, histograms, share, first, last)


@inline
def _add_any(histograms: Histograms, scratch: Longs, rows: Ints, bins: Array, layout: Any, stride: int) -> None:
    """`layout` gives the stride of the rows of `bins`, and a place for each of their columns."""
    cells, (pitch, places) = histograms.cells, layout
    for i in range(len(rows)):
        row, soon = rows[i], rows[min(i + AHEAD, len(rows) - 1)]
        prefetch(bins, soon * pitch)
        prefetch(cells.words, soon * cells.row_stride)
        for c in range(len(places)):
            add_cell(cells, scratch, places[c].scratch + bins[row * pitch + c], row, stride)


@inline
def _add_by_stride(histograms: Histograms, scratch: Longs, rows: Ints, bins: Array, layout: Any) -> None:
    stride = stride_of(histograms.cells)
    if stride == 1:
        _add_any(histograms, scratch, rows, bins, layout, 1)
    elif stride == 2:
        _add_any(histograms, scratch, rows, bins, layout, 2)
    elif stride == LABELLED:
        _add_any(histograms, scratch, rows, bins, layout, LABELLED)
    elif stride == 4:
        _add_any(histograms, scratch, rows, bins, layout, 4)
    elif stride == 8:
        _add_any(histograms, scratch, rows, bins, layout, 8)
    else:
        _add_any(histograms, scratch, rows, bins, layout, max(stride, 16))


@kernel
def add_narrow(histograms: Histograms, share: int, block: int, node: int, first: int, last: int) -> None:
    rows = rows_of(histograms.partition, block, node)
    bins, stride, count, start = _row_bytes(histograms, len(rows), first, last)
    # All narrow columns lie PITCH apart, so the places of the first few will do.
    scratch = histograms.scratch[share][start * histograms.cells.stride :]
    _add_by_stride(histograms, scratch, rows, bins, (stride, histograms.places[:count]))
    if start == JOINT_SCRATCH:
        call(histograms.take_apart, histograms, share, first, last)


@kernel
def add_wide(histograms: Histograms, share: int, block: int, node: int, first: int, last: int) -> None:
    tile, rows = _tile_at(histograms, first), rows_of(histograms.partition, block, node)
    bins = view_at(tile.address + 2 * (first - tile.first), np.uint16, -1)
    _add_by_stride(histograms, histograms.scratch[share], rows, bins, (tile.stride, histograms.places[first:last]))


@inline
def take_sums(histograms: Histograms, share: int, column: int, slot: int) -> None:
    """Move one column from the scratch area into a slot, as running sums."""
    cells, place = histograms.cells, histograms.places[column]
    size, stride = place.size, cells.stride
    scratch, out = histograms.scratch[share][place.scratch * stride :], histograms.pool[slot][place.start :]
    if stride == 1:
        before = zeros = repeat(0, np.int64, LINE)
        for at in range(0, size, LINE):
            sums, line = running_sum(load(scratch, at, LINE))
            store(out, at, sums + before)
            store(scratch, at, zeros)
            before += line
        return
    for channel in range(cells.channels):
        total = 0
        for at in range(size):
            total += scratch[at * stride + channel]
            out[channel * histograms.plane + at] = total
    for at in range(size * stride):
        scratch[at] = 0


@inline
def sum_node(histograms: Histograms, block: int, node: int, slot: int) -> None:
    """One block's part of a node's whole histogram. The parts of all blocks add up, cell by cell."""
    bins = histograms.partition.bins
    for t in range(len(bins.tiles)):
        first, last = bins.tiles[t].first, bins.tiles[t].last
        add = histograms.add_narrow if first < bins.binning.n_narrow else histograms.add_wide
        call(add, histograms, block, block, node, first, last)
        for column in range(first, last):
            take_sums(histograms, block, column, slot)


@inline
def combine(histograms: Histograms, column: int, slot: int, first: int, second: int, sign: int) -> None:
    """For one column, set a slot to the sum of two slots or, with a negative sign, their difference."""
    out, left, right = histograms.pool[slot], histograms.pool[first], histograms.pool[second]
    place = histograms.places[column]
    for channel in range(histograms.cells.channels):
        start = channel * histograms.plane + place.start
        for at in range(start, start + place.size, LINE):
            a, b = load(left, at, LINE), load(right, at, LINE)
            store(out, at, a + b if sign > 0 else a - b)


@inline
def _add_column(histograms: Histograms, share: int, node: int, bins: Array, flip: int) -> None:
    scratch, occupied, cells = histograms.scratch[share], histograms.occupied[share], histograms.cells
    for block in range(len(histograms.scratch)):
        rows = rows_of(histograms.partition, block, node)
        for i in range(len(rows)):
            row = rows[i]
            at = bins[row] ^ flip
            add_cell(cells, scratch, at, row, stride_of(cells))
            occupied[at >> 6] |= 1 << (at & 63)


@helper
def list_column(histograms: Histograms, share: int, node: int, column: int) -> int:
    """Sum one column straight from a node's rows, never touching an empty bin; return the number listed.

    This is the quicker way for small nodes, for columns with thousands of levels, and where only a few
    columns are drawn. The missing bin is always listed.
    """
    bins, cells = histograms.partition.bins, histograms.cells
    scratch, occupied = histograms.scratch[share], histograms.occupied[share]
    listed, found, count = histograms.listed[share], histograms.listed_bins[share], 0
    occupied[0] = 1
    if column < len(bins.narrow):
        _add_column(histograms, share, node, bins.narrow[column], 0)
    else:
        wide, flip = wide_column(histograms.partition, share, column)
        _add_column(histograms, share, node, wide, flip)
    for word in range((histograms.places[column].size + 63) >> 6):
        bits, occupied[word] = occupied[word], 0
        while bits:
            found[count] = (word << 6) + lowest_set_bit(bits)
            bits, count = bits & (bits - 1), count + 1
    for channel in range(cells.channels):
        total = 0
        for i in range(count):
            at = found[i] * cells.stride + channel
            total, scratch[at] = total + scratch[at], 0
            listed[channel * len(found) + i] = total
    return count
