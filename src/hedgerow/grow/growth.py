"""Grow one tree: split a batch of nodes, search their children, and repeat.

`grow/dask/` runs the steps of `grow_tree` one at a time, with the rows on other machines.
"""

from typing import Any

import numpy as np

from hedgerow.grow.cells import output_rows
from hedgerow.grow.column_draws import CHILD_KEYS, NODE_DRAW, draw_next
from hedgerow.grow.partition import count_rows, rows_of
from hedgerow.grow.sapling import N_BATCH, N_LEAVES, N_LEVELS, N_NODES, N_WANTED
from hedgerow.grow.scan import NO_GAIN, set_units
from hedgerow.grow.search import Search
from hedgerow.runtime.bundle import Bundle, Routine, call
from hedgerow.runtime.draws import mix
from hedgerow.runtime.kernels import helper, inline, kernel
from hedgerow.runtime.maths import as_int
from hedgerow.runtime.team import Team, share_out
from hedgerow.runtime.views import Ints, Ints2, Longs

N_WAITING, N_FREE, N_JOBS, BY_BLOCKS = range(4)


class Growth(Bundle):
    team: Team
    search: Search
    waiting: Ints  # A heap of the nodes that have a split on offer.
    free_slots: Ints
    decks: Ints2
    tally: Longs
    pooled_from: int
    always_pooled_from: int  # A smaller sibling may have some columns summed from its own rows.
    by_blocks_from: int
    summed_elsewhere: bool = False  # The caller fills in each bud's rows, and each job's histogram.
    gather_root: Routine
    split_batch: Routine
    list_rows: Routine
    sum_blocks: Routine
    search_batch: Routine
    draw_columns: Routine
    search_one_more: Routine


@inline
def _push(growth: Growth, buds: Any, node: int) -> None:
    heap, at = growth.waiting, growth.tally[N_WAITING]
    growth.tally[N_WAITING] += 1
    while at and buds[heap[(at - 1) >> 1]].priority < buds[node].priority:
        heap[at], at = heap[(at - 1) >> 1], (at - 1) >> 1
    heap[at] = node


@inline
def _pop(growth: Growth, buds: Any) -> int:
    heap, size = growth.waiting, growth.tally[N_WAITING] - 1
    growth.tally[N_WAITING], first, moved, at = size, heap[0], heap[size], 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        child += child + 1 < size and buds[heap[child + 1]].priority > buds[heap[child]].priority
        if buds[heap[child]].priority <= buds[moved].priority:
            break
        heap[at], at = heap[child], child
    heap[at] = moved
    return int(first)


@inline
def _release(growth: Growth, bud: Any) -> None:
    if bud.slot >= 0:
        growth.free_slots[growth.tally[N_FREE]], bud.slot = bud.slot, -1
        growth.tally[N_FREE] += 1


@helper
def _is_pure(growth: Growth, node: int) -> bool:
    partition, cells, first = growth.search.histograms.partition, growth.search.scanner.cells, -1
    for block in range(growth.team.size):
        rows = rows_of(partition, block, node)
        for i in range(len(rows)):
            first = rows[i] if first < 0 else first
            if len(cells.gradients.labels) and cells.gradients.labels[rows[i]] != cells.gradients.labels[first]:
                return False
            for output in range(cells.row_outputs):
                gradient, hessian = output_rows(cells, output, 0)
                if gradient[rows[i]] * hessian[first] != gradient[first] * hessian[rows[i]]:
                    return False
    return True


@helper
def take_stock(growth: Growth, node: int, hessian: float) -> bool:
    """Say whether a node that has just received its rows is worth searching."""
    partition, rules = growth.search.histograms.partition, growth.search.scanner.rules
    if not growth.summed_elsewhere:
        count_rows(partition, node)
    rows, partition.sapling.buds[node].holds_rows = partition.sapling.buds[node].rows, True
    large = rows >= 2 * rules.min_rows and hessian >= 2 * rules.min_hessian
    return large and not (rules.until_pure and _is_pure(growth, node))


@helper
def add_job(growth: Growth, built: int, wanted: bool, sibling: int) -> None:
    search, number = growth.search, growth.tally[N_JOBS]
    sapling, job = search.histograms.partition.sapling, search.jobs[number]
    bud = sapling.buds[built]
    job.built, job.sibling, job.rows = built, sibling, sapling.buds[sibling].rows if sibling >= 0 else bud.rows
    job.by_blocks = bud.rows >= growth.by_blocks_from and job.rows >= growth.pooled_from
    if job.rows >= growth.pooled_from:
        growth.tally[N_FREE] -= 1
        bud.slot = growth.free_slots[growth.tally[N_FREE]]
    search.seated[2 * number], search.seated[2 * number + 1] = built if wanted else -1, sibling
    for seat in range(2 * number, 2 * number + 2):
        if growth.draw_columns and search.seated[seat] >= 0:
            rules, node = search.scanner.rules, search.seated[seat]
            call(growth.draw_columns, rules, sapling, node, growth.decks[seat], search.ranks[seat])
    growth.tally[N_JOBS], growth.tally[BY_BLOCKS] = number + 1, growth.tally[BY_BLOCKS] | job.by_blocks


@inline
def plan_children(growth: Growth, buds: Any, parent: Any) -> None:
    left, right = as_int(parent.left), parent.left + 1
    wanted = (
        take_stock(growth, left, parent.split.left_hessian),
        take_stock(growth, right, parent.split.right_hessian),
    )
    small, large = (right, left) if buds[right].rows < buds[left].rows else (left, right)
    parent.holds_rows = False
    if parent.slot >= 0 and wanted[large - left] and buds[large].rows >= growth.pooled_from:
        buds[large].slot, parent.slot = parent.slot, -1
        add_job(growth, small, wanted[small - left], large)
        return
    _release(growth, parent)
    for side in range(2):
        if wanted[side]:
            add_job(growth, left + side, True, -1)


@inline
def _accept_best_offer(growth: Growth, seat: int) -> None:
    search, rules = growth.search, growth.search.scanner.rules
    sapling, node, best = search.histograms.partition.sapling, search.seated[seat], 0
    for share in range(1, growth.team.size):
        offer, so_far = search.offers[share, seat], search.offers[best, seat]
        if offer.gain > so_far.gain or (offer.gain == so_far.gain > NO_GAIN and offer.rank < so_far.rank):
            best = share
    bud, offer, drawn = sapling.buds[node], search.offers[best, seat], rules.per_node
    while rules.until_pure and offer.gain == NO_GAIN and drawn < growth.decks.shape[1]:
        call(growth.search_one_more, search, seat, draw_next(growth.decks[seat], mix(bud.key, NODE_DRAW), drawn))
        drawn += 1
    if offer.gain <= rules.min_gain:
        _release(growth, bud)
        return
    bud.split = offer
    if search.histograms.partition.bins.binning.columns[offer.column].is_category:
        start = bud.split.level_set = sapling.counts[N_LEVELS]
        sapling.counts[N_LEVELS] = start + 1 + offer.n_levels
        if sapling.counts[N_LEVELS] > len(sapling.levels):
            _release(growth, bud)
            return
        sapling.levels[start] = offer.n_levels
        for i in range(offer.n_levels):
            sapling.levels[start + 1 + i] = search.offered_levels[best, seat, i]
    # Newest first keeps few histograms alive, and the parent's in the cache.
    bud.priority = offer.gain if rules.by_gain else -node if rules.by_level else node
    _push(growth, sapling.buds, node)
    if growth.tally[N_FREE] < len(search.jobs):
        _release(growth, bud)  # The pool is short: both children will be built from their rows.


@inline
def _list_rows(growth: Growth, n_jobs: int) -> None:
    partition, count = growth.search.histograms.partition, 0
    for number in range(n_jobs):
        job, wanted = growth.search.jobs[number], partition.sapling.wanted
        wanted[count], wanted[count + 1] = job.built, job.sibling
        count += 1 + (job.sibling >= 0 and job.rows < growth.always_pooled_from)
    partition.sapling.counts[N_WANTED] = count
    share_out(growth.team, growth.list_rows, partition)


@helper
def run_jobs(growth: Growth) -> None:
    search, n_jobs = growth.search, growth.tally[N_JOBS]
    search.jobs[n_jobs].built = -1
    if growth.list_rows and n_jobs:
        _list_rows(growth, n_jobs)
    if growth.tally[BY_BLOCKS] and not growth.summed_elsewhere:
        share_out(growth.team, growth.sum_blocks, search)
    if n_jobs:
        share_out(growth.team, growth.search_batch, search)
    for seat in range(2 * n_jobs):
        if search.seated[seat] >= 0:
            _accept_best_offer(growth, seat)
        elif not seat & 1:
            _release(growth, search.histograms.partition.sapling.buds[search.jobs[seat >> 1].built])
    growth.tally[N_JOBS] = growth.tally[BY_BLOCKS] = 0


@inline
def _sprout(bud: Any, parent: int, depth: int, key: int, low: float, high: float) -> None:
    bud.parent, bud.depth, bud.key, bud.low, bud.high = parent, depth, key, low, high
    bud.left, bud.slot, bud.holds_rows = 0, -1, False


@inline
def _split(growth: Growth, node: int) -> bool:
    """Give a node its children, and say whether they could be split in turn."""
    sapling, rules = growth.search.histograms.partition.sapling, growth.search.scanner.rules
    bud, left = sapling.buds[node], sapling.counts[N_NODES]
    for side in range(2):
        raised = rules.monotone[bud.split.column] * (2 * side - 1)
        low, high = bud.split.middle if raised > 0 else bud.low, bud.split.middle if raised < 0 else bud.high
        _sprout(sapling.buds[left + side], node, bud.depth + 1, mix(bud.key, CHILD_KEYS + side), low, high)
    bud.left, sapling.counts[N_NODES] = left, left + 2
    sapling.counts[N_LEAVES] += 1
    heavy = max(bud.split.left_hessian, bud.split.right_hessian) >= 2 * rules.min_hessian
    roomy = bud.depth + 1 < rules.max_depth and sapling.counts[N_LEAVES] < rules.max_leaves
    return heavy and roomy and bud.rows >= 3 * rules.min_rows


@inline
def begin_tree(growth: Growth, key: int) -> None:
    search, tally = growth.search, growth.tally
    sapling, rules = search.histograms.partition.sapling, search.scanner.rules
    set_units(search.scanner.units, rules, search.scanner.cells)
    sapling.counts[N_NODES], sapling.counts[N_LEAVES], sapling.counts[N_LEVELS], sapling.counts[N_BATCH] = 1, 1, 0, 0
    tally[N_WAITING], tally[N_FREE] = 0, len(growth.free_slots)
    for slot in range(len(growth.free_slots)):
        growth.free_slots[slot] = slot
    _sprout(sapling.buds[0], 0, 0, key, -rules.max_step, rules.max_step)


@inline
def next_batch(growth: Growth) -> int:
    """List the nodes whose rows are to be partitioned next. The tree is grown if there are none."""
    sapling, rules, batch = growth.search.histograms.partition.sapling, growth.search.scanner.rules, 0
    while growth.tally[N_WAITING] and batch < len(sapling.batch) and sapling.counts[N_LEAVES] < rules.max_leaves:
        node = sapling.batch[batch] = _pop(growth, sapling.buds)
        if _split(growth, node):
            batch += 1
        else:
            _release(growth, sapling.buds[node])
    sapling.counts[N_BATCH] = batch
    return batch


@kernel
def grow_tree(growth: Growth, key: int) -> None:
    """Leaves the sapling's N_LEVELS above the room for level sets if that ran out."""
    partition, sapling = growth.search.histograms.partition, growth.search.histograms.partition.sapling
    begin_tree(growth, key)
    share_out(growth.team, growth.gather_root, partition)
    if take_stock(growth, 0, np.inf):
        add_job(growth, 0, True, -1)
    while True:
        run_jobs(growth)
        if not next_batch(growth):
            return
        share_out(growth.team, growth.split_batch, partition)
        for i in range(sapling.counts[N_BATCH]):
            plan_children(growth, sapling.buds, sapling.buds[sapling.batch[i]])
