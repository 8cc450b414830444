"""The back end of the boosting loop on a cluster. It is a local one without rows, whose sums come from the shards."""

from functools import partial

import numpy as np

from hedgerow.grow.backend import LocalBackend
from hedgerow.grow.dask.grower import ClusterGrower
from hedgerow.grow.dask.orders import Orders, Shards
from hedgerow.grow.dask.shard import Order, Sketch, Terms
from hedgerow.grow.sapling import N_LEAVES
from hedgerow.losses.base import SummedLoss
from hedgerow.model.trees import Tree
from hedgerow.runtime.team import solo
from hedgerow.runtime.views import Array
from hedgerow.table.sums import rounded

LOSS_SUMS, LEFT_OUT_SUMS = ("loss_sums",), ("left_out_sums",)


class ClusterBackend(LocalBackend):
    loss: SummedLoss
    grower: ClusterGrower

    def __init__(self, terms: Terms, shards: Shards) -> None:
        self.orders, self.validates, self.samples, self.has_sample = Orders(shards), terms.validates, False, False
        self.make_grower = partial(ClusterGrower, self.orders)
        bins, no_rows = terms.join([], terms.plan.binning(), for_training=True)
        super().__init__(bins, no_rows, terms.loss, terms.settings, solo(), terms.vector_leaves)

    def start(self) -> Array:
        questions = [("start_sums",), *(("constant_sums", which) for which in range(1 + self.validates))]
        sums, *constants = map(rounded, self.orders.despite_losses(lambda: self.orders.ask(*questions)))
        self.weights = np.array([each[0] for each in constants])
        self.constant_losses = np.array([each[1:].mean() for each in constants]) / self.weights
        means = sums / self.weights[0]
        self.orders.post("begin", means, self.weights[0])
        self.grower.weigh(None, repeats=True, most=self.weights[0])
        return self.loss.start_from(means)

    def _ask_ahead(self, *questions: Order, tree_follows: bool) -> None:
        if tree_follows:
            self.grower.turn_to(0)
        ask = self.grower.open_tree if tree_follows else self.orders.ask_ahead
        self.orders.despite_losses(lambda: ask(*questions))

    def training_loss(self) -> float:
        self.orders.post("derive", only_latest=True)
        self._ask_ahead(LOSS_SUMS, *[LEFT_OUT_SUMS] * self.has_sample, tree_follows=not self.samples)
        self.losses = (rounded(self.orders.answers[LOSS_SUMS]) / self.weights + self.constant_losses).tolist()
        return float(self.losses[0])

    def validate(self) -> dict[str, float]:
        """As of the latest `training_loss`."""
        return {"validation_loss": self.losses[1]} if self.validates else {}

    def keep_row_losses(self) -> None:
        self.samples = True
        self.orders.post("keep_row_losses")

    def sample(self, key: int, fraction: float) -> None:
        self.has_sample = True
        self.orders.post("sample", key, fraction, only_latest=True)

    def left_out_loss(self) -> float:
        if LEFT_OUT_SUMS not in self.orders.answers:
            self._ask_ahead(LEFT_OUT_SUMS, tree_follows=True)
        weighted, weight = rounded(self.orders.answers[LEFT_OUT_SUMS]).tolist()
        return float(weighted / (weight or 1.0))

    def add_tree(self, key: int, rate: float, output: int) -> Tree:
        return self.orders.despite_losses(partial(super().add_tree, key, rate, output))

    def _add_to_scores(self, output: int) -> None:
        sapling = self.grower.sapling
        values = self.grower.leaves.values[: sapling.counts[N_LEAVES]].copy()
        self.orders.post("add", Sketch.of(sapling), values, output)
