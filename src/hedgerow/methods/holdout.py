"""Choose rows to hold out, so that the loss on them is an honest estimate of the loss on new rows."""

import numpy as np

from hedgerow.runtime.views import Array
from hedgerow.table.copies import originals
from hedgerow.table.dataset import Dataset

STRETCHES = 40


def sorted_times(data: Dataset) -> Array | None:
    """The first time column that the rows are sorted by, if it has enough distinct values to cut up."""
    for index, column in enumerate(data.schema.columns):
        if column.kind in ("time", "zoned time"):
            times = data.table.column(index)
            steps = np.diff(times[~np.isnan(times)])
            if ((steps >= 0).all() or (steps <= 0).all()) and np.count_nonzero(steps) >= STRETCHES // 2:
                return times
    return None


class Units:
    """Rows that must stay on one side: a group, the copies of a row, or a stretch of a time-sorted table."""

    def __init__(self, data: Dataset, groups: Array | None, stratify: bool) -> None:
        strata, latest = np.zeros(data.table.n_rows, np.int64), np.empty(0, np.int64)
        if groups is not None:
            self.of_row = groups
        elif (times := sorted_times(data)) is not None:
            cuts = np.nanquantile(times, np.arange(1, STRETCHES) / STRETCHES)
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
