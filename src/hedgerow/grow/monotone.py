"""Make leaf values that were recomputed after growth obey the monotone constraints again."""

import numpy as np

from hedgerow.model.trees import WEIGHT, Tree
from hedgerow.runtime.kernels import kernel
from hedgerow.runtime.views import Array

MEAN, LOW, HIGH = range(3)


@kernel
def _clip_leaves(nodes: Array, stats: Array, values: Array, directions: Array, room: Array) -> None:
    for node in range(len(nodes) - 1, -1, -1):
        left = nodes[node].child
        if nodes[node].column < 0:
            room[node, MEAN] = values[left, 0]
        else:
            share = stats[left, WEIGHT] / max(stats[node, WEIGHT], 1e-300)
            room[node, MEAN] = share * room[left, MEAN] + (1 - share) * room[left + 1, MEAN]
    room[0, LOW], room[0, HIGH] = -np.inf, np.inf
    for node in range(len(nodes)):
        left, low, high = nodes[node].child, room[node, LOW], room[node, HIGH]
        if nodes[node].column < 0:
            values[left, 0] = min(max(values[left, 0], low), high)
            continue
        in_order = (room[left + 1, MEAN] - room[left, MEAN]) * directions[nodes[node].column] >= 0
        middle = min(max((room[left, MEAN] + room[left + 1, MEAN]) / 2 if in_order else room[node, MEAN], low), high)
        for side in range(2):
            raised = directions[nodes[node].column] * (2 * side - 1)
            room[left + side, LOW], room[left + side, HIGH] = (
                middle if raised > 0 else low,
                middle if raised < 0 else high,
            )


def restore_order(tree: Tree, directions: Array) -> None:
    """At each constrained split, a value between the means of the two sides bounds them both."""
    _clip_leaves(tree.nodes, tree.stats, tree.values, directions, np.empty((len(tree.nodes), 3)))
