"""Trees as ONNX's `TreeEnsemble` operator, and the ways to combine them."""

from collections.abc import Sequence

import numpy as np

from hedgerow.formats.onnx_graph import Value
from hedgerow.model.trees import LEAVES, NODE, Tree, Trees
from hedgerow.runtime.views import Array

AT_MOST, MEMBER = 0, 6  # The operator's modes.
TREES_AT_ONCE = 16  # Bounds the (rows, trees, width) tensor of vector leaves.
SPLIT_TO_ONE_LEAF = np.array([(0.0, 0, 1, -1, 0), (0.0, -1, 0, -1, 0), (0.0, -1, 0, -1, 0)], NODE)


def _ensemble(features: Value, trees: Sequence[Tree], targets: Sequence[int], n_targets: int) -> Value:
    """(rows, targets): each tree adds the one number of its leaf to its target."""
    parts: list[dict[str, Array]] = []
    roots, members, n_splits, n_leaves = [], [], 0, 0
    for tree, target in zip(trees, targets, strict=True):
        nodes = tree.nodes if len(tree.nodes) > 1 else SPLIT_TO_ONE_LEAF
        is_leaf = nodes["column"] < 0
        splits, weights = nodes[~is_leaf], tree.values[nodes["child"][is_leaf], 0]
        places = np.where(is_leaf, n_leaves + is_leaf.cumsum(), n_splits + (~is_leaf).cumsum()) - 1
        left, right = splits["child"], splits["child"] + 1
        if places[left[0]] == places[right[0]]:
            # Some versions of ONNX Runtime take such a root for a leaf, so its leaf gets a second number.
            leaf = left[0] if is_leaf[left[0]] else right[0]
            places[leaf], weights = n_leaves + len(weights), np.append(weights, tree.values[nodes["child"][leaf], 0])
        by_set = splits["level_set"] >= 0
        for start in splits["level_set"][by_set].tolist():
            # A set may not be empty, and no level has the number -1.
            members += [*(tree.levels[start + 1 : start + 1 + tree.levels[start]].tolist() or [-1]), np.nan]
        parts.append(
            {
                "nodes_featureids": splits["column"],
                "nodes_modes": np.where(by_set, MEMBER, AT_MOST).astype(np.uint8),
                "nodes_splits": np.where(by_set, 0.0, splits["threshold"]),
                "nodes_missing_value_tracks_true": splits["missing_left"],
                "nodes_truenodeids": places[left],
                "nodes_trueleafs": is_leaf[left],
                "nodes_falsenodeids": places[right],
                "nodes_falseleafs": is_leaf[right],
                "leaf_weights": weights,
                "leaf_targetids": np.full(len(weights), target),
            }
        )
        roots.append(n_splits)
        n_splits, n_leaves = n_splits + len(splits), n_leaves + len(weights)
    joined = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    tensors = {name: joined.pop(name) for name in ("nodes_modes", "nodes_splits", "leaf_weights")}
    tensors |= {"membership_values": np.array(members)} if members else {}
    lists = {name: numbers.astype(np.int64).tolist() for name, numbers in joined.items()}
    return features.then("TreeEnsemble", n_targets=n_targets, tree_roots=roots, **tensors, **lists)


def _side_by_side(features: Value, trees: Sequence[Tree]) -> Value:
    return _ensemble(features, trees, range(len(trees)), len(trees))


def add_trees(features: Value, trees: Trees, start: Value | Array, n_outputs: int) -> Value:
    """(rows, outputs): `start` plus the leaves that each row reaches."""
    outputs, width = trees.roles["output"], trees.values.shape[1]
    if width == 1:
        return _ensemble(features, list(trees), outputs.tolist(), n_outputs) + start
    # The operator's leaves hold one number. That is a row of a table here, which spares a copy of the tree per output.
    total = start
    for first in range(0, len(trees), TREES_AT_ONCE):
        numbered, tables = [], []
        for index in range(first, min(first + TREES_AT_ONCE, len(trees))):
            tree, first_row = trees[index], trees.starts[index, LEAVES] - trees.starts[first, LEAVES]
            numbered.append(tree._replace(values=np.arange(len(tree.values), dtype=np.float64)[:, None] + first_row))
            tables.append(np.pad(tree.values, [(0, 0), (outputs[index], n_outputs - outputs[index] - width)]))
        leaves = _side_by_side(features, numbered).cast(np.int64).pick_from(np.concatenate(tables))
        total = result = leaves.then("ReduceSum", np.array([1]), keepdims=0) + total
    return result


def sort_rows(matrix: Value, width: int) -> list[Value]:
    """Each row in ascending order, and where its elements came from."""
    return matrix.graph.apply_for_several(2, "TopK", matrix, np.array([width]), axis=1, largest=0)


def weighted_median(features: Value, trees: Trees) -> Value:
    """(rows, 1): the lowest of the trees' predictions that has half of their weight at or below it."""
    values, order = sort_rows(_side_by_side(features, list(trees)), len(trees))
    running = order.pick_from(trees.roles["weight"]).then("CumSum", np.array(1))
    reached = running.then("GreaterOrEqual", running.column(-1).as_column() / 2)
    return values.then("GatherElements", reached.cast(np.int32).then("ArgMax", axis=1), axis=1)
