"""The grower: tree after tree from one table's bins and whatever gradients it is given."""

import math
from typing import Any

import numpy as np

from hedgerow.grow import histograms, partition, scan, screen, sieve
from hedgerow.grow.cells import NO_WEIGHTS, Cells, Gradients, padded
from hedgerow.grow.growth import Growth, grow_tree
from hedgerow.grow.layout import batch_size, plan_growth, routing_for
from hedgerow.grow.leaves import SUMS, Leaves, copies_for, finish_tree, sum_leaves
from hedgerow.grow.packing import NOT_FINITE, OTHER_LAYOUT, RESCALED, SETTLED, adjust_scales, filler
from hedgerow.grow.sapling import BUD, N_LEVELS, Sapling
from hedgerow.grow.settings import Rules, TreeSettings
from hedgerow.model.trees import NODE, Tree
from hedgerow.runtime.bundle import Bundle, Routine, call
from hedgerow.runtime.kernels import kernel
from hedgerow.runtime.team import Team, share_out
from hedgerow.runtime.views import Array, aligned_empty, aligned_zeros, round_up
from hedgerow.table.bins import Bins, sparse_if_quicker

NO_ROOM = -1  # For the sets of levels.
# With less of both, a thread can cost more than it saves: cores that share no cache are slow to exchange sums.
VALUES_PER_SHARE, BINS_PER_SHARE = 30_000, 12_000
ROWS_PER_LEAF = 16  # Smaller nodes are best screened, which needs tiles.


def team_size(bins: Bins, threads: int) -> int:
    sizes = bins.binning.columns["size"]
    return max(1, min(threads, max(bins.n_rows * len(sizes) // VALUES_PER_SHARE, int(sizes.sum()) // BINS_PER_SHARE)))


class _Steps(Bundle):
    growth: Growth
    leaves: Leaves
    fill: Routine = None
    grow_tree: Routine


@kernel
def _attempt(steps: _Steps, key: int, rate: float, n_rows: float) -> int:
    """A whole tree in one call, unless Python has to step in. It starts from the scales of the last tree."""
    cells, sapling, outcome = steps.leaves.cells, steps.leaves.partition.sapling, RESCALED
    while outcome == RESCALED:
        share_out(steps.growth.team, steps.fill, cells)
        outcome = adjust_scales(cells, n_rows)
    if outcome != SETTLED:
        return outcome
    call(steps.grow_tree, steps.growth, key)
    if sapling.counts[N_LEVELS] > len(sapling.levels):
        return NO_ROOM
    finish_tree(steps.leaves, rate)
    return SETTLED


class Grower:
    def __init__(
        self, bins: Bins, gradients: Gradients, settings: TreeSettings, team: Team, bounds: Array, outputs: int = 1
    ) -> None:
        """Each tree is fitted to `outputs` rows of `gradients` at once, and has leaves of that width."""
        all_rows = bins.cluster_rows or bins.n_rows
        self.team, self.rules = team, Rules(settings, bins.binning.columns["source"], all_rows)
        if all_rows >= ROWS_PER_LEAF * self.rules.max_leaves:
            bins = sparse_if_quicker(bins)
        rules, counted = self.rules, settings.min_rows > 1
        self.cells = Cells(
            gradients=gradients,
            outputs=outputs,
            counted=counted,
            bounds=bounds,
            scales=np.full(2, 2.0 ** (31 - all_rows.bit_length())),
            too_high=np.zeros(2),
            words=aligned_empty(
                bins.n_rows * padded((1 if len(gradients.labels) else outputs) + 1 + counted), np.int64
            ),
            measures=aligned_zeros((team.size, 16), np.int64),
        )
        self.cells.lay_out(wide=False)
        batch, self.routing = batch_size(bins, self.cells, rules, team.size), routing_for(bins, rules)
        self.sapling = Sapling(
            buds=aligned_zeros(2 * rules.max_leaves, BUD),
            levels=np.empty(2**16, np.int32),
            batch=np.empty(batch, np.int32),
            wanted=np.empty(2 * batch + 1, np.int32),
            counts=aligned_zeros(8, np.int64),
        )
        self.partition = partition.Partition(bins, self.sapling, bounds)
        self.growth = plan_growth(self.partition, self.cells, rules, team)
        copies = copies_for(rules.max_leaves * outputs, all_rows)
        self.leaves = Leaves(
            team=team,
            rules=rules,
            cells=self.cells,
            partition=self.partition,
            weight_scale=1.0,
            copies=copies,
            sums=aligned_zeros((team.size, round_up(rules.max_leaves * outputs * copies * SUMS, 16)), np.int64),
            mark_leaves=self.routing.mark_leaves,
            sum_leaves=sum_leaves,
            order=np.empty(2 * rules.max_leaves, np.int32),
            levels=np.empty_like(self.sapling.levels),
            nodes=np.empty(2 * rules.max_leaves, NODE),
            stats=np.empty((2 * rules.max_leaves, 3)),
            values=np.empty((rules.max_leaves, outputs)),
        )
        self._node_bytes = self.leaves.nodes.view(np.uint8)
        self._guessed_scales: dict[int, list[float]] = {}
        self._steps = _Steps(growth=self.growth, leaves=self.leaves, grow_tree=grow_tree)
        self.lay_out(wide=False)
        self.weigh(None, repeats=True)

    def weigh(self, weight: Array | None, repeats: bool, most: float | None = None) -> None:
        """Set the row weights for the trees to come. `most` is a bound on their sum over all machines."""
        n_rows, self.cells.gradients.repeats = self.partition.bins.n_rows, repeats
        total, kept = (n_rows, n_rows) if weight is None else (float(weight.sum()), int(np.count_nonzero(weight)))
        self.leaves.weight_scale = 2.0 ** (30 - math.frexp(most or total)[1])
        self.thin(NO_WEIGHTS if weight is None else weight, total, kept)

    def thin(self, weight: Array, total: float, kept: int) -> None:
        """Go on with a sample of the weights, whose sum and count are known."""
        self.cells.gradients.weight, self.leaves_out = weight, kept < self.partition.bins.n_rows
        self.partition.weight = weight if self.leaves_out else NO_WEIGHTS
        self.counted_rows = total if self.cells.gradients.repeats else kept

    def grow(self, key: int, rate: float = 1.0, first_output: int = 0) -> Tree:
        """Afterwards `partition.leaf_of` gives the leaf of every row with weight."""
        self.turn_to(first_output)
        while (outcome := self._attempt(key, rate)) != SETTLED:
            if outcome == NOT_FINITE:
                raise ValueError(
                    "the loss gave a gradient or hessian that is not finite; check y, the weights and the loss"
                )
            if outcome == OTHER_LAYOUT:
                self.lay_out(not self.cells.wide)
            else:
                self.sapling.levels, self.leaves.levels = np.empty((2, 4 * self.sapling.counts[N_LEVELS]), np.int32)
        n_nodes, n_leaves, n_levels, *_ = self.sapling.counts.tolist()
        nodes = self._node_bytes[: n_nodes * NODE.itemsize].copy().view(NODE)
        stats, values = self.leaves.stats[:n_nodes].copy(), self.leaves.values[:n_leaves].copy()
        return Tree(nodes, stats, values, self.leaves.levels[:n_levels].copy())

    def turn_to(self, first_output: int) -> None:
        cells = self.cells
        if first_output != cells.first_output:
            self._guessed_scales[cells.first_output] = cells.scales.tolist()
            cells.scales[:], cells.first_output = self._guessed_scales.get(first_output, cells.scales), first_output

    def _attempt(self, key: int, rate: float) -> int:
        self._steps.fill = filler(self.cells)
        return _attempt(self._steps, key, float(rate), float(self.counted_rows))

    @property
    def left_out_router(self) -> Any:
        """The step, if one is needed, that finds the leaves of the rows without weight."""
        return self.routing.route_left_out if self.leaves_out else None

    def route_left_out(self) -> None:
        if self.left_out_router:
            self.team.run(self.left_out_router, self.partition)

    def lay_out(self, wide: bool) -> None:
        """Make the cells narrow or wide, and choose the routines for them."""
        cells, found = self.cells, self.growth.search
        cells.lay_out(wide)
        narrow = scan.scan_single if cells.outputs == 1 else scan.scan_narrow
        found.scanner.scan = (
            scan.scan_constrained if self.rules.constrained else scan.scan_wide if cells.wide else narrow
        )
        found.bound_gains = (
            sieve.bound_gains if found.scanner.scan is scan.scan_single and not self.rules.cuts else None
        )
        can_screen = found.scanner.scan is scan.scan_single and found.screened_up_to > 1
        found.screen_columns = screen.screen_columns if can_screen else None
        from_tiles = histograms.add_single if cells.stride == 1 else histograms.add_narrow
        found.histograms.add_narrow = (
            found.histograms.add_wide if len(self.partition.bins.sparse.absent) else from_tiles
        )
