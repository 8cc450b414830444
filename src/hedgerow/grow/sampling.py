"""Draw the rows that a tree is grown on. Each draw hashes a key with the row's number."""

import numpy as np

from hedgerow.runtime.bundle import Bundle
from hedgerow.runtime.draws import below
from hedgerow.runtime.kernels import kernel
from hedgerow.runtime.lanes import where
from hedgerow.runtime.team import Team
from hedgerow.runtime.views import Array, Floats, Longs

DRAW_RANGE = 2**31


class RowSample(Bundle):
    weight: Floats  # Empty if every row weighs 1.
    bounds: Longs
    drawn: Floats
    key: int = 0
    limit: int = 0

    def __init__(self, weight: Array, bounds: Array) -> None:
        super().__init__(weight=weight, bounds=bounds, drawn=np.empty(bounds[-1]))

    def draw(self, team: Team, key: int, fraction: float) -> Array:
        """The weights, with 0 for each row left out. Every row is kept with probability `fraction`."""
        self.key, self.limit = key, round(fraction * DRAW_RANGE)
        team.run(_draw_rows, self)
        return self.drawn


@kernel
def _draw_rows(sample: RowSample, block: int) -> None:
    for row in range(sample.bounds[block], sample.bounds[block + 1]):
        weight = sample.weight[row] if len(sample.weight) else 1.0
        sample.drawn[row] = where(below(sample.key, row, DRAW_RANGE) < sample.limit, weight, 0.0)
