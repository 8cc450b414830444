"""One worker's rows. It obeys the client's orders, and every answer is an array of integers to be added up."""

import weakref
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hedgerow.grow.backend import LocalBackend
from hedgerow.grow.dask.pieces import BinPlan, Piece
from hedgerow.grow.grower import team_size
from hedgerow.grow.histograms import Histograms, sum_node
from hedgerow.grow.leaves import sum_leaves
from hedgerow.grow.packing import filler
from hedgerow.grow.partition import count_rows
from hedgerow.grow.sampling import RowSample
from hedgerow.grow.sapling import N_BATCH, N_LEVELS, N_NODES, N_WANTED, Sapling
from hedgerow.grow.settings import TreeSettings
from hedgerow.losses.base import SummedLoss
from hedgerow.runtime.bundle import Bundle
from hedgerow.runtime.kernels import kernel
from hedgerow.runtime.team import team_of
from hedgerow.runtime.views import Array, Longs
from hedgerow.table.bins import Binning, Bins, join_bins
from hedgerow.table.dataset import Dataset
from hedgerow.table.schema import Schema
from hedgerow.table.sums import exact_sums
from hedgerow.table.table import Table

Order = tuple[Any, ...]
"""The name of a method of `Shard`, and its arguments."""


@dataclass(frozen=True, kw_only=True)
class Terms:
    """What the client and every worker must agree on."""

    plan: BinPlan
    loss: SummedLoss
    settings: TreeSettings
    vector_leaves: bool
    targets: int
    weighted: bool
    repeats: bool
    validates: bool

    def join(self, pieces: Sequence[Piece], binning: Binning, for_training: bool) -> tuple[Bins, Dataset]:
        """The dataset has a target and weights, but no columns."""
        bins = join_bins(binning, [each.narrow for each in pieces], [each.wide for each in pieces], for_training)
        bins.cluster_rows = self.plan.n_rows
        target = np.concatenate([np.empty((self.targets, 0)), *(each.target for each in pieces)], axis=1)
        weights = [each.weight for each in pieces if each.weight is not None]
        weight = np.concatenate([np.empty(0), *weights]) if (self.weighted if for_training else weights) else None
        return bins, Dataset(Schema((), False), Table([], bins.n_rows), np.ascontiguousarray(target), weight)


class Sketch(NamedTuple):
    """A sapling as bytes, which travel quicker than arrays of records."""

    counts: bytes
    buds: bytes
    levels: bytes
    batch: bytes

    @classmethod
    def of(cls, sapling: Sapling) -> "Sketch":
        used = sapling.counts[[N_NODES, N_LEVELS, N_BATCH]].tolist()
        parts = zip((sapling.buds, sapling.levels, sapling.batch), used, strict=True)
        return cls(sapling.counts.tobytes(), *(array[:count].tobytes() for array, count in parts))

    def copy_to(self, sapling: Sapling) -> None:
        if len(self.levels) > sapling.levels.nbytes:
            sapling.levels = np.empty(len(self.levels), sapling.levels.dtype)
        for array, given in zip((sapling.counts, sapling.buds, sapling.levels, sapling.batch), self, strict=True):
            array.view(np.uint8)[: len(given)] = np.frombuffer(given, np.uint8)


class _Summing(Bundle):
    histograms: Histograms
    node: Longs


@kernel
def _sum_block(job: _Summing, block: int) -> None:
    sum_node(job.histograms, block, job.node[0], block)


@kernel
def _count(job: _Summing, nodes: Array) -> None:
    for node in nodes:
        count_rows(job.histograms.partition, node)


class Shard(LocalBackend):
    loss: SummedLoss

    def __init__(
        self, terms: Terms, train: Sequence[Piece], held: Sequence[Piece], numbers: Array, threads: int
    ) -> None:
        """`numbers` gives each chunk of the training rows its place in the whole table."""
        binning, helpers = terms.plan.binning(), ExitStack()
        bins, data = terms.join(train, binning, for_training=True)
        team = helpers.enter_context(team_of(team_size(bins, threads)))
        weakref.finalize(self, helpers.close)
        super().__init__(bins, data, terms.loss, terms.settings, team, terms.vector_leaves)
        if terms.validates:
            self.watch_bins(*terms.join(held, binning, for_training=False))
        self.repeats, self.numbers, self.knows_leaves = terms.repeats, numbers, False
        histograms = self.grower.growth.search.histograms
        histograms.pool = np.zeros((team.size, histograms.pool.shape[1]), np.int64)
        self.summing = _Summing(histograms=histograms, node=np.zeros(1, np.int64))

    def obey(self, orders: Sequence[Order]) -> list[Array]:
        answers = [getattr(self, name)(*arguments) for name, *arguments in orders]
        return [answer for answer in answers if answer is not None]

    def start_sums(self) -> Array:
        return self.loss.start_sums(self.scores)

    def constant_sums(self, which: int) -> Array:
        """The weight of the training (0) or validation (1) rows, and then the constant parts of their loss."""
        scores = self.updates[which].scores
        weight = np.array([scores.target.shape[1]]) if scores.row_weight is None else scores.row_weight
        return np.concatenate([exact_sums(weight[None]), self.loss.constant_sums(scores)])

    def begin(self, means: Array, total_weight: float) -> None:
        self.scores.total_weight = total_weight
        self.grower.weigh(self.weight, self.repeats, total_weight)
        self._add_constant(self.loss.start_from(means))

    def keep_row_losses(self) -> None:
        super().keep_row_losses()
        self.row_sample = RowSample(self.scores.weight, self.scores.bounds)
        self.row_sample.numbers = self.numbers

    def derive(self) -> None:
        for update in self.updates:
            self.team.run(self.loss.derive, update.scores)

    def loss_sums(self) -> Array:
        return np.concatenate([exact_sums(update.scores.chunk_losses[None]) for update in self.updates])

    def left_out_sums(self) -> Array:
        assert self.row_sample is not None
        return exact_sums(self.row_sample.sum_left_out(self.team, self.scores.row_losses))

    def counted_rows(self) -> Array:
        return np.array([self.grower.counted_rows], np.int64)

    def fill_cells(self, first_output: int, scales: tuple[float, float], wide: bool) -> Array:
        cells = self.grower.cells
        cells.first_output, cells.scales[:] = first_output, scales
        self.grower.lay_out(wide)
        self.team.run(filler(cells), cells)
        return np.asarray(cells.measures.sum(axis=0))

    def gather_root(self) -> None:
        self.team.run(self.grower.routing.gather_root, self.grower.partition)

    def split_batch(self, sketch: Sketch) -> None:
        sketch.copy_to(self.grower.sapling)
        self.team.run(self.grower.routing.split_batch, self.grower.partition)

    def row_counts(self, nodes: Sequence[int]) -> Array:
        _count(self.summing, np.array(nodes, np.int64))
        return self.grower.sapling.buds["rows"].take(nodes).astype(np.int64)

    def histograms(self, nodes: Sequence[int]) -> Array:
        histograms = self.summing.histograms
        sums = np.empty((len(nodes), histograms.plane * histograms.cells.channels), np.int64)
        sapling, list_rows = self.grower.sapling, self.grower.routing.list_rows
        if list_rows:
            sapling.wanted[: len(nodes)], sapling.counts[N_WANTED] = nodes, len(nodes)
            self.team.run(list_rows, self.grower.partition)
        for node, out in zip(nodes, sums, strict=True):
            self.summing.node[0] = node
            self.team.run(_sum_block, self.summing)
            histograms.pool[:, : len(out)].sum(axis=0, out=out)
        return sums

    def leaf_sums(self, sketch: Sketch, count: int) -> Array:
        sketch.copy_to(self.grower.sapling)
        self.team.run(sum_leaves, self.grower.leaves)
        self.knows_leaves = True
        return np.asarray(self.grower.leaves.sums[:, :count].sum(axis=0))

    def add(self, sketch: Sketch, values: Array, output: int) -> None:
        """Add a finished tree to the scores: the one just grown or, after a worker was lost, an earlier one."""
        sketch.copy_to(self.grower.sapling)
        self.grower.leaves.values[: len(values)] = values
        if not self.knows_leaves:
            self.team.run(self.grower.routing.route_all, self.grower.partition)
        self._add_to_scores(output)
        self.knows_leaves = False
