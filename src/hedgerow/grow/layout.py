"""Lay out the grower's memory, and decide how its work is shared. None of this changes the tree."""

from itertools import pairwise
from types import ModuleType

import numpy as np

from hedgerow.grow import cut_draws, histograms, labels, levels, partition, screen, search
from hedgerow.grow.cells import Cells, padded
from hedgerow.grow.column_draws import draw_columns
from hedgerow.grow.growth import Growth
from hedgerow.grow.histograms import PITCH, PLACE, Histograms
from hedgerow.grow.sapling import SPLIT
from hedgerow.grow.scan import Scanner
from hedgerow.grow.settings import Rules
from hedgerow.grow.sparse_sums import add_sparse
from hedgerow.runtime.lanes import HAS_AVX512_BYTES
from hedgerow.runtime.team import Team
from hedgerow.runtime.views import Array, aligned_empty, aligned_zeros, round_up
from hedgerow.table.bins import LINE, TILE_BYTES, Bins, padded_sizes

NEVER = 2**31
POOL_BYTES = 2**27
BATCH_BYTES, MOST_IN_BATCH = 2**18, 16  # A share's part of a batch should stay in the second-level cache.
SENT_BYTES, MOST_SENT = 2**23, 1024  # The histograms that a machine of a cluster sends at once.
BLOCK_ROWS_PER_BIN = 8  # From this many rows a share, merging the blocks' histograms is cheap by comparison.
# Rough costs in nanoseconds, for choosing among the three ways to search a node.
POOLED_BIN, POOLED_ENTRY, LISTED_ENTRY, LISTED_COLUMN, SCREENED_PAIR = 0.25, 0.1, 1.6, 80.0, 0.8


def routing_for(bins: Bins, rules: Rules) -> ModuleType:
    """The module whose steps send rows down the trees."""
    all_narrow = len(bins.narrow) == len(bins.binning.columns)
    fits = rules.max_leaves <= labels.MOST_LEAVES and all_narrow and not rules.until_pure
    return labels if fits and HAS_AVX512_BYTES else partition


def batch_size(bins: Bins, cells: Cells, rules: Rules, shares: int) -> int:
    """Splitting several nodes at once spreads the cost of handing work to the team, or to other machines."""
    if rules.by_gain or (shares == 1 and not bins.cluster_rows and routing_for(bins, rules) is partition):
        return 1
    histogram_bytes = 8 * cells.channels * max(1, int(padded_sizes(bins.binning).sum()))
    if bins.cluster_rows:
        return max(1, min(SENT_BYTES // histogram_bytes, MOST_SENT, rules.max_leaves))
    return int(np.clip(BATCH_BYTES * shares // histogram_bytes, 1, MOST_IN_BATCH))


def _pooled_from(bins: Bins, cells: Cells, drawn: float) -> Array:
    """For each tile, the rows from which a whole histogram beats listing the `drawn` share of the columns."""
    costs = padded_sizes(bins.binning) * (1 + 3 * bins.binning.columns["is_category"]) * POOLED_BIN
    per_column = np.array([costs[first:last].mean() for _, _, first, last in bins.tiles.tolist()])
    per_column *= 1 if cells.stride == 1 else 4
    if len(bins.sparse.absent) > len(bins.narrow):
        unpacking = LISTED_ENTRY * len(bins.sparse.rows) / len(bins.sparse.absent)
        return np.array(np.maximum(0, per_column / drawn - unpacking) / LISTED_ENTRY, np.int64)
    saved_per_row = LISTED_ENTRY * drawn - POOLED_ENTRY
    return np.array(per_column / saved_per_row if saved_per_row > 0 else per_column * 0 + NEVER, np.int64)


def _plan_histograms(rows: partition.Partition, cells: Cells, slots: int) -> Histograms:
    bins, shares, sizes = rows.bins, len(rows.bounds) - 1, padded_sizes(rows.bins.binning)
    places, is_sparse = np.zeros(len(sizes), PLACE), len(bins.sparse.absent) > 0
    places["size"], places["start"] = bins.binning.columns["size"], sizes.cumsum() - sizes
    for number, (_, _, first, last) in enumerate(bins.tiles.tolist()):
        pitches = sizes if is_sparse else np.maximum(sizes[first:last] + LINE, PITCH)
        places["tile"][first:last], places["scratch"][first:last] = number, pitches.cumsum() - pitches
    plane, most_bins = int(sizes.sum()) + 2 * LINE, int(sizes.max(initial=0)) + 2 * LINE
    has_joints = bool(bins.joints.tiles["bytes"].any())
    channels, scratch_cells = (
        cells.outputs + 1 + cells.counted,
        max(places["scratch"].max(initial=0) + most_bins, (1 + has_joints) * TILE_BYTES * PITCH),
    )
    return Histograms(
        cells=cells,
        partition=rows,
        places=places,
        plane=plane,
        pool=aligned_empty((slots, plane * channels), np.int64),
        scratch=aligned_zeros((shares, scratch_cells * padded(channels)), np.int64),
        listed=aligned_zeros((shares, most_bins * channels), np.int64),
        listed_bins=aligned_zeros((shares, most_bins), np.int32),
        occupied=aligned_zeros((shares, round_up(most_bins // 64 + 1, 16)), np.int64),
        add_narrow=None,
        take_apart=histograms.take_apart if has_joints else None,
        add_wide=add_sparse if is_sparse else histograms.add_wide if len(bins.wide) else None,
    )


def _column_bounds(bins: Bins, shares: int) -> Array:
    columns = bins.binning.columns
    entries = np.diff(bins.sparse.column_starts) if len(bins.sparse.absent) else bins.n_rows
    costs = np.minimum(columns["size"], bins.n_rows) * (1 + 7 * columns["is_category"]) + 256 + entries // 16
    so_far = np.append(0, costs.cumsum())
    return np.array([np.abs(so_far - so_far[-1] * share / shares).argmin() for share in range(shares + 1)], np.int64)


def _plan_search(rows: partition.Partition, cells: Cells, rules: Rules) -> search.Search:
    bins, shares, batch = rows.bins, len(rows.bounds) - 1, len(rows.sapling.batch)
    columns, sizes, seats = bins.binning.columns, padded_sizes(bins.binning), 4 * batch
    waiting = rules.max_leaves if rules.by_gain or rules.by_level else batch * min(rules.max_depth, 64)
    slots = 2 * batch + 1 + min(waiting, max(2, POOL_BYTES // (8 * cells.channels * int(sizes.sum() + 1))))
    scanner = Scanner(rules=rules, cells=cells, units=aligned_zeros(8, np.float64), scan=None)
    most_levels = int(sizes[columns["is_category"] == 1].max(initial=0))
    drawn = rules.per_node / max(1, len(columns))
    in_byte_tiles = 0 if len(bins.sparse.absent) else bins.binning.n_narrow
    screened = (columns["is_category"] == 0) & (np.arange(len(columns)) < in_byte_tiles)
    spared = max(0.0, min(screened.sum() / shares, screen.COLUMNS) * drawn - 1)
    screened_up_to = 0 if rules.cuts else min(screen.MOST_ROWS, int((spared * LISTED_COLUMN / SCREENED_PAIR) ** 0.5))
    return search.Search(
        histograms=_plan_histograms(rows, cells, slots + 2 * batch * shares * _sums_by_blocks(bins, shares)),
        scanner=scanner,
        sorter=levels.LevelSorter(scanner, shares, most_levels, cells.outputs + 1 + cells.counted),
        scan_levels=levels.scan_levels if most_levels else None,
        scan_drawn=cut_draws.scan_drawn if rules.cuts else None,
        jobs=aligned_zeros(2 * batch + 1, search.JOB),
        seated=aligned_zeros(seats, np.int32),
        ranks=np.tile(np.arange(len(columns) + screen.COLUMNS, dtype=np.int32), (seats, 1)),
        column_bounds=_column_bounds(bins, shares),
        pooled_from=np.maximum(_pooled_from(bins, cells, drawn), screened_up_to + 1),
        gains=aligned_zeros((shares, round_up(len(columns), LINE)), np.float64),
        screened_up_to=screened_up_to,
        screened=np.append(screened, np.zeros(screen.COLUMNS)).astype(np.int32),
        unscreened=np.flatnonzero(~screened).astype(np.int32),
        first_partial=slots,
        offers=aligned_zeros((shares, seats), SPLIT),
        offered_levels=aligned_zeros((shares, seats, most_levels), np.int32),
    )


def _sums_by_blocks(bins: Bins, shares: int) -> bool:
    """A share with whole tiles to itself gains nothing from summing its own rows over all columns."""
    fewest = min(stop - start for start, stop in pairwise(_column_bounds(bins, shares)))
    return bool(shares > 1 and fewest < TILE_BYTES and not len(bins.sparse.absent))


def expect_sums(growth: Growth) -> None:
    """Search only whole histograms, which the caller puts into each job's slot. The team must be of one."""
    growth.summed_elsewhere, growth.pooled_from, growth.by_blocks_from = True, 0, 0
    growth.search.pooled_from[:] = growth.search.screened_up_to = 0


def plan_growth(rows: partition.Partition, cells: Cells, rules: Rules, team: Team) -> Growth:
    found, n_columns = _plan_search(rows, cells, rules), len(rows.bins.binning.columns)
    by_blocks, mean_size = _sums_by_blocks(rows.bins, team.size), found.histograms.plane // max(1, n_columns)
    routing = routing_for(rows.bins, rules)
    return Growth(
        team=team,
        search=found,
        waiting=np.empty(rules.max_leaves + 1, np.int32),
        free_slots=np.empty(found.first_partial, np.int32),
        decks=np.empty((len(found.ranks), n_columns), np.int32),
        tally=aligned_zeros(8, np.int64),
        pooled_from=int(found.pooled_from.min(initial=NEVER)),
        always_pooled_from=int(found.pooled_from.max(initial=0)),
        by_blocks_from=BLOCK_ROWS_PER_BIN * mean_size * team.size if by_blocks else NEVER,
        gather_root=routing.gather_root,
        split_batch=routing.split_batch,
        list_rows=routing.list_rows,
        sum_blocks=search.sum_blocks if by_blocks else None,
        search_batch=search.search_batch,
        draw_columns=draw_columns if rules.draws else None,
        search_one_more=search.search_one_more if rules.until_pure else None,
    )
