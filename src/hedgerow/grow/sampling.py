"""Draw the rows that a tree is grown on. Each draw hashes a key with the row's number."""

import numpy as np

from hedgerow.losses.scores import CHUNK, weighted_sums
from hedgerow.runtime.bundle import Bundle
from hedgerow.runtime.draws import below
from hedgerow.runtime.kernels import kernel
from hedgerow.runtime.lanes import where
from hedgerow.runtime.team import Team
from hedgerow.runtime.views import Array, Floats, Floats2, Longs, round_up

DRAW_RANGE = 2**31


class RowSample(Bundle):
    weight: Floats  # Empty if every row weighs 1.
    bounds: Longs
    drawn: Floats
    left_out: Floats  # The weights of the other rows.
    values: Floats
    sums: Floats2  # By chunk, so that their order is fixed.
    key: int = 0
    limit: int = 0

    def __init__(self, weight: Array, bounds: Array) -> None:
        drawn, left_out = np.zeros((2, round_up(bounds[-1], CHUNK)))
        sums = np.zeros((2, len(drawn) // CHUNK))
        super().__init__(weight=weight, bounds=bounds, drawn=drawn, left_out=left_out, values=drawn, sums=sums)

    def draw(self, team: Team, key: int, fraction: float) -> Array:
        """The weights, with 0 for each row left out. Every row is kept with probability `fraction`."""
        self.key, self.limit = key, round(fraction * DRAW_RANGE)
        team.run(_draw_rows, self)
        return self.drawn[: self.bounds[-1]]

    def mean_left_out(self, team: Team, values: Array) -> float:
        """`values` is padded to whole chunks."""
        self.values = values
        team.run(_sum_left_out, self)
        weighted, weight = np.add.reduce(self.sums, axis=1).tolist()
        return float(weighted / (weight or 1.0))


def draw_with_replacement(n_rows: int, draws: int, weight: Array | None, seed: list[int]) -> Array:
    """How often each row is drawn, when the weights lie end to end as buckets for uniform numbers."""
    random = np.random.default_rng(seed)
    if weight is None:
        return np.bincount(random.integers(n_rows, size=draws), minlength=n_rows).astype(np.float64)
    return random.multinomial(draws, weight / weight.sum()).astype(np.float64)


@kernel
def _draw_rows(sample: RowSample, block: int) -> None:
    for row in range(sample.bounds[block], sample.bounds[block + 1]):
        weight = sample.weight[row] if len(sample.weight) else 1.0
        drawn = where(below(sample.key, row, DRAW_RANGE) < sample.limit, weight, 0.0)
        sample.drawn[row], sample.left_out[row] = drawn, weight - drawn


@kernel
def _sum_left_out(sample: RowSample, block: int) -> None:
    weighted_sums(sample.values, sample.left_out, sample.sums, sample.bounds[block], sample.bounds[block + 1])
