"""The back end of the boosting loop on one machine: it owns the rows, their scores and the grower."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from hedgerow.grow.cells import Gradients
from hedgerow.grow.grower import Grower
from hedgerow.grow.layout import routing_for
from hedgerow.grow.monotone import restore_order
from hedgerow.grow.partition import Partition
from hedgerow.grow.sampling import RowSample
from hedgerow.grow.settings import TreeSettings
from hedgerow.losses.base import LeafRows, Loss
from hedgerow.losses.scores import CHUNK, Scores
from hedgerow.model.trees import Tree
from hedgerow.runtime.bundle import Bundle, Routine, call
from hedgerow.runtime.kernels import kernel
from hedgerow.runtime.team import Team
from hedgerow.runtime.views import Array, Floats2, round_up
from hedgerow.table.bins import Bins, bin_table
from hedgerow.table.dataset import Dataset
from hedgerow.table.weights import are_repeats


class _Update(Bundle):
    scores: Scores
    partition: Partition
    values: Floats2
    first_output: int = 0
    route: Routine = None  # Finds the leaves that growing the tree did not.


@kernel
def _add_leaves(update: _Update, block: int) -> None:
    if update.route:
        call(update.route, update.partition, block)
    leaf_of, bounds = update.partition.leaf_of, update.scores.bounds
    for k in range(update.values.shape[1]):
        raw = update.scores.raw[update.first_output + k]
        for row in range(bounds[block], bounds[block + 1]):
            raw[row] += update.values[leaf_of[row], k]


class LocalBackend:
    make_grower: Callable[..., Grower] = Grower

    def __init__(
        self, bins: Bins, train: Dataset, loss: Loss, settings: TreeSettings, team: Team, vector_leaves: bool = False
    ) -> None:
        self.loss, self.team, self.bins, self.monotone = loss, team, bins, settings.monotone
        self.scores = scores = self._new_scores(train)
        if loss.unit_hessian and train.weight is None and settings.min_rows > 1:
            settings = replace(settings, min_rows=1, min_hessian=max(settings.min_hessian, settings.min_rows))
        width = len(scores.raw) if vector_leaves else 1
        self.first_outputs = range(0, len(scores.raw), width)
        gradients = Gradients(gradient=scores.gradient, hessian=scores.hessian, even=scores.even, settled=loss.settled)
        self.grower = self.make_grower(bins, gradients, settings, team, scores.bounds, width)
        self.weight, self.repeats = train.weight, are_repeats(train.weight)
        self.grower.weigh(self.weight, self.repeats, scores.total_weight)
        self.updates = [_Update(scores=scores, partition=self.grower.partition, values=self.grower.leaves.values)]
        self.row_sample: RowSample | None = None

    def _new_scores(self, data: Dataset) -> Scores:
        scores = Scores(data.target, data.weight, self.loss.outputs(data.target), self.team.size)
        if self.loss.unit_hessian:
            scores.hessian[:], scores.even = 1.0, True
        if data.offset is not None:
            scores.raw[:] = data.offset.T
        self.loss.prepare(scores, data.groups)
        return scores

    def watch(self, validation: Dataset, judge: Callable[[Array], float] | None, threads: int) -> None:
        """Keep scores for further rows, on which no tree is grown. `judge` rates their raw scores."""
        self.watch_bins(bin_table(validation.table, self.bins.binning, threads, for_training=False), validation)
        self.judge = judge

    def watch_bins(self, bins: Bins, validation: Dataset) -> None:
        scores = self._new_scores(validation)
        partition = Partition(bins, self.grower.sapling, scores.bounds)
        route = routing_for(bins, self.grower.rules).route_all
        self.updates.append(_Update(scores=scores, partition=partition, values=self.grower.leaves.values, route=route))

    def start(self) -> Array:
        """Add the best constant to every score, and return it."""
        base = self.loss.start(self.scores, self.team)
        self._add_constant(base)
        return base

    def _add_constant(self, base: Array) -> None:
        for update in self.updates:
            update.scores.raw += base[:, None]
            update.scores.parameters[:] = self.loss.parameters()

    def resume(self, raws: list[Array]) -> None:
        """Take the scores of an earlier model, (rows, outputs), for the training rows and any watched ones."""
        for update, raw in zip(self.updates, raws, strict=True):
            update.scores.raw[:] = raw.T

    def training_loss(self) -> float:
        """Also brings the derivatives up to date."""
        self.loss.adapt(self.scores, self.team)
        return self.loss.evaluate(self.scores, self.team)

    def validate(self) -> dict[str, float]:
        """The loss and the score of the watched rows, where there are such."""
        if len(self.updates) == 1:
            return {}
        scores = self.updates[1].scores
        found = {"validation_loss": self.loss.evaluate(scores, self.team)}
        return found | {"validation_score": self.judge(scores.raw.T)} if self.judge else found

    def sample(self, key: int, fraction: float) -> None:
        """Choose the rows for the trees of one round."""
        self.row_sample = self.row_sample or RowSample(self.scores.weight, self.scores.bounds)
        self.weight, total, kept = self.row_sample.draw(self.team, key, fraction)
        self.grower.thin(self.weight, total, kept)

    def keep_row_losses(self) -> None:
        self.scores.row_losses = np.zeros(round_up(self.bins.n_rows, CHUNK))
        self.scores.row_losses[: self.bins.n_rows] = np.nan

    def left_out_loss(self) -> float:
        """The mean of the latest losses over the rows that the latest sample left out; NaN if rows have none."""
        return self.row_sample.mean_left_out(self.team, self.scores.row_losses) if self.row_sample else np.nan

    def add_tree(self, key: int, rate: float, output: int) -> Tree:
        """Grow a tree on the latest derivatives, and add it to every score."""
        tree = self.grower.grow(key, rate, output)
        if not self.loss.newton_leaves:
            self._refit_leaves(tree, rate, output)
        self._add_to_scores(output)
        return tree

    def _add_to_scores(self, output: int) -> None:
        self.updates[0].route = self.grower.left_out_router
        for update in self.updates:
            update.first_output = output
            self.team.run(_add_leaves, update)

    def _refit_leaves(self, tree: Tree, rate: float, first_output: int) -> None:
        for k, values in enumerate(tree.values.T):
            leaves = LeafRows(self.grower.partition.leaf_of, len(values), self.weight, first_output + k)
            values[:] = rate * self.loss.leaf_steps(values / rate, self.scores, self.team, leaves)
        if self.monotone is not None:
            restore_order(tree, self.monotone)
        self.grower.leaves.values[: len(tree.values)] = tree.values
