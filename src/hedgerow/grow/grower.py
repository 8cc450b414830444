"""The grower: lays out the memory and the shares of work for one table, then grows tree after tree."""

import math
from itertools import pairwise

import numpy as np

from hedgerow.grow import histograms, levels, partition, scan, screen, search
from hedgerow.grow.cells import Cells, Gradients
from hedgerow.grow.column_draws import draw_columns
from hedgerow.grow.growth import Growth, grow_tree
from hedgerow.grow.histograms import LINE, PITCH, PLACE, Histograms
from hedgerow.grow.leaves import SUMS, Leaves, finish_tree, sum_leaves
from hedgerow.grow.packing import pack
from hedgerow.grow.sapling import BUD, N_LEVELS, SPLIT, Sapling
from hedgerow.grow.settings import Rules, TreeSettings
from hedgerow.model.trees import NODE, Tree
from hedgerow.runtime.team import Team
from hedgerow.runtime.views import Array, aligned_zeros, round_up
from hedgerow.table.bins import Bins

POOL_BYTES = 2**28
BATCH_BYTES = 2**18  # Of histograms for each share, so that a batch stays in the second-level cache.
MOST_IN_BATCH = 16
BINS_PER_SHARE = 4_000  # With fewer, handing work to another thread costs more than it saves.
NEVER = 2**31
TUNE = dict(blocks=16, direct=1.6, pooled=0.25, batch=16, screen=100)


def team_size(bins: Bins, threads: int) -> int:
    return max(1, min(threads, bins.n_rows * len(bins.binning.columns) // BINS_PER_SHARE))


class Grower:
    def __init__(
        self, bins: Bins, gradients: Gradients, settings: TreeSettings, team: Team, bounds: Array, outputs: int = 1
    ) -> None:
        """Each tree is fitted to `outputs` rows of `gradients` at once, and has leaves of that width."""
        self.team, self.rules = team, Rules(settings, bins.binning.columns["source"], bins.n_rows)
        rules, counted = self.rules, settings.min_rows > 1
        self.cells = Cells(
            gradients=gradients,
            outputs=outputs,
            counted=counted,
            bounds=bounds,
            scales=np.full(2, 2.0 ** (31 - bins.n_rows.bit_length())),
            words=aligned_zeros(
                bins.n_rows * round_up((1 if len(gradients.labels) else outputs) + 1 + counted, 4), np.int64
            ),
            measures=aligned_zeros((team.size, 16), np.int64),
        )
        self.cells.lay_out(wide=False)
        self.sapling = Sapling(
            buds=aligned_zeros(2 * rules.max_leaves, BUD),
            levels=np.empty(2**16, np.int32),
            batch=np.empty(_batch_size(bins, self.cells, rules, team.size), np.int32),
            counts=aligned_zeros(8, np.int64),
        )
        self.partition = partition.Partition(bins, self.sapling, bounds)
        self.growth = _plan_growth(_plan_search(self.partition, self.cells, rules), team)
        copies = 4 if rules.max_leaves * outputs <= 256 else 1
        self.leaves = Leaves(
            team=team,
            rules=rules,
            cells=self.cells,
            partition=self.partition,
            weight_scale=1.0,
            copies=copies,
            sums=aligned_zeros((team.size, round_up(rules.max_leaves * outputs * copies * SUMS, 16)), np.int64),
            sum_leaves=sum_leaves,
            order=np.empty(2 * rules.max_leaves, np.int32),
            levels=np.empty_like(self.sapling.levels),
            nodes=np.empty(2 * rules.max_leaves, NODE),
            stats=np.empty((2 * rules.max_leaves, 3)),
            values=np.empty((rules.max_leaves, outputs)),
        )
        self._node_bytes = self.leaves.nodes.view(np.uint8)
        self._guessed_scales: dict[int, list[float]] = {}
        self._layout: bool | None = None
        self.weigh(None, repeats=True)

    def weigh(self, weight: Array | None, repeats: bool) -> None:
        """Set the row weights for the trees to come."""
        gradients, n_rows = self.cells.gradients, self.partition.bins.n_rows
        gradients.weight, gradients.repeats = np.empty(0) if weight is None else weight, repeats
        total, kept = (n_rows, n_rows) if weight is None else (float(weight.sum()), int(np.count_nonzero(weight)))
        self.leaves_out = kept < n_rows
        self.partition.weight = gradients.weight if self.leaves_out else np.empty(0)
        self.leaves.weight_scale = 2.0 ** (30 - math.frexp(total)[1])
        self._counted_rows = total if repeats else kept

    def grow(self, key: int, rate: float = 1.0, first_output: int = 0) -> Tree:
        """Afterwards `partition.leaf_of` gives the leaf of every row with weight."""
        cells = self.cells
        if first_output != cells.first_output:
            self._guessed_scales[cells.first_output] = cells.scales.tolist()
            cells.scales[:], cells.first_output = self._guessed_scales.get(first_output, cells.scales), first_output
        pack(cells, self.team, self._counted_rows)
        if self._layout != cells.wide:
            self._choose_routines()
        while True:
            grow_tree(self.growth, key)
            if (needed := self.sapling.counts[N_LEVELS]) <= len(self.sapling.levels):
                break
            self.sapling.levels, self.leaves.levels = np.empty((2, 4 * needed), np.int32)
        finish_tree(self.leaves, rate)
        n_nodes, n_leaves, n_levels, *_ = self.sapling.counts.tolist()
        nodes = self._node_bytes[: n_nodes * NODE.itemsize].copy().view(NODE)
        stats, values = self.leaves.stats[:n_nodes].copy(), self.leaves.values[:n_leaves].copy()
        return Tree(nodes, stats, values, self.leaves.levels[:n_levels].copy())

    def route_left_out(self) -> None:
        if self.leaves_out:
            self.team.run(partition.route_left_out, self.partition)

    def _choose_routines(self) -> None:
        cells, found = self.cells, self.growth.search
        self._layout = cells.wide
        narrow = scan.scan_single if cells.outputs == 1 else scan.scan_narrow
        found.scanner.scan = (
            scan.scan_constrained if self.rules.constrained else scan.scan_wide if cells.wide else narrow
        )
        found.screen_columns = screen.screen_columns if found.scanner.scan is scan.scan_single else None
        found.histograms.add_narrow = histograms.add_single if cells.stride == 1 else histograms.add_narrow


def _padded_sizes(bins: Bins) -> Array:
    return np.asarray(round_up(bins.binning.columns["size"].astype(np.int64), LINE))


def _batch_size(bins: Bins, cells: Cells, rules: Rules, shares: int) -> int:
    """Splitting several nodes at once spreads the cost of handing work to the team."""
    if shares == 1 or rules.by_gain:
        return 1
    histogram_bytes = 8 * cells.channels * max(1, int(_padded_sizes(bins).sum()))
    return int(np.clip(BATCH_BYTES * shares // histogram_bytes, 1, TUNE["batch"]))


def _pooled_from(bins: Bins, cells: Cells, rules: Rules) -> Array:
    """For each tile, the rows from which a whole histogram beats listing the drawn columns; costs are in ns."""
    sizes, drawn = _padded_sizes(bins), rules.per_node / max(1, len(bins.binning.columns))
    sizes = sizes * (1 + 3 * bins.binning.columns["is_category"])
    mean_sizes = np.array([sizes[tile["first"] : tile["last"]].mean() for tile in bins.tiles])
    saved_per_row = TUNE["direct"] * drawn - 0.1
    per_bin = TUNE["pooled"] if cells.stride == 1 else 4 * TUNE["pooled"]
    return np.array(mean_sizes * per_bin / saved_per_row if saved_per_row > 0 else mean_sizes * 0 + NEVER, np.int64)


def _plan_search(rows: partition.Partition, cells: Cells, rules: Rules) -> search.Search:
    bins, shares, batch = rows.bins, len(rows.bounds) - 1, len(rows.sapling.batch)
    columns, sizes = bins.binning.columns, _padded_sizes(bins)
    places = np.zeros(len(columns), PLACE)
    places["size"], places["start"] = columns["size"], sizes.cumsum() - sizes
    for number, (_, _, first, last) in enumerate(bins.tiles.tolist()):
        pitches = np.maximum(sizes[first:last] + LINE, PITCH)
        places["tile"][first:last], places["scratch"][first:last] = number, pitches.cumsum() - pitches
    plane, most_bins = int(sizes.sum()) + 2 * LINE, int(sizes.max(initial=0)) + 2 * LINE
    channels = cells.outputs + 1 + cells.counted
    needed = rules.max_leaves if rules.by_gain or rules.by_level else batch * min(rules.max_depth, 64)
    slots = 4 * batch + 1 + min(needed, POOL_BYTES // (8 * plane * cells.channels))
    partials = 2 * batch * shares if shares > 1 else 0
    sums = Histograms(
        cells=cells,
        partition=rows,
        places=places,
        plane=plane,
        pool=aligned_zeros((slots + partials, plane * channels), np.int64),
        scratch=aligned_zeros(
            (shares, (places["scratch"].max(initial=0) + most_bins) * round_up(channels, 4)), np.int64
        ),
        listed=aligned_zeros((shares, most_bins * channels), np.int64),
        listed_bins=aligned_zeros((shares, most_bins), np.int32),
        occupied=aligned_zeros((shares, round_up(most_bins // 64 + 1, 16)), np.int64),
        add_narrow=None,
        add_wide=histograms.add_wide if len(bins.wide) else None,
    )
    scanner = scan.Scanner(rules=rules, cells=cells, units=aligned_zeros(8, np.float64), scan=None)
    most_levels = int(sizes[columns["is_category"] == 1].max(initial=0))
    costs = np.cumsum(np.minimum(sizes, bins.n_rows) * (1 + 7 * columns["is_category"]) + 256 + bins.n_rows // 16)
    cuts = [np.abs(np.r_[0, costs] - costs[-1:].sum() * share / shares).argmin() for share in range(shares + 1)]
    screened = (columns["is_category"] == 0) & (columns["size"] <= 256)
    drawn_per_pass = min(screened.sum() / shares, screen.COLUMNS) * rules.per_node / max(1, len(columns))
    screened_up_to = min(screen.MOST_ROWS, int((TUNE["screen"] * max(0, drawn_per_pass - 1)) ** 0.5))
    return search.Search(
        histograms=sums,
        scanner=scanner,
        sorter=levels.LevelSorter(scanner, shares, most_levels, channels),
        scan_levels=levels.scan_levels if most_levels else None,
        jobs=aligned_zeros(2 * batch + 1, search.JOB),
        seated=aligned_zeros(4 * batch, np.int32),
        ranks=np.tile(np.arange(len(columns) + screen.COLUMNS, dtype=np.int32), (4 * batch, 1)),
        column_bounds=np.array(cuts, np.int64),
        pooled_from=np.maximum(_pooled_from(bins, cells, rules), screened_up_to + 1),
        screened_up_to=screened_up_to,
        screened=np.concatenate([screened, np.zeros(screen.COLUMNS)]).astype(np.int32),
        unscreened=np.flatnonzero(~screened).astype(np.int32),
        first_partial=slots,
        offers=aligned_zeros((shares, 4 * batch), SPLIT),
        offered_levels=aligned_zeros((shares, 4 * batch, most_levels), np.int32),
    )


def _plan_growth(found: search.Search, team: Team) -> Growth:
    rules, bins = found.scanner.rules, found.histograms.partition.bins
    columns_per_share = min(stop - start for start, stop in pairwise(found.column_bounds))
    # A share with whole tiles to itself gains nothing from summing by blocks.
    by_blocks = team.size > 1 and columns_per_share < 32
    mean_size = found.histograms.plane // max(1, len(bins.binning.columns))
    return Growth(
        team=team,
        search=found,
        waiting=np.empty(rules.max_leaves + 1, np.int32),
        free_slots=np.empty(found.first_partial, np.int32),
        decks=np.empty((len(found.ranks), len(bins.binning.columns)), np.int32),
        tally=aligned_zeros(8, np.int64),
        pooled_from=int(found.pooled_from.min(initial=NEVER)),
        by_blocks_from=int(TUNE["blocks"] * mean_size * team.size // 2) if by_blocks else NEVER,
        gather_root=partition.gather_root,
        split_batch=partition.split_batch,
        sum_blocks=search.sum_blocks if by_blocks else None,
        search_batch=search.search_batch,
        draw_columns=draw_columns if rules.draws else None,
        search_one_more=search.search_one_more if rules.until_pure else None,
    )
