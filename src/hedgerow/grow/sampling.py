"""Draw the rows that a tree is grown on. Each draw hashes a key with the row's number."""

import numpy as np

from hedgerow.losses.scores import CHUNK, weighted_sums
from hedgerow.runtime.bundle import Bundle
from hedgerow.runtime.draws import below
from hedgerow.runtime.kernels import kernel
from hedgerow.runtime.lanes import where
from hedgerow.runtime.maths import small_integer
from hedgerow.runtime.team import Team
from hedgerow.runtime.views import Array, Floats, Floats2, Longs, Longs2, round_up
from hedgerow.table.sums import total_of

DRAW_RANGE = 2**31


class RowSample(Bundle):
    weight: Floats  # Empty if every row weighs 1.
    bounds: Longs
    numbers: Longs  # Of each chunk's first row, in the whole table.
    drawn: Floats
    left_out: Floats  # The weights of the other rows.
    values: Floats
    sums: Floats2  # By chunk, so that their order is fixed.
    counts: Longs2  # For each block: the sum of the drawn weights, if they are whole numbers, and the rows.
    key: int = 0
    limit: int = 0

    def __init__(self, weight: Array, bounds: Array) -> None:
        drawn, left_out = np.zeros((2, round_up(bounds[-1], CHUNK)))
        sums = np.zeros((2, len(drawn) // CHUNK))
        numbers = np.arange(0, len(drawn), CHUNK, dtype=np.int64)
        super().__init__(
            weight=weight,
            bounds=bounds,
            numbers=numbers,
            drawn=drawn,
            left_out=left_out,
            values=drawn,
            sums=sums,
            counts=np.zeros((len(bounds) - 1, 2), np.int64),
        )
        self._weights = drawn[: bounds[-1]]

    def draw(self, team: Team, key: int, fraction: float) -> tuple[Array, int, int]:
        """Keep each row with probability `fraction`. Gives the weights, 0 if left out, and their `counts`."""
        self.key, self.limit = key, round(fraction * DRAW_RANGE)
        team.run(_draw_rows, self)
        total, kept = map(sum, zip(*self.counts.tolist(), strict=True))
        return self._weights, total, kept

    def sum_left_out(self, team: Team, values: Array) -> Array:
        """(2, chunks): the weighted `values`, which are padded to whole chunks, and the weights."""
        self.values = values
        team.run(_sum_left_out, self)
        return self.sums

    def mean_left_out(self, team: Team, values: Array) -> float:
        self.sum_left_out(team, values)
        return _mean_of_sums(self)


def draw_with_replacement(n_rows: int, draws: int, weight: Array | None, seed: list[int]) -> Array:
    """How often each row is drawn, when the weights lie end to end as buckets for uniform numbers."""
    random = np.random.default_rng(seed)
    if weight is None:
        return np.bincount(random.integers(n_rows, size=draws), minlength=n_rows).astype(np.float64)
    return random.multinomial(draws, weight / weight.sum()).astype(np.float64)


@kernel
def _draw_rows(sample: RowSample, block: int) -> None:
    stop, total, kept = sample.bounds[block + 1], 0, 0
    for start in range(sample.bounds[block], stop, CHUNK):
        skipped = sample.numbers[start // CHUNK] - start
        for row in range(start, min(start + CHUNK, stop)):
            weight = sample.weight[row] if len(sample.weight) else 1.0
            drawn = where(below(sample.key, row + skipped, DRAW_RANGE) < sample.limit, weight, 0.0)
            sample.drawn[row], sample.left_out[row] = drawn, weight - drawn
            total, kept = total + small_integer(drawn), kept + (drawn > 0.0)
    sample.counts[block, 0], sample.counts[block, 1] = total, kept


@kernel
def _mean_of_sums(sample: RowSample) -> float:
    return total_of(sample.sums[0]) / (total_of(sample.sums[1]) or 1.0)


@kernel
def _sum_left_out(sample: RowSample, block: int) -> None:
    weighted_sums(sample.values, sample.left_out, sample.sums, sample.bounds[block], sample.bounds[block + 1])
