"""The client's grower. It has no rows: it searches the sums of the shards' histograms, one round trip a level."""

from typing import Any

import numpy as np

from hedgerow.grow.cells import Cells
from hedgerow.grow.dask.orders import Orders
from hedgerow.grow.dask.shard import Order, Sketch
from hedgerow.grow.grower import NO_ROOM, Grower
from hedgerow.grow.growth import N_JOBS, Growth, add_job, begin_tree, next_batch, plan_children, run_jobs, take_stock
from hedgerow.grow.layout import expect_sums
from hedgerow.grow.leaves import SUMS, Leaves, finish_tree, list_nodes
from hedgerow.grow.packing import RESCALED, SETTLED, adjust_scales
from hedgerow.grow.sapling import N_BATCH, N_LEAVES, N_LEVELS
from hedgerow.runtime.kernels import kernel
from hedgerow.runtime.views import Array

GATHER_ROOT, COUNTED_ROWS = ("gather_root",), ("counted_rows",)
ROOT_ROWS, ROOT_HISTOGRAM = ("row_counts", (0,)), ("histograms", (0,))


@kernel
def _begin_tree(growth: Growth, key: int) -> None:
    begin_tree(growth, key)
    if take_stock(growth, 0, np.inf):
        add_job(growth, 0, True, -1)


@kernel
def _plan_jobs(growth: Growth) -> None:
    sapling = growth.search.histograms.partition.sapling
    for i in range(sapling.counts[N_BATCH]):
        plan_children(growth, sapling.buds, sapling.buds[sapling.batch[i]])


@kernel
def _next_batch(growth: Growth) -> int:
    run_jobs(growth)
    return next_batch(growth)


@kernel
def _number_leaves(leaves: Leaves) -> None:
    list_nodes(leaves)


@kernel
def _finish_tree(leaves: Leaves, rate: float) -> None:
    finish_tree(leaves, rate)


@kernel
def _adjust_scales(cells: Cells, n_rows: float) -> int:
    return adjust_scales(cells, n_rows)


class ClusterGrower(Grower):
    def __init__(self, orders: Orders, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.orders, self.leaves.sum_leaves = orders, None
        expect_sums(self.growth)
        self.lay_out(self.cells.wide)

    def _filling(self) -> Order:
        return ("fill_cells", self.cells.first_output, tuple(self.cells.scales.tolist()), self.cells.wide)

    def open_tree(self, *questions: Order) -> None:
        """Ask ahead for all that a tree starts with. The root's sums hold if the guessed scales do, as is usual."""
        opening = (COUNTED_ROWS, self._filling(), ROOT_ROWS, ROOT_HISTOGRAM)
        self.orders.ask_ahead(*questions, *opening, first=GATHER_ROOT)

    def _attempt(self, key: int, rate: float) -> int:
        outcome = RESCALED
        while outcome == RESCALED:
            if self._filling() not in self.orders.answers:
                self.open_tree()
            self.cells.measures[0] = self.orders.answers.pop(self._filling())
            outcome = _adjust_scales(self.cells, float(self.orders.answers[COUNTED_ROWS][0]))
        if outcome != SETTLED:
            return outcome
        self._grow_sapling(key)
        if self.sapling.counts[N_LEVELS] > len(self.sapling.levels):
            return NO_ROOM
        self._finish(rate)
        return SETTLED

    def _grow_sapling(self, key: int) -> None:
        answers, buds = self.orders.answers, self.sapling.buds
        buds["rows"][:1], summed = answers[ROOT_ROWS], {0: answers.pop(ROOT_HISTOGRAM)[0]}
        _begin_tree(self.growth, key)
        while True:
            self._fill_slots(summed)
            if not _next_batch(self.growth):
                return
            summed = self._split_batch()
            _plan_jobs(self.growth)

    def _split_batch(self) -> dict[int, Array]:
        """The children's rows are not counted until the answer comes, so their hessians say which is to be summed."""
        parents = self.sapling.buds[self.sapling.batch[: self.sapling.counts[N_BATCH]]]
        lefts, splits = parents["left"], parents["split"]
        right_is_lighter = splits["right_hessian"] < splits["left_hessian"]
        without_parent = (lefts + ~right_is_lighter)[parents["slot"] < 0]
        children = [*lefts.tolist(), *(lefts + 1).tolist()]
        wanted = [*(lefts + right_is_lighter).tolist(), *without_parent.tolist()]
        self.sapling.buds["rows"][children], sums = self.orders.ask(
            ("row_counts", children), ("histograms", wanted), first=("split_batch", Sketch.of(self.sapling))
        )
        return dict(zip(wanted, sums, strict=True))

    def _fill_slots(self, summed: dict[int, Array]) -> None:
        search, slots = self.growth.search, self.sapling.buds["slot"]
        jobs, pool = search.jobs[: self.growth.tally[N_JOBS]], search.histograms.pool
        pairs = list(zip(jobs["built"].tolist(), jobs["sibling"].tolist(), strict=True))
        if lacking := [built for built, sibling in pairs if built not in summed and sibling not in summed]:
            summed |= zip(lacking, self.orders.ask(("histograms", lacking))[0], strict=True)
        for built, sibling in pairs:
            if built in summed:
                pool[slots[built], : len(summed[built])] = summed[built]
            else:  # The sibling's slot still holds their parent's histogram.
                used = slice(len(summed[sibling]))
                pool[slots[built], used] = pool[slots[sibling], used] - summed[sibling]

    def _finish(self, rate: float) -> None:
        _number_leaves(self.leaves)
        count = int(self.sapling.counts[N_LEAVES]) * self.cells.outputs * self.leaves.copies * SUMS
        (self.leaves.sums[0, :count],) = self.orders.ask(("leaf_sums", Sketch.of(self.sapling), count))
        _finish_tree(self.leaves, float(rate))
