"""Find rows that are copies of one another, as opposed to rows that are equal by chance."""

import numpy as np

from hedgerow.runtime.draws import mix
from hedgerow.runtime.kernels import kernel
from hedgerow.runtime.maths import bits_of
from hedgerow.runtime.views import Array, on_stack
from hedgerow.table.table import Table, read_values

SAMPLE_ROWS = 20_000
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
