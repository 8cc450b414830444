"""The one tree format: plain arrays, shared by every method."""

from collections.abc import Iterator, Sequence
from typing import Annotated, NamedTuple

import numpy as np

from hedgerow.runtime.bundle import Bundle
from hedgerow.runtime.views import Array, Floats2, Ints, Longs2, View

NODE = np.dtype([("threshold", "f8"), ("column", "i4"), ("child", "i4"), ("level_set", "i4"), ("missing_left", "i4")])
"""A row goes to node `child` if `x <= threshold` and otherwise to `child + 1`; a missing value follows
`missing_left`. If `level_set` is not -1, `levels[level_set]` counts the ascending level numbers after it,
and those go left. A leaf has column -1, and its `child` is its row of `values`. Indices count from the
start of the tree, and children come after their parent."""

GAIN, WEIGHT, HESSIAN = range(3)
ROLE = np.dtype([("round", "i4"), ("member", "i4"), ("output", "i8"), ("weight", "f8")])
"""A tree's leaves are added to the outputs from `output` on. They already include its `weight`, except
where the weights give a weighted median."""

NODES, LEAVES, LEVELS = range(3)
Nodes = Annotated[Array, View(NODE)]


class Tree(NamedTuple):
    nodes: Array
    stats: Array  # (nodes, 3): the split's gain, and the sums of the training weights and hessians.
    values: Array  # (leaves, width)
    levels: Array


class Trees(Bundle):
    """Trees laid end to end, in the order of their rounds."""

    nodes: Nodes
    stats: Floats2
    values: Floats2
    levels: Ints
    starts: Longs2  # (trees + 1, 3): where each tree's nodes, leaves and levels begin.
    roles: Annotated[Array, View(ROLE)]

    @classmethod
    def join(cls, trees: Sequence[Tree], roles: Sequence[tuple[int, int, int, float]] | Array) -> "Trees":
        sizes = [(0, 0, 0), *((len(tree.nodes), len(tree.values), len(tree.levels)) for tree in trees)]
        return cls(
            # As raw bytes, because NumPy compares the fields of every pair of record arrays.
            nodes=np.concatenate([tree.nodes.view(np.uint8) for tree in trees]).view(NODE),
            stats=np.concatenate([tree.stats for tree in trees]),
            values=np.concatenate([tree.values for tree in trees]),
            levels=np.concatenate([tree.levels for tree in trees]),
            starts=np.cumsum(sizes, axis=0, dtype=np.int64),
            roles=np.array(roles, ROLE),
        )

    def __len__(self) -> int:
        return len(self.roles)

    def __getitem__(self, index: int) -> Tree:
        index = range(len(self))[index]
        nodes, leaves, levels = (slice(*ends) for ends in self.starts[index : index + 2].T.tolist())
        return Tree(self.nodes[nodes], self.stats[nodes], self.values[leaves], self.levels[levels])

    @property
    def width(self) -> int:
        """The values in a leaf."""
        return int(self.values.shape[1])

    @property
    def n_rounds(self) -> int:
        return int(self.roles["round"][-1]) + 1

    def __iter__(self) -> Iterator[Tree]:
        return (self[index] for index in range(len(self)))

    def chosen(self, wanted: Array) -> "Trees":
        """A copy of the trees that a mask selects."""
        sizes = np.diff(self.starts, axis=0)
        nodes, leaves, levels = (np.flatnonzero(np.repeat(wanted, each)) for each in sizes.T)
        return Trees(
            nodes=self.nodes.take(nodes),
            stats=self.stats.take(nodes, axis=0),
            values=self.values.take(leaves, axis=0),
            levels=self.levels.take(levels),
            starts=np.pad(sizes[wanted].cumsum(axis=0), ((1, 0), (0, 0))),
            roles=self.roles[wanted],
        )

    def renumbered(self, new_columns: Array) -> "Trees":
        nodes = self.nodes.copy()
        nodes["column"] = np.append(new_columns, -1)[nodes["column"]]
        return Trees(
            nodes=nodes, stats=self.stats, values=self.values, levels=self.levels, starts=self.starts, roles=self.roles
        )

    def of_round(self, number: int) -> range:
        return range(*np.searchsorted(self.roles["round"], [number, number + 1]))
