"""What the boosting loop needs from a loss."""

from typing import Any

import numpy as np

from hedgerow.losses.scores import Scores
from hedgerow.runtime.team import Team
from hedgerow.runtime.views import Array


class Loss:
    link = "identity"
    derive: Any  # A step that fills in the losses and derivatives of a block of rows.
    unit_hessian = False  # The hessian is always 1, so its sum counts unweighted rows.
    settled = 0.0  # Derivatives below this belong to rows that are as good as fitted.

    def outputs(self, target: Array) -> int:
        return len(target)

    def start(self, scores: Scores, team: Team) -> Array:
        """The best constant to add to the raw scores, for each output."""
        raise NotImplementedError

    def parameters(self) -> Any:
        """What goes into `Scores.parameters`; asked for after `start`."""
        return 0.0

    def adapt(self, scores: Scores, team: Team) -> None:
        """Called on the training rows before each evaluation."""

    def evaluate(self, scores: Scores, team: Team) -> float:
        """Fill in the derivatives, and return the weighted mean loss."""
        team.run(self.derive, scores)
        return float(np.add.reduce(scores.chunk_losses)) / scores.total_weight

    def leaf_steps(self, scores: Scores, team: Team, leaves: "LeafRows") -> Array | None:
        """The best step for each leaf, or None where a Newton step will do."""
        return None


class LeafRows:
    """Which rows a new tree was grown on, and where they ended up."""

    def __init__(self, leaf_of: Array, count: int, weight: Array | None, output: int = 0) -> None:
        self.leaf_of, self.count, self.weight, self.output = leaf_of, count, weight, output

    @classmethod
    def single(cls, scores: Scores, output: int = 0) -> "LeafRows":
        return cls(np.zeros(scores.raw.shape[1], np.int32), 1, scores.row_weight, output)


def weighted_mean(values: Array, weight: Array | None) -> Array:
    return np.asarray(np.average(values, axis=-1, weights=weight))
