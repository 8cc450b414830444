"""One tree in XGBoost's layout, and back.

There a row goes left if `float32(x) < t`, and the listed categories go right. So the two children of a
category split change places, and every other node keeps its number.
"""

from typing import Any

import numpy as np

from hedgerow.model.trees import GAIN, HESSIAN, NODE, WEIGHT, Tree
from hedgerow.runtime.views import Array

NO_PARENT = DELETED = 2**31 - 1
LARGEST = np.finfo(np.float32).max


def node_ids(tree: Tree) -> Array:
    """XGBoost's id of each node, and equally our index of each id."""
    ids, firsts = np.arange(len(tree.nodes)), tree.nodes["child"][tree.nodes["level_set"] >= 0]
    ids[firsts], ids[firsts + 1] = firsts + 1, firsts
    return ids


def _thresholds(conditions: Array) -> Array:
    """The largest float64 that rounds to a float32 below each condition."""
    with np.errstate(over="ignore", invalid="ignore"):
        below = np.nextafter(conditions, np.float32(-np.inf))
        middle = np.where(np.isfinite(conditions), (conditions.astype(np.float64) + below) / 2, conditions)
        return np.where(middle.astype(np.float32) < conditions, middle, np.nextafter(middle, -np.inf))


def _conditions(thresholds: Array) -> Array:
    """The smallest float32 above each threshold."""
    near = thresholds.clip(-LARGEST, LARGEST).astype(np.float32)
    return np.where(near > thresholds, near, np.nextafter(near, LARGEST))


def _integers(stored: Any) -> Array:
    return np.array(list(stored), np.int32)  # UBJSON's arrays of uint8 arrive as bytes.


def read_tree(stored: dict[str, Any]) -> Tree:
    """The result may still be inconsistent, so it must pass `check_model` before it is used."""
    if int(stored["tree_param"]["size_leaf_vector"]) > 1:
        raise ValueError('trees with vector leaves (multi_strategy="multi_output_tree") are not supported')
    left, right, column, default_left = (
        _integers(stored[name]) for name in ("left_children", "right_children", "split_indices", "default_left")
    )
    conditions, gain, cover = (
        np.array(stored[name], np.float32) for name in ("split_conditions", "loss_changes", "sum_hessian")
    )
    count = int(stored["tree_param"]["num_nodes"])
    if {each.shape for each in (left, right, column, default_left, conditions, gain, cover)} != {(count,)}:
        raise ValueError("it is damaged (a tree's arrays differ in length)")
    live = column != DELETED  # Pruning leaves holes.
    inner, numbers = live & (left != -1), live.cumsum() - 1
    children = left[inner]
    if ((children < 1) | (children >= count - 1) | (right[inner] != children + 1) | (column[inner] < 0)).any():
        raise ValueError("it is damaged (a child or feature index is out of range)")

    nodes = np.zeros(count, NODE)
    nodes["column"], nodes["level_set"] = np.where(inner, column, -1), -1
    nodes["threshold"][inner], nodes["missing_left"][inner] = _thresholds(conditions[inner]), default_left[inner]
    nodes["child"][inner] = numbers[children]
    nodes["child"][live & ~inner] = np.arange(np.count_nonzero(live & ~inner))
    levels: list[int] = []
    sets = (stored.get(f"categories_{part}", ()) for part in ("nodes", "segments", "sizes"))
    for node, start, size in zip(*sets, strict=True):
        if len(codes := stored["categories"][start : start + size]) != size:
            raise ValueError("it is damaged (a set of categories is out of range)")
        if inner[node]:
            nodes[node] = (0.0, column[node], nodes["child"][node], len(levels), 1 - default_left[node])
            levels += [size, *sorted(codes)]
    stats = np.empty((count, 3))
    stats[:, GAIN], stats[:, WEIGHT], stats[:, HESSIAN] = np.where(inner, gain, 0.0), cover, cover
    tree = Tree(nodes[live], stats[live], conditions[live & ~inner, None].astype(np.float64), _integers(levels))
    order = node_ids(tree)
    return tree._replace(nodes=tree.nodes[order], stats=tree.stats[order])


def level_set(tree: Tree, start: int) -> Array:
    return tree.levels[start + 1 : start + 1 + tree.levels[start]]


def write_tree(tree: Tree) -> dict[str, Array]:
    """The arrays by node id, in the types that XGBoost reads."""
    order = node_ids(tree)
    nodes, stats = tree.nodes[order], tree.stats[order].astype(np.float32)
    inner, by_set, child = nodes["column"] >= 0, nodes["level_set"] >= 0, nodes["child"]
    parents = np.full(len(nodes), NO_PARENT, np.int32)
    parents[child[inner]] = parents[child[inner] + 1] = np.flatnonzero(inner)
    conditions, weights = _conditions(nodes["threshold"]), np.zeros(len(nodes), np.float32)
    conditions[~inner] = weights[~inner] = tree.values[child[~inner], 0]
    sets = [level_set(tree, start) for start in nodes["level_set"][by_set]]
    sizes = np.array([len(codes) for codes in sets], np.int64)
    return {
        "left_children": np.where(inner, child, -1),
        "right_children": np.where(inner, child + 1, -1),
        "parents": parents,
        "split_indices": nodes["column"].clip(0),
        "split_conditions": conditions,
        "split_type": by_set.astype(np.uint8),
        "default_left": (nodes["missing_left"] ^ by_set).astype(np.uint8),
        "loss_changes": stats[:, GAIN],
        "sum_hessian": stats[:, HESSIAN],
        "base_weights": weights,
        "categories": np.concatenate([tree.levels[:0], *sets]),
        "categories_nodes": np.flatnonzero(by_set).astype(np.int32),
        "categories_segments": sizes.cumsum() - sizes,
        "categories_sizes": sizes,
    }
