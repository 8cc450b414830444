"""`max_cat_to_onehot` and `max_cat_threshold`, as a change to the columns that the grower sees."""

from dataclasses import replace
from typing import Any

import numpy as np

from hedgerow.formats.xgboost_learner import Features
from hedgerow.formats.xgboost_trees import level_set
from hedgerow.model.trees import Tree
from hedgerow.runtime.views import Array
from hedgerow.table.table import Table

ALWAYS_ONE_HOT = 3  # Every way to divide this many levels sets one against the rest.


class Regrouping:
    """Each column of the grower is a column of the table, with some of its categories merged."""

    def __init__(self, features: Features, train: Table, chosen: dict[str, Any]) -> None:
        self.merges: list[Array | None] = []  # From a code to the grower's level.
        self.seen, sources, most = (features.level_counts - 1).tolist(), [], chosen["max_cat_threshold"] or np.inf
        for index, seen in enumerate(self.seen):
            merges: list[Any] = [None]
            if ALWAYS_ONE_HOT < seen < chosen["max_cat_to_onehot"]:
                merges = [np.append(np.arange(seen) == code, 2) for code in range(seen)]
            elif seen > most + 1:
                codes = train.column(index)
                counts = np.bincount(codes[~np.isnan(codes)].astype(np.intp), minlength=seen)[:seen]
                merges = [np.append(np.argsort(-counts, kind="stable").argsort().clip(0, most), most + 1)]
            self.merges += merges
            sources += [index] * len(merges)
        self.sources, self.changes = np.array(sources), any(merge is not None for merge in self.merges)
        counts = features.level_counts[self.sources]
        for index, merge in enumerate(self.merges):
            if merge is not None:
                counts[index] = merge[-1] + 1
        self.schema = replace(features, level_counts=counts).schema

    def table(self, table: Table) -> Table:
        if not self.changes:
            return table
        columns = [table.column(source) for source in self.sources]
        for index, merge in enumerate(self.merges):
            if merge is not None:
                columns[index] = np.append(merge, np.nan)[np.nan_to_num(columns[index], nan=-1).astype(np.intp)]
        return Table(columns, table.n_rows)

    def restore(self, tree: Tree) -> Tree:
        """The same tree, on the table's own columns and codes."""
        starts = tree.nodes["level_set"]
        if not self.changes and (not len(tree.levels) or tree.levels[starts[starts >= 0]].all()):
            return tree
        nodes, order, levels = tree.nodes.copy(), np.arange(len(tree.nodes)), list[int]()
        nodes["column"] = np.append(self.sources, -1)[nodes["column"]]
        for node in np.flatnonzero(starts >= 0):
            listed, merge = level_set(tree, starts[node]), self.merges[tree.nodes["column"][node]]
            codes = listed if merge is None else np.flatnonzero(np.isin(merge, listed))
            if not len(codes):  # Only missing values go left. XGBoost refuses an empty set, so list the other side.
                codes, left = np.arange(self.seen[nodes["column"][node]]), nodes["child"][node]
                order[left], order[left + 1], nodes["missing_left"][node] = left + 1, left, 0
            nodes["level_set"][node] = len(levels)
            levels += [len(codes), *codes.tolist()]
        return Tree(nodes[order], tree.stats[order], tree.values, np.array(levels, np.int32))
