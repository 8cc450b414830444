"""Choose rows to hold out, so that the loss on them is an honest estimate of the loss on new rows."""

import numpy as np

from hedgerow.runtime.draws import below, key_for
from hedgerow.runtime.kernels import kernel
from hedgerow.runtime.views import Array
from hedgerow.table.copies import Recurrence, originals
from hedgerow.table.dataset import Dataset

STRETCHES = 40
SAMPLE_ROWS, FEWEST_TO_SPARE, DRAW_RANGE = 32_768, 20, 2**31
NOTHING_HELD = "early_stopping has no rows to hold out: there is 1 sample or group, or 1 in each class"


def _sorted_by(data: Dataset) -> int | None:
    """The first time column that the rows are sorted by, if it has enough distinct values to cut up."""
    for index, column in enumerate(data.schema.columns):
        if column.kind in ("time", "zoned time"):
            times = data.table.column(index)
            steps = np.diff(times[~np.isnan(times)])
            if ((steps >= 0).all() or (steps <= 0).all()) and np.count_nonzero(steps) >= STRETCHES // 2:
                return index
    return None


def sorted_times(data: Dataset) -> Array | None:
    return None if (index := _sorted_by(data)) is None else data.table.column(index)


def _stretch_ends(times: Array) -> Array:
    return np.asarray(np.nanquantile(times, np.arange(1, STRETCHES) / STRETCHES))


class Units:
    """Rows that must stay on one side: a group, the copies of a row, or a stretch of a time-sorted table."""

    def __init__(self, data: Dataset, groups: Array | None, stratify: bool) -> None:
        strata, latest = np.zeros(data.table.n_rows, np.int64), np.empty(0, np.int64)
        if groups is not None:
            self.of_row = groups
        elif (times := sorted_times(data)) is not None:
            cuts = _stretch_ends(times)
            self.of_row, latest, stratify = cuts.searchsorted(times), np.array([np.nanargmax(times)]), False
        else:
            self.of_row = originals(data.table, data.target)
        if stratify:
            labels = data.target[0].astype(np.int64)
            strata = np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]
        self.sizes = np.bincount(self.of_row)
        self.stratum = np.zeros(len(self.sizes), np.uint16)
        np.maximum.at(self.stratum, self.of_row, strata.astype(np.uint16))  # A mixed unit counts as its rarest class.
        self.sizes[self.of_row[latest]] = 0

    def places(self, seed: int) -> Array:
        """A place from 0 to 1 for each row; hold out any range of places. Each class spreads evenly.

        The latest stretch, and a class with a single unit, are at infinity and so always train.
        """
        order = np.random.default_rng(seed).permutation(np.flatnonzero(self.sizes))
        order = order[np.argsort(self.stratum[order], kind="stable")]
        stratum, sizes = self.stratum[order], self.sizes[order]
        totals = np.bincount(stratum, sizes)
        before = sizes.cumsum() - sizes / 2 - (totals.cumsum() - totals)[stratum]
        place = np.full(len(self.sizes), np.inf)
        place[order] = np.where(sizes < totals[stratum], before / totals[stratum], np.inf)
        return np.asarray(place[self.of_row])


def places(data: Dataset, groups: Array | None, stratify: bool, seed: int) -> Array:
    return Units(data, groups, stratify).places(seed)


def hold_out(place: Array, fraction: float) -> Array:
    """A mask of about `fraction` of the rows: at least one unit, if any can be spared, and never all."""
    held = (place < fraction) | (place == min(place.min(), 1.0))
    return held & (place < place.max())


def spread_rows(n_rows: int, most: int = SAMPLE_ROWS) -> Array:
    """One row from each of up to `most` equal stretches, at a place that no pattern in the rows can follow."""
    ends = np.arange(min(n_rows, most) + 1) * n_rows // min(n_rows, most)
    return np.asarray(np.random.default_rng(0).integers(ends[:-1], ends[1:]))


@kernel
def _draw_by_keys(seed: int, keys: Array, draws: Array) -> None:
    for row in range(len(keys)):
        draws[row] = below(seed, keys[row], DRAW_RANGE)


class HoldOut:
    """A split that is planned on the `spread_rows` of a table, and then made block by block, wherever the blocks lie.

    Where that sample is the whole table, this is the split by `places`.
    """

    def __init__(self, sample: Dataset, n_rows: int, class_rows: Array | None, fraction: float, seed: int) -> None:
        """`class_rows` counts each class in the whole table, if the split is to respect classes."""
        self.time_column, self.is_whole = _sorted_by(sample), sample.table.n_rows == n_rows
        if self.is_whole:
            self.held = hold_out(places(sample, None, class_rows is not None, seed), fraction)
        elif self.time_column is not None:
            times = sample.table.column(self.time_column)
            self.ends, self.held = _stretch_ends(times), np.zeros(STRETCHES, bool)
            self.held[self.ends.searchsorted(times[hold_out(places(sample, None, False, seed), fraction)])] = True
        else:
            self.recurrence = Recurrence(sample.table, sample.target, n_rows)
            self.seed, self.limit = key_for(seed), round(fraction * DRAW_RANGE)
            self.scarce = np.empty(0) if class_rows is None else np.flatnonzero(class_rows < FEWEST_TO_SPARE)

    def mask(self, block: Dataset, first_row: int) -> Array:
        if self.is_whole:
            return self.held[first_row : first_row + block.table.n_rows]
        if self.time_column is not None:
            return np.asarray(self.held[self.ends.searchsorted(block.table.column(self.time_column))])
        draws = np.empty(block.table.n_rows, np.int64)
        _draw_by_keys(self.seed, self.recurrence.keys(block.table, block.target, first_row), draws)
        return np.asarray((draws < self.limit) & ~np.isin(block.target[0], self.scarce))


def held_rows(data: Dataset, stratify: bool, fraction: float, seed: int) -> Array:
    """The mask of one split. A table that a cluster could hold is split just as it would be there."""
    if data.groups is not None or data.table.sparse is not None:
        return hold_out(places(data, data.groups, stratify, seed), fraction)
    class_rows, n_rows = np.bincount(data.target[0].astype(np.intp)) if stratify else None, data.table.n_rows
    return HoldOut(data.take(spread_rows(n_rows)), n_rows, class_rows, fraction, seed).mask(data, 0)
