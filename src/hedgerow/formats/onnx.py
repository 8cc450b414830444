"""Export a fitted estimator as a standard ONNX graph, from the raw columns to the predictions."""

import os
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from hedgerow.estimators.ranking import RawScorer
from hedgerow.estimators.tasks import Classifier
from hedgerow.formats.onnx_columns import input_names, read_features
from hedgerow.formats.onnx_graph import ROWS, Graph, Shape, Value
from hedgerow.formats.onnx_trees import add_trees, sort_rows, weighted_median
from hedgerow.formats.xgboost_estimator import own_estimator
from hedgerow.model.model import Model
from hedgerow.runtime.atomic_file import replacing
from hedgerow.runtime.views import Array

MOST_BYTES = 2**31  # Protocol Buffers' limit for a message.


def _logistic(raw: Value) -> Value:
    """ONNX Runtime's Sigmoid rounds small probabilities to 0."""
    return (raw.then("Neg").then("Exp") + 1).then("Reciprocal")


INVERSE_LINKS: dict[str, Callable[[Value, int], Value]] = {
    "identity": lambda raw, width: raw,
    "logit": lambda raw, width: _logistic(raw),
    "logits": lambda raw, width: _logistic(raw),
    "softmax": lambda raw, width: raw.then("Softmax", axis=1),
    "log": lambda raw, width: raw.then("Clip", -700, 700).then("Exp"),
    "ordered": lambda raw, width: sort_rows(raw, width)[0],
    "share": lambda raw, width: raw.then("Clip", 0, 1),
    "say": lambda raw, width: _logistic(raw * 2) if width == 1 else (raw * 2).then("Softmax", axis=1),
}


def to_onnx(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a graph with an input for each column, and the outputs `prediction` and, to classify, `probabilities`.

    A failure leaves any old file as it was.
    """
    estimator = own_estimator(model)
    fitted, classifies = estimator._model, isinstance(estimator, Classifier)
    if (size := fitted.trees.nodes.nbytes + fitted.trees.values.nbytes) > MOST_BYTES:
        raise ValueError(
            f"the model's trees take {size / 2**30:.1f} GiB, and an ONNX file holds at most 2; "
            "fit with a lower n_estimators or max_depth"
        )
    graph = Graph(_checked_names(fitted, classifies))
    raw, width = _raw_scores(graph, fitted), len(fitted.base)
    response = raw if isinstance(estimator, RawScorer) else INVERSE_LINKS[fitted.link](raw, width)
    if classifies:
        _classify(graph, fitted, response)
    else:
        graph.output("prediction", response.column(0) if width == 1 else response, np.float64, _shape(width))
    with replacing(path) as file:
        file.write(graph.finish().SerializeToString())


def _shape(width: int) -> Shape:
    return [ROWS] if width == 1 else [ROWS, width]


def _checked_names(model: Model, classifies: bool) -> list[str]:
    names = [*input_names(model.schema), "prediction"]
    names += ["probabilities"] * classifies + ["offset"] * bool(model.notes.get("offset"))
    for name, count in Counter(names).items():
        if count > 1 or not name:
            raise ValueError(
                f"column {name!r} needs another name: each input and output of an ONNX graph has one of its own"
            )
    return names


def _raw_scores(graph: Graph, model: Model) -> Value:
    columns, width = model.trees.nodes["column"], len(model.base)
    # Trees without a split still need a feature, to tell the number of rows.
    used = np.unique(columns[columns >= 0]).astype(np.int64) if columns.max() >= 0 else np.array([0])
    features = read_features(graph, model, used)
    trees = model.trees.renumbered(used.searchsorted(np.arange(len(model.level_counts))))
    if model.combiner == "median":
        return weighted_median(features, trees)
    start: Value | Array = model.base
    if model.notes.get("offset"):
        offset = graph.input("offset", np.float64, _shape(width), "Added to the raw score.")
        start = (offset.as_column() if width == 1 else offset) + model.base
    total = add_trees(features, trees, start, width)
    return total / trees.n_rounds if model.combiner == "mean" else total


def _labels(classes: Array) -> Array:
    labels = classes.tolist()
    if all(isinstance(label, str) for label in labels):
        return np.array(labels, object)
    if classes.dtype.kind in "Mm" or (numbers := np.array(labels)).dtype.kind not in "biuf":
        raise ValueError(f"an ONNX graph needs labels (y) that are all text or all numbers, not such as {classes[:3]}")
    return numbers


def _classify(graph: Graph, model: Model, response: Value) -> None:
    labels, width, several = _labels(np.asarray(model.classes)), len(model.base), model.link == "logits"
    if width == 1 or several:
        chosen = (response.column(0) if width == 1 else response).then("Greater", 0.5).cast(np.int64)
    else:
        chosen = response.then("ArgMax", axis=1, keepdims=0)
    graph.output("prediction", chosen.pick_from(labels), labels.dtype, _shape(width if several else 1))
    if width == 1:
        response = graph.apply("Concat", graph.apply("Sub", 1, response), response, axis=1)
    graph.output("probabilities", response, np.float64, [ROWS, max(width, 2)])
