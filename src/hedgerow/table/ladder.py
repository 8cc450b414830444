"""Count the thresholds below a value, sixteen at a time. Training and prediction both bin this way."""

from collections.abc import Sequence

import numpy as np

from hedgerow.runtime.bundle import Bundle
from hedgerow.runtime.kernels import helper, inline
from hedgerow.runtime.lanes import count_true, load
from hedgerow.runtime.views import Array, Floats, Ints, Longs, aligned_zeros
from hedgerow.table.shortcut import Shortcuts, take_shortcut

FAN = 16


class Ladders(Bundle):
    """For each column a search tree of 16 ways over the lowest value of each bin, padded with NaN."""

    rungs: Floats
    starts: Longs
    heights: Longs
    shortcuts: Shortcuts

    def __init__(self, thresholds: Sequence[Array]) -> None:
        counts = np.array([len(each) for each in thresholds], np.int64)
        heights = np.searchsorted(FAN ** np.arange(1, 8) - 1, counts + 1) + 1
        sizes = (FAN ** (heights + 1) - FAN) // (FAN - 1)
        starts = sizes.cumsum() - sizes
        rungs = aligned_zeros(int(sizes.sum()), np.float64)
        rungs[:] = np.nan
        flat = np.concatenate([np.empty(0), *thresholds])
        owner = np.repeat(np.arange(len(counts)), counts + 1)
        place = np.arange(len(owner)) - np.repeat((counts + 1).cumsum() - counts - 1, counts + 1)
        lowest = np.full(len(owner), -np.inf)
        with np.errstate(over="ignore"):
            lowest[place > 0] = np.where(flat < np.inf, np.nextafter(flat, np.inf), np.nan)
        for climbed in range(heights.max(initial=0)):
            height = heights[owner] - climbed
            rungs[starts[owner] + (FAN**height - FAN) // (FAN - 1) + place] = lowest
            last_of_group = (place % FAN == FAN - 1) & (height > 1)
            owner, place, lowest = owner[last_of_group], place[last_of_group] // FAN, lowest[last_of_group]
        super().__init__(rungs=rungs, starts=starts, heights=heights, shortcuts=Shortcuts(thresholds))


@inline
def _step(rungs: Floats, group: int, value: float) -> int:
    return FAN * group + count_true(load(rungs, FAN * group, FAN) <= value)


@helper
def find_bins(ladders: Ladders, ladder: int, values: Floats, out: Ints) -> None:
    """0 for a missing value, and otherwise 1 plus the number of thresholds below it.

    Both arrays need room up to a multiple of 16, and hold at most 512 values.
    """
    if take_shortcut(ladders.shortcuts, ladder, values, out):
        return
    rungs, width = ladders.rungs[ladders.starts[ladder] :], FAN
    for i in range(len(values)):
        out[i] = _step(rungs, 0, values[i])
    for _ in range(1, ladders.heights[ladder]):
        rungs, width = rungs[width:], width * FAN
        for i in range(len(values)):
            out[i] = _step(rungs, out[i], values[i])


@inline
def level_bin(code: float) -> int:
    return np.int32(code + 1.0 if code >= 0.0 else 0.0)  # type: ignore[return-value]
