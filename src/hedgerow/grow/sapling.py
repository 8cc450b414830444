"""A tree while it grows."""

from typing import Annotated

import numpy as np

from hedgerow.runtime.bundle import Bundle
from hedgerow.runtime.views import Array, Ints, Longs, View

UNSEEN = -1
SPLIT = np.dtype(
    [(name, "f8") for name in ("gain", "left_hessian", "right_hessian", "middle")]
    + [(name, "i4") for name in ("column", "rank", "bin", "missing_left", "level_set", "n_levels")]
    + [("padding", "i8")]
)
"""Bins 1 to `bin` go left, or for a category the `n_levels` bins listed at `level_set`. `missing_left` is
1, 0 or UNSEEN. Of equal gains the lower `rank` wins. `middle` lies between the children's values."""

BUD = np.dtype(
    [("split", SPLIT), ("key", "i8"), ("low", "f8"), ("high", "f8"), ("priority", "f8")]
    + [(name, "i4") for name in ("parent", "depth", "left", "leaf", "rows", "slot", "holds_rows", "padding")]
)
"""A node. `left` is 0 until it is split. `key` seeds its draws, `low` and `high` bound its value, and `slot`
holds its histogram, or is -1. A node `holds_rows` until they are partitioned among its children, which
is skipped when both are sure to be leaves."""

N_NODES, N_LEAVES, N_LEVELS, N_BATCH, N_WANTED = range(5)
Splits = Annotated[Array, View(SPLIT)]


class Sapling(Bundle):
    buds: Annotated[Array, View(BUD)]
    levels: Ints  # Each set is its size and then its level numbers, as in a finished tree.
    batch: Ints  # The nodes whose rows are to be partitioned next.
    wanted: Ints  # The nodes whose rows are to be summed next.
    counts: Longs
