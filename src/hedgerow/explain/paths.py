"""What TreeSHAP needs to know about the path to each node, whatever the row."""

from typing import Annotated

import numpy as np

from hedgerow.model.trees import LEAVES, NODES, Trees
from hedgerow.runtime.bundle import Bundle
from hedgerow.runtime.kernels import kernel
from hedgerow.runtime.views import Array, Floats, Longs, View

EDGE = np.dtype(
    [(name, "f8") for name in ("share", "column_share", "reach")]
    + [(name, "i4") for name in ("parent", "depth", "earlier", "n_columns")]
)
"""The step into a node. `share` is the part of the parent's cover that takes it, `reach` the product of the
shares from the root, and `column_share` that product over the steps that test the same column. `earlier` is the
last such step before this one, or the root; `n_columns` counts the distinct columns on the path."""


class Paths(Bundle):
    trees: Trees
    cover: int  # The statistic that says how much of the training data reached a node.
    edges: Annotated[Array, View(EDGE)]
    most_columns: Longs  # On any one path of each tree.
    expected: Floats  # For each output, the sum of the trees' mean leaves.

    def __init__(self, trees: Trees, cover: int, outputs: int) -> None:
        super().__init__(
            trees=trees,
            cover=cover,
            edges=np.zeros(len(trees.nodes), EDGE),
            most_columns=np.zeros(len(trees), np.int64),
            expected=np.zeros(outputs),
        )
        _trace(self)


@kernel
def _trace(paths: Paths) -> None:
    trees = paths.trees
    for tree in range(len(trees.roles)):
        first = trees.starts[tree, NODES]
        nodes, edges = trees.nodes[first : trees.starts[tree + 1, NODES]], paths.edges[first:]
        edges[0].share = edges[0].column_share = edges[0].reach = 1.0
        for at in range(len(nodes)):
            node, here = nodes[at], edges[at]
            if node.column < 0:
                leaf = trees.values[trees.starts[tree, LEAVES] + node.child]
                for k in range(len(leaf)):
                    paths.expected[trees.roles[tree].output + k] += here.reach * leaf[k]
                paths.most_columns[tree] = max(paths.most_columns[tree], here.n_columns)
                continue
            earlier = at
            while earlier and nodes[edges[earlier].parent].column != node.column:
                earlier = edges[earlier].parent
            both = trees.stats[first + node.child, paths.cover] + trees.stats[first + node.child + 1, paths.cover]
            for child in range(node.child, node.child + 2):
                edge = edges[child]
                edge.share = trees.stats[first + child, paths.cover] / both if both > 0 else 0.5
                edge.column_share, edge.reach = edges[earlier].column_share * edge.share, here.reach * edge.share
                edge.parent, edge.depth, edge.earlier = at, here.depth + 1, earlier
                edge.n_columns = here.n_columns + (earlier == 0)
