"""A tree as the step-through page draws it: questions in the user's terms, and what each leaf says."""

from collections import deque
from typing import Any

import numpy as np

from hedgerow.estimators.tasks import probabilities_from
from hedgerow.model.trees import GAIN, WEIGHT, Tree
from hedgerow.pages.subject import Subject
from hedgerow.pages.wording import column_name, number, percent, value_text
from hedgerow.runtime.views import Array
from hedgerow.table.schema import Column

NAMED_LEVELS = 4


class TreeView:
    def __init__(self, subject: Subject, most_nodes: int) -> None:
        self.subject, self.most_nodes, model = subject, most_nodes, subject.model
        derived = model.feature_names[len(model.schema.columns) :]
        self.columns = [*model.schema.columns, *(Column(name, "number") for name in derived)]

    def added(self, round_number: int) -> list[int]:
        """The trees of a round that bear on the output shown."""
        trees, output = self.subject.model.trees, self.subject.output
        every = output is None or trees.values.shape[1] > 1
        return [index for index in trees.of_round(round_number - 1) if every or trees.roles["output"][index] == output]

    def strongest(self, round_number: int) -> int:
        return max(self.added(round_number), key=lambda index: self.subject.model.trees[index].stats[:, GAIN].sum())

    def question(self, tree: Tree, at: int) -> tuple[str, str]:
        """A column's name, and the test that sends a row left."""
        threshold, feature, _, level_set, _ = tree.nodes[at].item()
        column = self.columns[feature]
        if len(self.subject.model.schema.columns) <= feature < self.subject.table.n_columns and threshold < 1:
            return column_name(column), "is false"  # Whether a text has a word.
        if level_set < 0:
            test = "is present" if threshold == np.inf else f"≤ {value_text(column, threshold)}"
            return column_name(column), test
        levels = tree.levels[level_set + 1 :][: tree.levels[level_set]]
        named = [value_text(column, level) for level in levels[:NAMED_LEVELS]] or ["missing"]
        if len(levels) > NAMED_LEVELS:
            named[-1] = f"one of {len(levels) - NAMED_LEVELS + 1:,} more"
        return column_name(column), "is " + " or ".join(filter(None, [", ".join(named[:-1]), named[-1]]))

    def _leaf(self, values: Array, centre: float) -> dict[str, Any]:
        """`lean` is the leaf's direction and size; a leaf that speaks for a class names it instead."""
        classes, method = self.subject.classes, self.subject.method
        values = values if self.subject.output is None or len(values) == 1 else values[[self.subject.output]]
        if classes and (method != "boosting" or len(values) > 1):
            chances = probabilities_from(self.subject.model.response(values[None]))[0]
            winner = int(chances.argmax())
            share = f" {chances[winner]:.0%}" if method == "forest" else ""
            return {"says": classes[winner] + share, "class": winner}
        sign = "+" if method == "boosting" and values[0] > 0 else ""
        return {"says": sign + number(values[0]), "lean": float(f"{values[0] - centre:.3g}")}

    def nested(self, index: int) -> dict[str, Any]:
        """The top of a tree, level by level until there are `most_nodes`."""
        tree = self.subject.model.trees[index]
        centre = 0.0 if self.subject.method == "boosting" else self.subject.y.mean()
        root: dict[str, Any] = {}
        waiting, count = deque([(0, root)]), 1
        while waiting:
            at, view = waiting.popleft()
            node = tree.nodes[at]
            view["share"] = percent(tree.stats[at, WEIGHT] / (tree.stats[0, WEIGHT] or 1.0))
            if node["column"] < 0:
                view |= self._leaf(tree.values[node["child"]], centre)
                continue
            view["column"], view["test"] = self.question(tree, at)
            view["missing"] = "yes" if node["missing_left"] else "no"
            if (count := count + 2) <= self.most_nodes:
                view["children"] = [{}, {}]
                waiting.extend(enumerate(view["children"], node["child"]))
        return root
