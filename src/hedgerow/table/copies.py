"""Find rows that are copies of one another, as opposed to rows that are equal by chance."""

import numpy as np

from hedgerow.runtime.draws import mix
from hedgerow.runtime.kernels import kernel
from hedgerow.runtime.maths import bits_of
from hedgerow.runtime.views import Array, on_stack
from hedgerow.table.table import Table, read_values

SAMPLE_ROWS, COMMON_ROWS = 20_000, 32
CHANCE = 0.1  # Equal rows are copies if independent columns would give less than this share of them.


@kernel
def _hash_rows(table: Table, hashes: Array) -> None:
    room = on_stack(np.float64, 256)
    for start in range(0, table.n_rows, 256):
        values = room[: table.n_rows - start]
        for column in range(len(table.layout)):
            read_values(table, column, start, values)
            for i in range(len(values)):
                hashes[start + i] = mix(hashes[start + i], bits_of(values[i] + 0.0) if values[i] == values[i] else -1)


class Recurrence:
    """Tells copies from chance by a sample, for a table that is only seen a block at a time.

    Its values are taken to be independent. Rows that are then unlikely to recur are copies of any that equal them.
    """

    def __init__(self, sample: Table, target: Array, n_rows: int) -> None:
        tables = [sample, Table(target, sample.n_rows)]
        self.n_rows = n_rows
        self.shares = [[_common_values(table.column(index)) for index in range(table.n_columns)] for table in tables]
        hashes = np.zeros(sample.n_rows, np.int64)
        _hash_rows(sample, hashes)
        distinct, counts = np.unique(hashes, return_counts=True)
        self.commonplace = distinct[counts > sample.n_rows // 100]

    def keys(self, table: Table, target: Array, first_row: int) -> Array:
        """A number for each row that its copies share: a hash of its values, or else its own number."""
        keys, hashes = np.arange(first_row, first_row + table.n_rows), np.zeros(table.n_rows, np.int64)
        _hash_rows(table, hashes)
        undecided = np.flatnonzero(~np.isin(hashes, self.commonplace))
        expected = np.full(len(undecided), float(self.n_rows))
        for part, shares in zip([table, Table(target, table.n_rows)], self.shares, strict=True):
            if part is not table:
                _hash_rows(part, hashes)
            for index, (common, share) in enumerate(shares):
                if len(undecided):
                    values = part.take(undecided).column(index)
                    at = common.searchsorted(values)
                    expected *= share[np.where((common[at] == values) | np.isnan(values), at, -1)]
                    rare = expected < 2 * CHANCE
                    keys[undecided[rare]] = hashes[undecided[rare]]
                    undecided, expected = undecided[~rare], expected[~rare]
        return keys


def _common_values(sample: Array) -> tuple[Array, Array]:
    """The common values, ending in NaN, and their shares of the rows. One more share is that of any other value."""
    values, counts = np.unique(np.append(sample.astype(np.float64), np.nan), return_counts=True)
    common = (counts >= COMMON_ROWS) | np.isnan(values)
    others = counts[~common].mean() if not common.all() else 1.0
    return values[common], np.append(counts[common], others) / len(sample)


def _unlikely_repeats(tables: list[Table]) -> tuple[Array, Array]:
    """For each row the first row that equals it, and whether chance fails to explain how many do."""
    n_rows = tables[0].n_rows
    hashes = np.zeros(n_rows, np.int64)
    for table in tables:
        _hash_rows(table, hashes)
    if np.diff(np.sort(hashes)).all():
        return np.arange(n_rows), np.zeros(n_rows, bool)
    _, first, group, sizes = np.unique(hashes, return_index=True, return_inverse=True, return_counts=True)
    expected = np.full(len(first), float(n_rows))
    undecided = np.flatnonzero((sizes > 1) & (sizes <= max(20, n_rows // 100)))
    sample = np.linspace(0, n_rows - 1, min(n_rows, SAMPLE_ROWS)).astype(np.int64)
    for table, column in [(each, column) for each in tables for column in range(each.n_columns)]:
        if len(undecided):
            seen, values = np.sort(table.take(sample).column(column)), table.take(first[undecided]).column(column)
            share = (seen.searchsorted(values, "right") - seen.searchsorted(values)) / len(seen)
            expected[undecided] *= np.maximum(share, sizes[undecided] / n_rows)
            undecided = undecided[expected[undecided] >= CHANCE * sizes[undecided]]
    return first[group], (expected < CHANCE * sizes)[group]


def originals(table: Table, target: Array) -> Array:
    """For each row, the first of its copies.

    A row that recurs with another target, such as a house listed twice, is a copy too, unless most rows
    do that: then new rows are likely to recur as well.
    """
    if table.sparse is not None:  # A few random sums of its columns tell the rows apart as well as all of them.
        sums = table.sparse.tocsr().tanh() @ np.random.default_rng(0).random((table.n_columns, 2))
        table = Table(
            np.vstack([sums.T, table.sparse @ np.random.default_rng(1).random(table.n_columns)]), table.n_rows
        )
    first, copied = _unlikely_repeats([table])
    rows = np.arange(table.n_rows)
    if (first == rows).all():
        return rows
    if (copied & (target != target[:, first]).any(axis=0)).mean() > 0.25:
        copied[:] = False
    first_in_full, copied_in_full = _unlikely_repeats([table, Table(target, table.n_rows)])
    return np.where(copied, first, np.where(copied_in_full, first_in_full, rows))
