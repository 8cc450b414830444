"""Finish a tree: leaf values from exact sums over their rows, and the nodes in the model's format."""

import numpy as np

from hedgerow.grow.cells import FINE, G_SCALE, H_SCALE, Cells, fine_units, output_rows, weight_parts
from hedgerow.grow.formulas import best_step
from hedgerow.grow.partition import Partition
from hedgerow.grow.sapling import N_LEAVES, N_LEVELS, N_NODES, UNSEEN
from hedgerow.grow.settings import Rules
from hedgerow.model.trees import GAIN, HESSIAN, WEIGHT, Nodes
from hedgerow.runtime.bundle import Bundle, Routine, call
from hedgerow.runtime.kernels import helper, inline, kernel
from hedgerow.runtime.lanes import load, store, where
from hedgerow.runtime.team import Team, share_out
from hedgerow.runtime.views import Floats2, Ints, Longs, Longs2, on_stack

CHUNK = 128
G_SUM, H_SUM, W_SUM, SUMS = 0, 1, 2, 4


class Leaves(Bundle):
    team: Team
    rules: Rules
    cells: Cells
    partition: Partition
    weight_scale: float
    copies: int  # Of each sum, a power of two: neighbouring rows of one leaf then need not wait for each other.
    sums: Longs2  # For each share: (leaves, outputs, copies, SUMS).
    mark_leaves: Routine
    sum_leaves: Routine  # None if the caller fills in `sums`.
    order: Ints
    nodes: Nodes
    stats: Floats2
    values: Floats2
    levels: Ints


def copies_for(sums: int, n_rows: int) -> int:
    """As many as fit in the first-level cache and are worth adding up afterwards."""
    return 1 << max(1, min(16, min(512, n_rows // 16) // sums)).bit_length() - 1


@inline
def _fill_terms(leaves: Leaves, terms: Longs, output: int, start: int, count: int, weighted: bool) -> None:
    cells, (gradient, hessian) = leaves.cells, output_rows(leaves.cells, output, start)
    g_scale, h_scale = cells.scales[G_SCALE], cells.scales[H_SCALE]
    for i in range(count):
        factor, copies = weight_parts(cells.gradients, start + i, weighted)
        terms[SUMS * i + G_SUM] = fine_units(where(copies > 0.0, gradient[i], 0.0) * factor * g_scale, copies)
        terms[SUMS * i + H_SUM] = fine_units(where(copies > 0.0, hessian[i], 0.0) * factor * h_scale, copies)
        terms[SUMS * i + W_SUM] = terms[SUMS * i + 3] = fine_units(factor * leaves.weight_scale, copies)


@inline
def _sum_chunk(leaves: Leaves, sums: Longs, output: int, start: int, count: int) -> None:
    terms, places, leaf_of = on_stack(np.int64, 512), on_stack(np.int32, CHUNK), leaves.partition.leaf_of[start:]
    if len(leaves.cells.gradients.weight):
        _fill_terms(leaves, terms, output, start, count, True)
    else:
        _fill_terms(leaves, terms, output, start, count, False)
    step, last_copy, labels = leaves.cells.outputs * leaves.copies, leaves.copies - 1, leaves.cells.gradients.labels
    for i in range(count):
        places[i] = SUMS * (leaf_of[i] * step + (i & last_copy))
    for i in range(count if len(labels) else 0):
        places[i] += SUMS * labels[start + i] * leaves.copies
    for i in range(count):
        store(sums, places[i], load(sums, places[i], SUMS) + load(terms, SUMS * i, SUMS))


@kernel
def sum_leaves(leaves: Leaves, block: int) -> None:
    """A row that was left out adds nothing, to whichever leaf it had in an earlier tree."""
    partition, sums, outputs = leaves.partition, leaves.sums[block], leaves.cells.outputs
    call(leaves.mark_leaves, partition, block)
    for at in range(partition.sapling.counts[N_LEAVES] * outputs * leaves.copies * SUMS):
        sums[at] = 0
    stop = partition.bounds[block + 1]
    for start in range(partition.bounds[block], stop, CHUNK):
        for output in range(leaves.cells.row_outputs):
            _sum_chunk(leaves, sums[output * leaves.copies * SUMS :], output, start, min(CHUNK, stop - start))


@inline
def _total(leaves: Leaves, leaf: int, output: int, outputs: int, which: int, scale: float) -> float:
    total, first = 0, (leaf * leaves.cells.outputs + output) * leaves.copies
    for block in range(len(leaves.sums)):
        for copy in range(first, first + outputs * leaves.copies):
            total += leaves.sums[block, copy * SUMS + which]
    return total * (1 / FINE / scale)


@inline
def list_nodes(leaves: Leaves) -> None:
    """Write the nodes level by level, so that the tree does not show the order in which it was grown."""
    sapling, binning, order = leaves.partition.sapling, leaves.partition.bins.binning, leaves.order
    order[0], n_nodes, n_leaves, n_levels = 0, 1, 0, 0
    for node in range(sapling.counts[N_NODES]):
        bud, out = sapling.buds[order[node]], leaves.nodes[node]
        out.threshold, out.column, out.child, out.level_set, out.missing_left = 0.0, -1, n_leaves, -1, 0
        if not bud.left:
            bud.leaf, n_leaves = n_leaves, n_leaves + 1
            continue
        column = binning.columns[bud.split.column]
        order[n_nodes], order[n_nodes + 1] = bud.left, bud.left + 1
        out.column, out.child, n_nodes = column.source, n_nodes, n_nodes + 2
        if column.is_category:
            for i in range(1 + bud.split.n_levels):
                leaves.levels[n_levels + i] = sapling.levels[bud.split.level_set + i]
            out.level_set, n_levels = n_levels, n_levels + 1 + bud.split.n_levels
        else:
            out.threshold = binning.edges[column.first_edge + bud.split.bin - 1]
    sapling.counts[N_LEVELS] = n_levels


@helper
def finish_tree(leaves: Leaves, rate: float) -> None:
    sapling, cells, rules = leaves.partition.sapling, leaves.cells, leaves.rules
    list_nodes(leaves)
    if leaves.sum_leaves:
        share_out(leaves.team, leaves.sum_leaves, leaves)
    for node in range(sapling.counts[N_NODES] - 1, -1, -1):
        bud, out, stats = sapling.buds[leaves.order[node]], leaves.nodes[node], leaves.stats[node]
        if bud.left:
            left, right = leaves.stats[out.child], leaves.stats[out.child + 1]
            stats[GAIN], stats[WEIGHT] = max(bud.split.gain, 0.0), left[WEIGHT] + right[WEIGHT]
            stats[HESSIAN] = left[HESSIAN] + right[HESSIAN]
            if bud.split.missing_left == UNSEEN:
                bud.split.missing_left = left[WEIGHT] > right[WEIGHT]
            out.missing_left = bud.split.missing_left
            continue
        spread = cells.outputs // cells.row_outputs  # Rows with labels are summed under their own output only.
        stats[GAIN], stats[WEIGHT] = 0.0, _total(leaves, bud.leaf, 0, spread, W_SUM, leaves.weight_scale)
        stats[HESSIAN] = hessian = 0.0
        for output in range(cells.outputs):
            if output < cells.row_outputs:
                hessian = _total(leaves, bud.leaf, output, spread, H_SUM, cells.scales[H_SCALE])
                stats[HESSIAN] += hessian / cells.row_outputs
            gradient = _total(leaves, bud.leaf, output, 1, G_SUM, cells.scales[G_SCALE])
            step = best_step(gradient, hessian + rules.l2, rules.l1, bud.low, bud.high)
            leaves.values[bud.leaf, output] = rate * step if hessian + rules.l2 > 0.0 else 0.0
