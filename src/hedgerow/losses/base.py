"""What the boosting loop needs from a loss."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hedgerow.losses.scores import Scores
from hedgerow.runtime.bundle import address_of
from hedgerow.runtime.kernels import kernel
from hedgerow.runtime.team import Team, share_out
from hedgerow.runtime.views import Array
from hedgerow.table.sums import DIGITS, rounded, total_of


@dataclass(frozen=True)
class LeafRows:
    """Which rows a new tree was grown on, and where they ended up."""

    leaf_of: Array
    count: int
    weight: Array | None
    output: int = 0

    @classmethod
    def single(cls, scores: Scores, output: int = 0) -> "LeafRows":
        return cls(np.zeros(scores.raw.shape[1], np.int32), 1, scores.row_weight, output)


@kernel
def _evaluate(team: Team, derive: int, scores: Scores) -> float:
    share_out(team, derive, scores)
    return total_of(scores.chunk_losses)


class Loss:
    name: str
    link = "identity"
    derive: Any  # A step that fills in the losses and derivatives of a block of rows.
    unit_hessian = False  # The hessian is always 1, so its sum counts unweighted rows.
    newton_leaves = True  # False if `leaf_steps` replaces the Newton steps.
    needs_groups = False
    settled = 0.0  # Derivatives below this belong to rows that are as good as fitted.

    def outputs(self, target: Array) -> int:
        return len(target)

    def check(self, target: Array, argument: str) -> None:
        """Refuse a target outside the loss's range."""

    def row_order(self, target: Array, groups: Array | None) -> Array | None:
        """The order in which the loss needs the rows, if it matters."""
        return None

    def prepare(self, scores: Scores, groups: Array | None) -> None:
        """Work out whatever depends only on the targets of a set of rows."""

    def start(self, scores: Scores, team: Team) -> Array:
        """The best constant to add to the raw scores, for each output."""
        return np.zeros(len(scores.raw))

    def parameters(self) -> Any:
        """What goes into `Scores.parameters`; asked for after `start`."""
        return 0.0

    def adapt(self, scores: Scores, team: Team) -> None:
        """Called on the training rows before each evaluation."""

    def evaluate(self, scores: Scores, team: Team) -> float:
        """Fill in the derivatives, and return the weighted mean loss."""
        return _evaluate(team, address_of(self.derive), scores) / scores.total_weight + scores.constant_loss

    def leaf_steps(self, newton: Array, scores: Scores, team: Team, leaves: LeafRows) -> Array:
        """The step for each leaf, given Newton's."""
        return newton


class SummedLoss(Loss):
    """A loss that needs nothing of its rows but exact sums (see `table/sums.py`), so they may lie on many machines."""

    def start_sums(self, scores: Scores) -> Array:
        """The weighted sums that decide the best constant."""
        raise NotImplementedError

    def start_from(self, means: Array) -> Array:
        raise NotImplementedError

    def constant_sums(self, scores: Scores) -> Array:
        """For each target, the weighted sum of the part of the loss that `derive` leaves out."""
        return np.zeros((1, DIGITS), np.int64)

    def prepare(self, scores: Scores, groups: Array | None) -> None:
        scores.constant_loss = float(rounded(self.constant_sums(scores)).mean()) / (scores.total_weight or 1)

    def start(self, scores: Scores, team: Team) -> Array:
        return self.start_from(rounded(self.start_sums(scores)) / scores.total_weight)


def weighted_mean(values: Array, weight: Array | None) -> Array:
    return np.asarray(np.average(values, axis=-1, weights=weight))


def damped(steps: Array) -> Array:
    """Under a log link, a Newton step of s is a request to multiply by about s, not by e**s."""
    sizes = np.abs(steps)
    return np.copysign(np.minimum(sizes, 1 + np.log(np.maximum(sizes, 1))), steps)
