"""Bin sixteen values at once, by binary search in float32 with the thresholds held in registers.

Rounding keeps the order, so only a value that rounds to the same float32 as a threshold is in doubt.
"""

from collections.abc import Sequence

import numpy as np

from hedgerow.runtime.bundle import Bundle
from hedgerow.runtime.kernels import inline
from hedgerow.runtime.lanes import HAS_AVX512, convert, count_true, load, pick, repeat, store, where
from hedgerow.runtime.views import Array, Floats, Ints, Longs, Singles, on_stack

MOST_VALUES, MOST_LEVELS = 512, 8


class Shortcuts(Bundle):
    heaps: Singles  # For each column, the middle threshold at 1, and the children of n at 2n and 2n + 1.
    starts: Longs
    levels: Longs

    def __init__(self, thresholds: Sequence[Array]) -> None:
        counts = np.array([len(each) for each in thresholds], np.int64)
        levels = np.frexp(counts)[1].astype(np.int64)
        sizes = 1 << levels
        starts, heaps = sizes.cumsum() - sizes, np.full(sizes.sum() + 32, np.inf, np.float32)
        owner = np.repeat(np.arange(len(counts)), counts)
        number = 1 + np.arange(len(owner)) - (counts.cumsum() - counts)[owner]
        with np.errstate(over="ignore"):
            heaps[starts[owner] + (sizes[owner] + number) // (2 * (number & -number))] = np.concatenate(
                [[], *thresholds]
            )
        super().__init__(heaps=heaps, starts=starts, levels=levels)


@inline
def _descend(row: Singles, parts: int, values: Singles, nodes: Ints) -> int:
    """One level down, through the `parts` times 32 thresholds of `row`. Returns the number of ties."""
    ties = repeat(0, np.int32, 16)
    for at in range(0, len(values), 16):
        node, value = load(nodes, at, 16), load(values, at, 16)
        pivot = pick(load(row, 0, 16), load(row, 16, 16), node)
        for part in range(1, parts):
            further = pick(load(row, 32 * part, 16), load(row, 32 * part + 16, 16), node)
            pivot = where(node >= 32 * (parts + part), further, pivot)
        store(nodes, at, where(value > pivot, node + node + 1, node + node))
        ties = where(value == pivot, 1, ties)
    return count_true(ties != 0)


@inline
def take_shortcut(shortcuts: Shortcuts, column: int, values: Floats, out: Ints) -> bool:
    """Do as `find_bins` does, and say whether the result is sure."""
    levels, heap = shortcuts.levels[column], shortcuts.heaps[shortcuts.starts[column] :]
    if not HAS_AVX512 or levels > MOST_LEVELS:
        return False
    singles, ties = on_stack(np.float32, MOST_VALUES)[: len(values)], 0
    for at in range(0, len(values), 16):
        store(singles, at, convert(load(values, at, 16), np.float32))
        store(out, at, repeat(1, np.int32, 16))
    for level in range(min(levels, 6)):
        ties += _descend(heap[32 if level == 5 else 0 :], 1, singles, out)
    if levels > 6:
        ties += _descend(heap[64:], 2, singles, out)
    if levels > 7:
        ties += _descend(heap[128:], 4, singles, out)
    for at in range(0, len(values), 16):
        present = load(singles, at, 16) <= np.inf
        store(out, at, where(present, load(out, at, 16) + (1 - (1 << levels)), 0))
    return not ties
