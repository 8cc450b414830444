"""Choose the thresholds between the bins of numeric columns."""

import numpy as np

from hedgerow.runtime.bundle import Bundle
from hedgerow.runtime.kernels import helper, kernel
from hedgerow.runtime.threads import map_in_threads, spans
from hedgerow.runtime.views import Array, Floats, Floats2, Longs
from hedgerow.table.table import Table, read_values
from hedgerow.table.weights import are_repeats

SAMPLE_ROWS, SAMPLE_ROWS_PER_BIN = 32_768, 32
COLUMNS_AT_ONCE, VALUES_PER_JOB = 16, 100_000


class _Samples(Bundle):
    table: Table
    columns: Longs
    values: Floats2  # A sample of each column, sorted before it is cut; cutting leaves the edges here.
    repeats: Floats  # How often each sorted value counts, or empty for once.
    counts: Floats
    max_bins: int
    distinct: Longs
    n_edges: Longs


@kernel
def _gather(samples: _Samples) -> None:
    for start in range(0, samples.table.n_rows, 256):
        for i in range(len(samples.columns)):
            read_values(samples.table, samples.columns[i], start, samples.values[i][start : start + 256])


@helper
def _tally(values: Floats, repeats: Floats, counts: Floats) -> int:
    """Move the distinct values of a sorted column to its front, and count each."""
    distinct = 0
    for i in range(len(values)):
        if values[i] != values[i]:
            break
        if distinct == 0 or values[i] != values[distinct - 1]:
            values[distinct], counts[distinct] = values[i], 0.0
            distinct += 1
        counts[distinct - 1] += repeats[i] if len(repeats) else 1.0
    return distinct


@helper
def _cut(values: Floats, counts: Floats, bins: int) -> int:
    """A value that would fill a bin gets one to itself, and the others share the remaining bins evenly."""
    rows = 0.0
    for i in range(len(values)):
        rows += counts[i]
    heavy, light_rows, light_bins = rows / bins, rows, bins
    for i in range(len(values)):
        if counts[i] >= heavy:
            light_rows, light_bins = light_rows - counts[i], light_bins - 1
    edges, filled = 0, 0.0
    for i in range(len(values) - 1):
        filled += counts[i]
        full = (2 * filled + counts[i + 1]) * light_bins >= 2 * light_rows and light_bins > 1
        roomy = len(values) - i <= bins - edges
        if (full or roomy or max(counts[i], counts[i + 1]) >= heavy) and edges < bins - 1:
            if counts[i] < heavy:
                light_rows, light_bins = light_rows - filled, light_bins - 1
            low, high = values[i], values[i + 1]
            middle = low / 2 + high / 2
            values[edges] = (middle if low <= middle < high else low) + 0.0  # Adding 0 turns -0 into 0.
            edges, filled = edges + 1, 0.0
    return edges


@kernel
def _cut_all(samples: _Samples) -> None:
    for i in range(len(samples.columns)):
        distinct = samples.distinct[i] = _tally(samples.values[i], samples.repeats, samples.counts)
        # With its missing bin, a column of 256 bins would not fit in a byte; only exactness is worth that.
        bins = 255 if samples.max_bins == 256 and distinct > 256 else samples.max_bins
        samples.n_edges[i] = _cut(samples.values[i][:distinct], samples.counts, bins)


def _edges(table: Table, columns: Array, max_bins: int, repeats: Array | None) -> tuple[list[Array], Array]:
    """The edges from all rows of `table`, and each column's number of distinct values. Repeats need one column."""
    samples = _Samples(
        table=table,
        columns=columns,
        values=np.empty((len(columns), table.n_rows)),
        repeats=np.empty(0),
        counts=np.empty(table.n_rows),
        max_bins=max_bins,
        distinct=np.empty_like(columns),
        n_edges=np.empty_like(columns),
    )
    _gather(samples)
    if repeats is not None:
        samples.repeats = repeats[np.argsort(samples.values[0])]
    samples.values.sort()
    _cut_all(samples)
    return [row[:count].copy() for row, count in zip(samples.values, samples.n_edges, strict=True)], samples.distinct


def find_edges(table: Table, columns: Array, max_bins: int, weight: Array | None, threads: int) -> list[Array]:
    """Ascending thresholds for each of `columns`, with `x <= threshold` on the lower side.

    They come from a sample of the rows. A column with bins to spare is read in full, so that a rare
    value gets its own bin too.
    """
    repeats = weight if are_repeats(weight) else None
    total = table.n_rows if repeats is None else int(repeats.sum())
    size = min(total, max(SAMPLE_ROWS, SAMPLE_ROWS_PER_BIN * max_bins))
    sample = table
    if size < total or repeats is not None:
        picks = (np.arange(size) * total + np.random.default_rng(0).integers(total, size=size)) // size
        picks = picks if size < total else np.arange(total)
        sample = table.take(picks if repeats is None else np.searchsorted(repeats.cumsum(), picks, "right"))

    def cut(span: tuple[int, int]) -> list[Array]:
        chosen = columns[span[0] : span[1]]
        edges, distinct = _edges(sample, chosen, max_bins, None)
        for i in np.flatnonzero((distinct <= max_bins) & (size < total)):
            edges[i] = _edges(table, chosen[i : i + 1], max_bins, repeats)[0][0]
        return edges

    jobs = spans(len(columns), max(1 if size < total else 2, min(COLUMNS_AT_ONCE, VALUES_PER_JOB // size * 4)), threads)
    return [edges for part in map_in_threads(cut, jobs, threads) for edges in part]
