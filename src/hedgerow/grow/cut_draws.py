"""Try only a few cuts of a numeric column, drawn afresh for each node. Many such trees add up to a smooth curve."""

import numpy as np

from hedgerow.grow.cells import hessian_sum
from hedgerow.grow.levels import PLANE, LevelSorter
from hedgerow.grow.scan import AT, GAIN, NO_GAIN, scan_both_ways
from hedgerow.runtime.draws import below
from hedgerow.runtime.kernels import kernel
from hedgerow.runtime.lanes import where
from hedgerow.runtime.maths import as_int
from hedgerow.runtime.views import Floats, Longs, on_stack

ROOM, PHASES, CUT_DRAW = 16, 2**16, 3


@kernel
def scan_drawn(sorter: LevelSorter, share: int, slate: Floats, sums: Longs, plane: int, count: int, key: int) -> None:
    """Like `scan_both_ways`, over cuts at even steps through the node's hessian, from a random start.

    Steps in the hessian fall alike whether or not the sums include empty bins.
    """
    scanner, cells, cuts = sorter.scanner, sorter.scanner.cells, sorter.scanner.rules.cuts
    places, chosen = on_stack(np.int64, ROOM), sorter.ordered[share]
    missing, total = hessian_sum(cells, sums, plane, 0), hessian_sum(cells, sums, plane, count - 1)
    phase = below(key, CUT_DRAW, PHASES) / PHASES
    places[0], places[cuts + 1] = 0, count - 1
    for cut in range(cuts):
        wanted = missing + as_int((total - missing) * ((cut + phase) / cuts))
        at, span = 0, count
        while span > 1:
            half = span >> 1
            at, span = where(hessian_sum(cells, sums, plane, at + half) <= wanted, at + half, at), span - half
        # The bin that holds the step goes to its nearer side, unless that would leave a side empty.
        after = min(at + 1, count - 1)
        low, high = hessian_sum(cells, sums, plane, at), hessian_sum(cells, sums, plane, after)
        places[cut + 1] = where((low == missing) | ((high < total) & (high - wanted < wanted - low)), after, at)
    for channel in range(cells.channels):
        for i in range(cuts + 2):
            chosen[channel * PLANE + i] = sums[channel * plane + places[i]]
    scan_both_ways(scanner, slate, chosen, PLANE, cuts + 2)
    if slate[GAIN] != NO_GAIN:
        at = places[as_int(slate[AT])]
        while at and hessian_sum(cells, sums, plane, at - 1) == hessian_sum(cells, sums, plane, at):
            at -= 1
        slate[AT] = at
