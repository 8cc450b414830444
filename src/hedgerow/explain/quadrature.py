"""Exact path-dependent TreeSHAP in one walk over each tree, for a block of rows at once.

For each column j on the path to a leaf, let z be the share of the cover that passes its tests, and o be 1 if the
row passes them and else 0. With a_j(t) = z (1 - t) + o t, the leaf gives column i its value times

    the integral from 0 to 1 of  (o_i - z_i) / a_i(t)  *  the product of all a_j(t).

For d columns that is a polynomial of degree d - 1, so Gauss-Legendre's rule is exact with d / 2 points. The walk
carries the product down and the sum over the leaves up. A step that tests a column again takes back what the
earlier step claims. A row enters only through o, so each step's few coefficients serve the whole block.
"""

import functools
from typing import Any

import numpy as np

from hedgerow.explain.paths import Paths
from hedgerow.model.trees import LEAVES, LEVELS, NODES
from hedgerow.model.walk import in_level_set
from hedgerow.runtime.bundle import Bundle
from hedgerow.runtime.kernels import helper, inline, kernel
from hedgerow.runtime.lanes import load, repeat, store, where
from hedgerow.runtime.views import Array, Floats, Floats2, Floats3, Ints, Longs, Longs2, aligned_zeros
from hedgerow.table.table import Table, read_values

ROWS = 32
POINT, WEIGHT = range(2)
STAYS, STRAYS = range(2)  # A row that has passed a column's tests so far either passes the next one or fails it.


@functools.cache
def _rules(most_points: int) -> Array:
    """[n] holds the points and weights of the n-point rule on [0, 1]."""
    rules = np.zeros((most_points + 1, 2, most_points))
    for count in range(1, most_points + 1):
        points, weights = np.polynomial.legendre.leggauss(count)
        rules[count, :, :count] = (points + 1) / 2, weights / 2
    return rules


class Explainer(Bundle):
    paths: Paths
    rules: Floats3
    used: Longs  # The features that the trees read.
    places: Longs  # For each feature, its place in `used`.
    sources: Longs2  # Pairs of a place and an input column that takes a part of its credit.
    parts: Floats  # How large that part is.

    def __init__(self, paths: Paths, feature_sources: list[tuple[int, ...]], scale: float) -> None:
        in_use = np.bincount(paths.trees.nodes["column"] + 1, minlength=len(feature_sources) + 1)[1:] > 0
        used = np.flatnonzero(in_use)
        pairs = [(place, source) for place, feature in enumerate(used) for source in feature_sources[feature]]
        sources = np.array(pairs, np.int64).reshape(-1, 2)
        super().__init__(
            paths=paths,
            rules=_rules((int(paths.most_columns.max()) + 1) // 2),
            used=used,
            places=in_use.cumsum() - 1,
            sources=sources,
            parts=scale / np.bincount(sources[:, 0])[sources[:, 0]],
        )
        self.levels_deep = int(paths.edges["depth"].max()) + 1

    def add(self, table: Table, rows: tuple[int, int], out: Array) -> None:
        """Add the contributions to a span of the rows of `out`, which is (rows, input columns, outputs)."""
        deep, points, width = self.levels_deep, self.rules.shape[2], self.paths.trees.values.shape[1]
        walk = _Walk(
            table=table,
            out=out,
            values=aligned_zeros((len(self.used), ROWS), np.float64),
            credit=aligned_zeros((len(self.used), out.shape[2], ROWS), np.float64),
            goes_right=aligned_zeros((deep, ROWS), np.float64),
            passes=aligned_zeros((deep, ROWS), np.float64),
            products=aligned_zeros((deep, points * ROWS), np.float64),
            sums=aligned_zeros((deep, width, points * ROWS), np.float64),
            claims=np.zeros((deep, points, 2)),
        )
        walk.passes[0] = 1
        _explain_rows(self, walk, *rows)


class _Walk(Bundle):
    """One thread's room. From `goes_right` on, there is an entry for each depth of the current path."""

    table: Table
    out: Floats3
    values: Floats2
    credit: Floats3
    goes_right: Floats2
    passes: Floats2  # The o of the column that led here.
    products: Floats2  # At each point: its weight times the product of the a_j so far.
    sums: Floats3  # At each point: the leaves below, each times its product.
    claims: Floats3  # At each point: how the step changes (o - z) / a, for a row that stays and one that strays.


@inline
def _route(node: Any, values: Floats, levels: Ints, goes_right: Floats) -> None:
    value, missing = load(values, 0, ROWS), 1.0 - node.missing_left
    ones = repeat(1.0, np.float64, ROWS)
    store(goes_right, 0, where(value == value, where(value > node.threshold, ones, 0.0), missing))
    for i in range(ROWS if node.level_set >= 0 else 0):
        if values[i] == values[i]:
            goes_right[i] = 1.0 - in_level_set(levels, node.level_set, int(values[i]))


@inline
def _step_down(walk: _Walk, edge: Any, earlier: Any, side: int, points: Floats) -> None:
    depth, passed = edge.depth, load(walk.passes[earlier.depth], 0, ROWS)
    passes = where(load(walk.goes_right[depth - 1], 0, ROWS) == side, passed, 0.0)
    store(walk.passes[depth], 0, passes)
    stays, strayed_before = passes > 0, passed == 0
    share, z, z_before = edge.share, edge.column_share, earlier.column_share
    for q in range(len(points)):
        t = points[q]
        a, per_a_before = z * (1 - t) + t, 1 / (z_before * (1 - t) + t)
        walk.claims[depth, q, STAYS] = (1 - z) / a - (1 - z_before) * per_a_before
        walk.claims[depth, q, STRAYS] = -per_a_before / (1 - t)
        factor = where(stays, repeat(a * per_a_before, np.float64, ROWS), (a - t) * per_a_before)
        above = load(walk.products[depth - 1], q * ROWS, ROWS)
        store(walk.products[depth], q * ROWS, above * where(strayed_before, share, factor))


@inline
def _step_up(walk: _Walk, edge: Any, side: int, below: Floats, scale: float, above: Floats) -> Any:
    """Pass `scale * below` on to the parent's sums, and return the step's claim on it."""
    depth = edge.depth
    stays, claimed = load(walk.passes[depth], 0, ROWS) > 0, repeat(0.0, np.float64, ROWS)
    for q in range(len(below) // ROWS):
        sums = load(below, q * ROWS, ROWS) * scale
        claim = where(stays, repeat(walk.claims[depth, q, STAYS], np.float64, ROWS), walk.claims[depth, q, STRAYS])
        claimed += sums * claim
        store(above, q * ROWS, load(above, q * ROWS, ROWS) + sums if side else sums)
    return claimed


@helper
def _explain_tree(explainer: Explainer, walk: _Walk, tree: int) -> None:
    trees, n_points = explainer.paths.trees, (explainer.paths.most_columns[tree] + 1) // 2
    first, output, rule = trees.starts[tree, NODES], trees.roles[tree].output, explainer.rules[n_points]
    nodes, edges = trees.nodes[first:], explainer.paths.edges[first:]
    first_leaf, levels = trees.starts[tree, LEAVES], trees.levels[trees.starts[tree, LEVELS] :]
    for q in range(n_points):
        store(walk.products[0], q * ROWS, repeat(rule[WEIGHT, q], np.float64, ROWS))
    at, side = 0, 0
    while n_points:
        if side:
            at += 1
        else:
            node = nodes[at]
            _route(node, walk.values[explainer.places[node.column]], levels, walk.goes_right[edges[at].depth])
            at = node.child
        _step_down(walk, edges[at], edges[edges[at].earlier], side, rule[POINT][:n_points])
        if nodes[at].column >= 0:
            side = 0
            continue
        while at:
            edge, parent = edges[at], nodes[edges[at].parent]
            side, passed = at - parent.child, walk.passes[edges[edge.earlier].depth]
            for k in range(trees.values.shape[1]):
                below, scale = walk.sums[edge.depth][k], 1.0
                if nodes[at].column < 0:
                    below, scale = walk.products[edge.depth], trees.values[first_leaf + nodes[at].child, k]
                claimed = _step_up(walk, edge, side, below[: n_points * ROWS], scale, walk.sums[edge.depth - 1][k])
                credit = walk.credit[explainer.places[parent.column]][output + k]
                store(credit, 0, load(credit, 0, ROWS) + claimed * load(passed, 0, ROWS))
            if not side:
                break
            at = edge.parent
        if not at:
            return
        side = 1


@kernel
def _explain_rows(explainer: Explainer, walk: _Walk, first_row: int, last_row: int) -> None:
    for start in range(first_row, last_row, ROWS):
        count = min(ROWS, last_row - start)
        for place in range(len(explainer.used)):
            read_values(walk.table, explainer.used[place], start, walk.values[place][:count])
            for k in range(walk.credit.shape[1]):
                store(walk.credit[place][k], 0, repeat(0.0, np.float64, ROWS))
        for tree in range(len(explainer.paths.most_columns)):
            _explain_tree(explainer, walk, tree)
        for i in range(count):
            for pair in range(len(explainer.parts)):
                place, column = explainer.sources[pair, 0], explainer.sources[pair, 1]
                for k in range(walk.credit.shape[1]):
                    walk.out[start + i, column, k] += explainer.parts[pair] * walk.credit[place, k, i]
