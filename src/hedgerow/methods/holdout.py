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


def places(data: Dataset, groups: Array | None, stratify: bool, seed: int) -> Array:
    """A place from 0 to 1 for each row; hold out any range of places. Rows at infinity are never held out.

    The rows of a group, the copies of a row and each stretch of a time-sorted table share a place. The
    latest stretch and a class with a single such unit always train. Each class spreads evenly.
    """
    strata, latest = np.zeros(data.table.n_rows, np.int64), np.empty(0, np.int64)
    if groups is not None:
        units = groups
    elif (times := sorted_times(data)) is not None:
        cuts = np.nanquantile(times, np.arange(1, STRETCHES) / STRETCHES)
        units, latest, stratify = cuts.searchsorted(times), np.array([np.nanargmax(times)]), False
    else:
        units = originals(data.table, data.target)
    if stratify:
        labels = data.target[0].astype(np.int64)
        strata = np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]
    sizes = np.bincount(units)
    stratum = np.zeros(len(sizes), np.int64)
    np.maximum.at(stratum, units, strata)  # A unit of several classes counts as its rarest.
    sizes[units[latest]] = 0
    order = np.random.default_rng(seed).permutation(np.flatnonzero(sizes))
    order = order[np.argsort(stratum[order].astype(np.uint16), kind="stable")]
    totals = np.bincount(stratum[order], sizes[order])
    before = sizes[order].cumsum() - sizes[order] / 2 - (totals.cumsum() - totals)[stratum[order]]
    place = np.full(len(sizes), np.inf)
    place[order] = np.where(sizes[order] < totals[stratum[order]], before / totals[stratum[order]], np.inf)
    return place[units]


def hold_out(place: Array, fraction: float) -> Array:
    """A mask of about `fraction` of the rows: at least one unit, if any can be spared, and never all."""
    held = (place < fraction) | (place == min(place.min(), 1.0))
    return held & (place < place.max())
