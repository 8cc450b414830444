"""Find the best split of each node in a batch. Each share of the team searches its own range of columns."""

from typing import Annotated, Any

import numpy as np

from hedgerow.grow.cells import gradient_of, hessian_sum
from hedgerow.grow.column_draws import NOT_DRAWN
from hedgerow.grow.histograms import Histograms, combine, list_column, take_sums
from hedgerow.grow.levels import PLANE, SIZE, LevelSorter, list_levels
from hedgerow.grow.sapling import SPLIT, UNSEEN
from hedgerow.grow.scan import (
    AT,
    DIRECTION,
    GAIN,
    H_UNIT,
    HIGH,
    LOW,
    MISSING_LEFT,
    NO_GAIN,
    Scanner,
    scan_both_ways,
    step_and_score,
)
from hedgerow.grow.screen import COLUMN, FIRST, LAST, NODE, SCORE
from hedgerow.runtime.bundle import Bundle, Routine, call
from hedgerow.runtime.kernels import helper, inline, kernel
from hedgerow.runtime.lanes import where
from hedgerow.runtime.maths import as_int, bits_of
from hedgerow.runtime.views import Array, Floats, Floats2, Ints, Ints2, Ints3, Longs, View, on_stack

COLUMN_BITS = 2**24 - 1
JOB = np.dtype([(name, "i4") for name in ("built", "sibling", "rows", "by_blocks")])
"""Build one node's histogram from its rows, and its sibling's, unless that is -1, by subtracting in their
parent's slot. Job j searches the two at seats 2j and 2j + 1. With `by_blocks` each share has first summed
its own block of rows over all columns, which reads less memory when the node is large."""


class Search(Bundle):
    histograms: Histograms
    scanner: Scanner
    sorter: LevelSorter
    scan_levels: Routine
    scan_drawn: Routine
    jobs: Annotated[Array, View(JOB)]  # Ended by one whose `built` is -1.
    seated: Ints  # The node at each seat, or -1 if it is not to be searched.
    ranks: Ints2  # (seats, columns)
    column_bounds: Longs
    pooled_from: Longs  # For each tile, the rows from which a whole histogram pays.
    bound_gains: Routine = None
    gains: Floats2  # For each share, a bound on each column's.
    screen_columns: Routine = None
    screened_up_to: int  # Rows; below every `pooled_from`.
    screened: Ints  # 1 for each column that the screen can judge,
    unscreened: Ints  # and a list of the others.
    first_partial: int  # Slots from here on hold the sums of single blocks.
    offers: Annotated[Array, View(SPLIT, 2)]  # (shares, seats)
    offered_levels: Ints3


@inline
def _add_rows(search: Search, share: int, block: int, node: int, first: int, last: int) -> None:
    histograms = search.histograms
    narrow = first < histograms.partition.bins.binning.n_narrow
    call(histograms.add_narrow if narrow else histograms.add_wide, histograms, share, block, node, first, last)


@inline
def _partial(search: Search, job: int, block: int) -> int:
    return search.first_partial + job * len(search.offers) + block


@kernel
def sum_blocks(search: Search, block: int) -> None:
    tiles, number = search.histograms.partition.bins.tiles, 0
    while search.jobs[number].built >= 0:
        job = search.jobs[number]
        for t in range(len(tiles) if job.by_blocks else 0):
            if job.rows >= search.pooled_from[t]:
                _add_rows(search, block, block, job.built, tiles[t].first, tiles[t].last)
                for column in range(tiles[t].first, tiles[t].last):
                    take_sums(search.histograms, block, column, _partial(search, number, block))
        number += 1


@helper
def _describe(scanner: Scanner, slate: Floats, split: Any, sums: Longs, plane: int, count: int) -> int:
    """Fill in a split from the slate. Returns the index of the first sum on the right that holds rows."""
    cells, at, skip = scanner.cells, as_int(slate[AT]), slate[MISSING_LEFT] != 1
    reached, unit = hessian_sum(cells, sums, plane, at), scanner.units[H_UNIT] / cells.hessians
    left, both = reached - hessian_sum(cells, sums, plane, 0) * skip, hessian_sum(cells, sums, plane, count - 1)
    split.left_hessian, split.right_hessian = left * unit, (both - left) * unit
    split.gain, split.missing_left, split.n_levels, split.level_set = slate[GAIN], slate[MISSING_LEFT], 0, -1
    if slate[DIRECTION]:
        g_left = float(gradient_of(cells, sums, plane, 0, at) - gradient_of(cells, sums, plane, 0, 0) * skip)
        right = step_and_score(
            scanner, slate, gradient_of(cells, sums, plane, 0, count - 1) - g_left, float(both - left)
        )
        split.middle = (step_and_score(scanner, slate, g_left, float(left))[0] + right[0]) / 2
    while at < count and hessian_sum(cells, sums, plane, at) == reached:
        at += 1
    return at


@helper
def search_column(search: Search, share: int, seat: int, column: int, pooled: bool) -> None:
    """Improve a share's offer for the node at `seat`, if this column can."""
    histograms, scanner, node = search.histograms, search.scanner, search.seated[seat]
    bud, offer, rank = histograms.partition.sapling.buds[node], search.offers[share, seat], search.ranks[seat, column]
    about, bins = histograms.partition.bins.binning.columns[column], histograms.listed_bins[share]
    if pooled:
        sums, plane = histograms.pool[bud.slot][histograms.places[column].start :], histograms.plane
        count, bins = as_int(about.size), bins[:0]
    else:
        sums, plane, count = histograms.listed[share], len(bins), list_column(histograms, share, node, column)
        if count < 2:
            return
    slate = on_stack(np.float64, 8)
    slate[LOW], slate[HIGH], slate[DIRECTION] = bud.low, bud.high, scanner.rules.monotone[column]
    if about.is_category:
        slate[SIZE] = about.size
        call(search.scan_levels, search.sorter, share, slate, sums, plane, count)
        sums, plane, count = search.sorter.ordered[share], PLANE, as_int(slate[SIZE])
    elif search.scan_drawn:
        call(search.scan_drawn, search.sorter, share, slate, sums, plane, count, bud.key + column)
    else:
        scan_both_ways(scanner, slate, sums, plane, count)
    if slate[GAIN] == NO_GAIN or slate[GAIN] < offer.gain or (slate[GAIN] == offer.gain and rank > offer.rank):
        return
    at, after = as_int(slate[AT]), _describe(scanner, slate, offer, sums, plane, count)
    offer.column, offer.rank = column, rank
    if about.is_category:
        list_levels(search.sorter, share, slate, offer, bins, search.offered_levels[share, seat])
    elif after == count:
        offer.bin = about.size - 1
    else:
        # Cutting in the middle of a gap treats new values on both sides alike.
        offer.bin = (bins[at] + bins[after] if len(bins) else at + after) >> 1
    if offer.missing_left == UNSEEN and scanner.rules.missing_left != UNSEEN:
        offer.missing_left = scanner.rules.missing_left
    elif offer.missing_left == UNSEEN and about.has_missing:
        # Rows that round to nothing may be missing here, so the side cannot wait for the exact weights.
        offer.missing_left = offer.left_hessian > offer.right_hessian


@inline
def _finish_histogram(search: Search, share: int, number: int, column: int) -> None:
    histograms, job = search.histograms, search.jobs[number]
    buds = histograms.partition.sapling.buds
    slot = buds[job.built].slot
    if job.by_blocks:
        for block in range(1, len(search.offers)):
            so_far = slot if block > 1 else _partial(search, number, 0)
            combine(histograms, column, slot, so_far, _partial(search, number, block), 1)
    else:
        take_sums(histograms, share, column, slot)
    if job.sibling >= 0:
        combine(histograms, column, buds[job.sibling].slot, buds[job.sibling].slot, slot, -1)


@inline
def _search_few_rows(search: Search, share: int, seat: int) -> None:
    """Screen the narrow numeric columns, then search only the best of them."""
    bins, slate = search.histograms.partition.bins, on_stack(np.float64, 8)
    slate[NODE], slate[SCORE] = search.seated[seat], -1.0
    for t in range(len(bins.tiles)):
        slate[FIRST], slate[LAST] = first, last = _own_columns(search, share, t)
        if first < last <= bins.binning.n_narrow:
            call(search.screen_columns, search.histograms, search.scanner, search.ranks[seat], search.screened, slate)
    if slate[SCORE] >= 0.0:
        search_column(search, share, seat, as_int(slate[COLUMN]), False)
    for i in range(len(search.unscreened)):
        column = search.unscreened[i]
        own = search.column_bounds[share] <= column < search.column_bounds[share + 1]
        if own and search.ranks[seat, column] != NOT_DRAWN:
            search_column(search, share, seat, column, False)


@inline
def _own_columns(search: Search, share: int, tile: int) -> tuple[int, int]:
    about = search.histograms.partition.bins.tiles[tile]
    return max(about.first, search.column_bounds[share]), min(about.last, search.column_bounds[share + 1])


@inline
def _search_tile(search: Search, share: int, seat: int, first: int, last: int, pooled: bool) -> None:
    """The column with the highest finite bound goes first, as it usually rules out all the others."""
    histograms, gains, ranks, top = search.histograms, search.gains[share][:last], search.ranks[seat], first
    if pooled and search.bound_gains:
        sums = histograms.pool[histograms.partition.sapling.buds[search.seated[seat]].slot]
        call(search.bound_gains, histograms, search.scanner, sums, ranks, gains, first)
    else:
        for column in range(first, last):
            gains[column] = where(ranks[column] == NOT_DRAWN, NO_GAIN, np.inf)
    for column in range(first, last):  # With the column in a bound's lowest bits, this is a plain maximum.
        top = max(top, where(gains[column] < np.inf, (bits_of(gains[column]) & ~COLUMN_BITS) | column, 0))
    for turn in range(first - 1, last):
        column, offer = top & COLUMN_BITS if turn < first else turn, search.offers[share, seat]
        if gains[column] > offer.gain or (gains[column] == offer.gain > NO_GAIN and ranks[column] < offer.rank):
            search_column(search, share, seat, column, pooled)
            gains[column] = NO_GAIN


@kernel
def search_batch(search: Search, share: int) -> None:
    number = 0
    while search.jobs[number].built >= 0:
        job = search.jobs[number]
        search.offers[share, 2 * number].gain = search.offers[share, 2 * number + 1].gain = NO_GAIN
        few_rows = search.screen_columns and job.rows <= search.screened_up_to
        if few_rows:
            _search_few_rows(search, share, 2 * number)
        for t in range(0 if few_rows else len(search.pooled_from)):
            (first, last), pooled = _own_columns(search, share, t), job.rows >= search.pooled_from[t]
            for block in range(len(search.offers) if pooled and first < last and not job.by_blocks else 0):
                _add_rows(search, share, block, job.built, first, last)
            for column in range(first, last if pooled else first):
                _finish_histogram(search, share, number, column)
            for seat in range(2 * number, 2 * number + 2):
                if search.seated[seat] >= 0 and first < last:
                    _search_tile(search, share, seat, first, last, pooled)
        number += 1


@kernel
def search_one_more(search: Search, seat: int, column: int) -> None:
    search_column(search, 0, seat, column, False)
