"""AdaBoost's factor on each row, which it lays on top of the user's weights."""

import math

import numpy as np

from hedgerow.losses.scores import CHUNK, block_bounds, weighted_sums
from hedgerow.runtime.bundle import Bundle
from hedgerow.runtime.kernels import kernel
from hedgerow.runtime.lanes import where
from hedgerow.runtime.maths import exp
from hedgerow.runtime.team import Team
from hedgerow.runtime.views import Array, Floats, Floats2, Longs, round_up
from hedgerow.table.weights import MAX_REPEATED_ROWS

LIGHTEST = np.finfo(np.float64).eps  # No row's share falls below this, so none is lost for good.


class Emphasis(Bundle):
    """Arrays are padded with zeros to whole chunks."""

    factor: Floats  # Its weighted mean stays near 1.
    weight: Floats
    weighted: Floats  # The product of the two.
    misses: Floats  # From 0 for a row that the latest tree got right to 1 for the worst.
    residual: Floats
    gradient: Floats  # The residual times the factor.
    bounds: Longs
    sums: Floats2  # Of the weighted misses and of the weights, by chunk so that their order is fixed.
    floor: float
    scale: float = 1.0
    exponent: float = 0.0
    right_growth: float = 0.0

    def __init__(self, residual: Array, weight: Array | None, team: Team) -> None:
        self.n_rows, self.team = len(residual), team
        self.total = self.n_rows if weight is None else float(weight.sum())
        factor, padded, misses = np.zeros((3, round_up(self.n_rows, CHUNK)))
        factor[:], padded[: self.n_rows] = 1.0, 1.0 if weight is None else weight
        super().__init__(
            factor=factor,
            weight=padded,
            weighted=padded.copy(),
            misses=misses,
            residual=residual,
            gradient=residual.copy(),
            bounds=block_bounds(self.n_rows, team.size),
            sums=np.zeros((2, len(factor) // CHUNK)),
            floor=LIGHTEST * min(self.total, MAX_REPEATED_ROWS),
        )

    def shares(self) -> Array:
        shares = self.weighted[: self.n_rows]
        return np.asarray(shares / shares.sum())

    def error(self) -> float:
        """The weighted mean of `misses`."""
        self.team.run(_sum_misses, self)
        # Dropping the last digits hides the order of the rows, which would otherwise break ties between splits.
        self.missed, self.all = (float(f"{total:.11e}") for total in np.add.reduce(self.sums, axis=1).tolist())
        return float(self.missed / self.all)

    def update(self, say: float, all_or_nothing: bool) -> None:
        """After `error`: shrink each row by exp(-2 * say * (1 - miss)), and scale all up again."""
        shrink = math.exp(-2 * say)
        self.scale = self.total / (self.missed + (self.all - self.missed) * shrink)
        self.exponent, self.right_growth = 0.0 if all_or_nothing else 2 * say, shrink
        self.team.run(_update, self)


@kernel
def _sum_misses(emphasis: Emphasis, block: int) -> None:
    weighted_sums(emphasis.misses, emphasis.weighted, emphasis.sums, emphasis.bounds[block], emphasis.bounds[block + 1])


@kernel
def _update(emphasis: Emphasis, block: int) -> None:
    for row in range(emphasis.bounds[block], emphasis.bounds[block + 1]):
        miss = emphasis.misses[row]
        growth = (
            exp(emphasis.exponent * (miss - 1)) if emphasis.exponent else where(miss > 0, 1.0, emphasis.right_growth)
        )
        factor = emphasis.factor[row] * growth * emphasis.scale
        factor = emphasis.factor[row] = where(factor > emphasis.floor, factor, emphasis.floor)
        emphasis.gradient[row], emphasis.weighted[row] = emphasis.residual[row] * factor, emphasis.weight[row] * factor
