"""Choose the thresholds between the bins of numeric columns."""

from collections.abc import Callable

import numpy as np

from hedgerow.runtime.bundle import Bundle
from hedgerow.runtime.kernels import helper, kernel
from hedgerow.runtime.lanes import where
from hedgerow.runtime.maths import small_integer
from hedgerow.runtime.threads import map_in_threads, spans
from hedgerow.runtime.views import Array, Floats, Floats2, Longs
from hedgerow.table.table import Table, read_values
from hedgerow.table.weights import are_repeats

SAMPLE_ROWS, SAMPLE_ROWS_PER_BIN = 32_768, 32
VALUES_AT_ONCE = 150_000


class _Samples(Bundle):
    values: Floats  # Column after column, each sorted. Cutting leaves a column's edges at its start.
    starts: Longs
    repeats: Floats  # How often each value counts, or empty for once.
    counts: Floats
    max_bins: int
    distinct: Longs
    n_edges: Longs


class _Gathering(Bundle):
    table: Table
    columns: Longs
    values: Floats2


@kernel
def _gather(job: _Gathering) -> None:
    for start in range(0, job.table.n_rows, 256):
        for i in range(len(job.columns)):
            read_values(job.table, job.columns[i], start, job.values[i][start : start + 256])


@helper
def _tally(values: Floats, repeats: Floats, counts: Floats) -> int:
    """Move the distinct values of a sorted column to its front, and count each."""
    distinct, last, count = 0, np.nan, 0.0
    for i in range(len(values)):
        value, weight = values[i], repeats[i] if len(repeats) > 0 else 1.0
        if value != value:
            break
        if weight:
            distinct, count, last = distinct + (value != last), where(value != last, weight, count + weight), value
            values[distinct - 1], counts[distinct - 1] = value, count
    return distinct


@helper
def _cut(values: Floats, counts: Floats, bins: int) -> int:
    """A value that would fill a bin gets one to itself, and the others share the remaining bins evenly."""
    rows = 0
    for i in range(len(values)):
        rows += small_integer(counts[i])
    heavy, light, light_bins = rows / bins, rows, bins
    for i in range(len(values)):
        is_heavy = counts[i] >= heavy
        light, light_bins = light - where(is_heavy, small_integer(counts[i]), 0), light_bins - is_heavy
    light_rows = float(light)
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
    for i in range(len(samples.distinct)):
        start, stop = samples.starts[i], samples.starts[i + 1]
        values = samples.values[start:stop]
        distinct = samples.distinct[i] = _tally(values, samples.repeats[start:stop], samples.counts)
        # With its missing bin, a column of 256 bins would not fit in a byte; only exactness is worth that.
        bins = 255 if samples.max_bins == 256 and distinct > 256 else samples.max_bins
        samples.n_edges[i] = _cut(values[:distinct], samples.counts, bins)


def _sorted_dense(table: Table, columns: Array, repeats: Array | None) -> tuple[Array, Array, Array]:
    values = np.empty((len(columns), table.n_rows))
    _gather(_Gathering(table=table, columns=columns, values=values))
    sorted_repeats = np.empty(0) if repeats is None else repeats[np.argsort(values)].ravel()
    values.sort()
    return values.ravel(), np.arange(len(columns) + 1) * table.n_rows, sorted_repeats


def _sorted_sparse(table: Table, columns: Array, repeats: Array | None) -> tuple[Array, Array, Array]:
    """One more value in each column stands for all the rows that store nothing."""
    matrix, weight = table.sparse[:, columns], np.ones(table.n_rows) if repeats is None else repeats  # type: ignore[index]
    owner, stored = np.repeat(np.arange(len(columns)), np.diff(matrix.indptr)), weight[matrix.indices]
    values = np.append(matrix.data, np.full(len(columns), table.absent))
    counts = np.append(stored, weight.sum() - np.bincount(owner, stored, len(columns)))
    order = np.argsort(values)
    order = order[np.argsort(np.append(owner, np.arange(len(columns))).astype(np.uint16)[order], kind="stable")]
    return values[order], matrix.indptr + np.arange(len(columns) + 1), counts[order]


def _edges(table: Table, columns: Array, max_bins: int, repeats: Array | None) -> tuple[list[Array], Array]:
    """The edges from all rows of `table`, and each column's number of distinct values."""
    values, starts, repeats = (_sorted_dense if table.sparse is None else _sorted_sparse)(table, columns, repeats)
    distinct, n_edges = np.empty((2, len(columns)), np.int64)
    counts = np.empty(table.n_rows + 1)
    _cut_all(
        _Samples(
            values=values,
            starts=starts,
            repeats=repeats,
            counts=counts,
            max_bins=max_bins,
            distinct=distinct,
            n_edges=n_edges,
        )
    )
    return [
        values[start : start + n].copy() for start, n in zip(starts.tolist(), n_edges.tolist(), strict=False)
    ], distinct


def _columns_at_once(table: Table) -> int:
    if table.sparse is None:
        return int(np.clip(VALUES_AT_ONCE // table.n_rows, 1, 64))
    return int(np.clip(VALUES_AT_ONCE * table.n_columns // (table.sparse.nnz + 1), 1, 2**16))


def _cut_columns(
    table: Table, columns: Array, max_bins: int, repeats: Array | None, threads: int
) -> list[tuple[Array, int]]:
    jobs = spans(len(columns), _columns_at_once(table), threads)
    parts = map_in_threads(lambda span: _edges(table, columns[span[0] : span[1]], max_bins, repeats), jobs, threads)
    return [pair for part in parts for pair in zip(*part, strict=True)]


def sample_places(total: int, max_bins: int) -> Array:
    """Ascending places among `total` rows, in which a row counts as often as it is repeated."""
    size = min(total, max(SAMPLE_ROWS, SAMPLE_ROWS_PER_BIN * max_bins))
    if size == total:
        return np.arange(total)
    return (np.arange(size) * total + np.random.default_rng(0).integers(total, size=size)) // size


def rows_at(places: Array, repeats: Array | None) -> Array:
    return places if repeats is None else np.searchsorted(repeats.cumsum(), places, "right")


def edges_of_counts(values: Array, counts: Array, max_bins: int) -> Array:
    """For one column, from its distinct values and how often each occurs."""
    return _edges(
        Table([np.append(values, np.nan)], len(values) + 1), np.zeros(1, np.int64), max_bins, np.append(counts, 0.0)
    )[0][0]


def edges_from_sample(
    sample: Table, total: int, columns: Array, max_bins: int, in_full: Callable[[Array], list[Array]], threads: int
) -> list[Array]:
    """A column with bins to spare is read `in_full`, so that a rare value gets its own bin too."""
    found = _cut_columns(sample, columns, max_bins, None, threads)
    edges = [each for each, _ in found]
    roomy = np.flatnonzero([distinct <= max_bins and sample.n_rows < total for _, distinct in found])
    for index, exact in zip(roomy, in_full(columns[roomy]) if len(roomy) else [], strict=True):
        edges[index] = exact
    return edges


def find_edges(table: Table, columns: Array, max_bins: int, weight: Array | None, threads: int) -> list[Array]:
    """Ascending thresholds for each of `columns`, with `x <= threshold` on the lower side."""
    repeats = weight if are_repeats(weight) else None
    total = table.n_rows if repeats is None else int(repeats.sum())
    places = sample_places(total, max_bins)
    sample = table if repeats is None and len(places) == total else table.take(rows_at(places, repeats))

    def in_full(roomy: Array) -> list[Array]:
        return [edges for edges, _ in _cut_columns(table, roomy, max_bins, repeats, threads)]

    return edges_from_sample(sample, total, columns, max_bins, in_full, threads)
