"""The back end of the boosting loop on one machine: it owns the rows, their scores and the grower."""

from dataclasses import replace

import numpy as np

from hedgerow.grow.cells import Gradients
from hedgerow.grow.grower import Grower
from hedgerow.grow.partition import Partition, route_all
from hedgerow.grow.sampling import RowSample
from hedgerow.grow.settings import TreeSettings
from hedgerow.losses.base import LeafRows, Loss
from hedgerow.losses.scores import Scores
from hedgerow.model.trees import Tree
from hedgerow.runtime.bundle import Bundle
from hedgerow.runtime.kernels import kernel
from hedgerow.runtime.team import Team
from hedgerow.runtime.views import Array, Floats2
from hedgerow.table.bins import Bins, bin_table
from hedgerow.table.dataset import Dataset
from hedgerow.table.weights import are_repeats


class _Update(Bundle):
    scores: Scores
    partition: Partition
    values: Floats2
    first_output: int = 0


@kernel
def _add_leaves(update: _Update, block: int) -> None:
    leaf_of, bounds = update.partition.leaf_of, update.scores.bounds
    for k in range(update.values.shape[1]):
        raw = update.scores.raw[update.first_output + k]
        for row in range(bounds[block], bounds[block + 1]):
            raw[row] += update.values[leaf_of[row], k]


class LocalBackend:
    def __init__(self, bins: Bins, train: Dataset, loss: Loss, settings: TreeSettings, team: Team) -> None:
        self.loss, self.team, self.bins = loss, team, bins
        self.scores = scores = Scores(train.target, train.weight, loss.outputs(train.target), team.size)
        if loss.unit_hessian and train.weight is None and settings.min_rows > 1:
            settings = replace(settings, min_rows=1, min_hessian=max(settings.min_hessian, settings.min_rows))
        gradients = Gradients(gradient=scores.gradient, hessian=scores.hessian, settled=loss.settled)
        self.grower = Grower(bins, gradients, settings, team, scores.bounds)
        self.weight, self.repeats = train.weight, train.weight is None or are_repeats(train.weight)
        self.grower.weigh(self.weight, self.repeats)
        self.updates = [_Update(scores=scores, partition=self.grower.partition, values=self.grower.leaves.values)]
        self.row_sample: RowSample | None = None

    @property
    def outputs(self) -> int:
        return len(self.scores.raw)

    @property
    def validation(self) -> Scores | None:
        return self.updates[1].scores if len(self.updates) > 1 else None

    def watch(self, validation: Dataset, threads: int) -> None:
        """Keep scores for further rows, on which no tree is grown."""
        scores = Scores(validation.target, validation.weight, self.outputs, self.team.size)
        bins = bin_table(validation.table, self.bins.binning, threads, for_training=False)
        partition = Partition(bins, self.grower.sapling, scores.bounds)
        self.updates.append(_Update(scores=scores, partition=partition, values=self.grower.leaves.values))

    def start(self) -> Array:
        """Set every score to the best constant, and return it."""
        base = self.loss.start(self.scores, self.team)
        for update in self.updates:
            update.scores.raw += base[:, None]
            update.scores.parameters[:] = self.loss.parameters()
        return base

    def resume(self, raws: list[Array]) -> None:
        """Take the scores of an earlier model, (rows, outputs), for the training rows and any watched ones."""
        for update, raw in zip(self.updates, raws, strict=True):
            update.scores.raw[:] = raw.T

    def training_loss(self) -> float:
        """Also brings the derivatives up to date."""
        self.loss.adapt(self.scores, self.team)
        return self.loss.evaluate(self.scores, self.team)

    def validation_loss(self) -> float:
        return self.loss.evaluate(self.updates[1].scores, self.team)

    def sample(self, key: int, fraction: float) -> None:
        """Choose the rows for the trees of one round."""
        self.row_sample = self.row_sample or RowSample(self.scores.weight, self.scores.bounds)
        self.weight = self.row_sample.draw(self.team, key, fraction)
        self.grower.weigh(self.weight, self.repeats)

    def keep_row_losses(self) -> None:
        self.scores.row_losses = np.zeros(self.bins.n_rows)

    def left_out_loss(self) -> float:
        """The mean of the latest losses over the rows that the latest sample left out."""
        weight = (self.weight == 0) * (1.0 if self.scores.row_weight is None else self.scores.row_weight)
        return float((weight * self.scores.row_losses).sum() / (weight.sum() or 1.0))

    def add_tree(self, key: int, rate: float, output: int) -> Tree:
        """Grow a tree on the latest derivatives, and add it to every score."""
        grower = self.grower
        tree = grower.grow(key, rate, output)
        leaves = LeafRows(grower.partition.leaf_of, len(tree.values), self.weight, output)
        if (steps := self.loss.leaf_steps(self.scores, self.team, leaves)) is not None:
            tree.values[:, 0] = grower.leaves.values[: len(steps), 0] = rate * steps
        grower.route_left_out()
        for update in self.updates[1:]:
            self.team.run(route_all, update.partition)
        for update in self.updates:
            update.first_output = output
            self.team.run(_add_leaves, update)
        return tree
