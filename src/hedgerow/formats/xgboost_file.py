"""XGBoost's model file, read into a `Learner` and written from one."""

import json
from itertools import accumulate, pairwise
from numbers import Integral
from typing import Any

import numpy as np

from hedgerow.formats.xgboost_bytes import decode, encode
from hedgerow.formats.xgboost_learner import OBJECTIVES, Features, Learner, objective_named
from hedgerow.formats.xgboost_trees import level_set, read_tree, write_tree
from hedgerow.model.plain import check_model
from hedgerow.model.trees import Tree
from hedgerow.table.columns import Level

VERSION = [3, 1, 0]  # The first with category labels and a base score for each output.
LABEL_TYPES = dict(enumerate(["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"], 9))
TYPE_NUMBERS = {name: number for number, name in LABEL_TYPES.items()}
MOST_CODES = MOST_FEATURES = MOST_OUTPUTS = 2**24
LEAST_CODES = 1024  # A file without labels does not say how many codes its training saw.


def read_learner(content: bytes) -> tuple[Learner, dict[str, str]]:
    """The model and its attributes. Everything that a kernel relies on is checked."""
    document = decode(content)
    try:
        learner, attributes = _read(document["learner"]), dict(document["learner"]["attributes"])
        if not 0 <= int(attributes.get("best_iteration", 0)) <= len(learner.rounds):
            raise ValueError("it is damaged (best_iteration is out of range)")
        check_model(learner.model())
    except (KeyError, TypeError, IndexError, AttributeError, OverflowError) as error:
        raise ValueError(f"it is damaged, or not an XGBoost model ({error!r})") from None
    return learner, attributes


def _read(stored: dict[str, Any]) -> Learner:
    booster, sizes = stored["gradient_booster"], stored["learner_model_param"]
    if booster["name"] != "gbtree" or "weight_drop" in booster or "weight_drop" in booster["model"]:
        raise ValueError(f"the booster {'gblinear' if booster['name'] == 'gblinear' else 'dart'} is not supported")
    model, name = booster["model"], objective_named(stored["objective"]["name"])
    outputs, width = max(1, int(sizes["num_class"]), int(sizes.get("num_target", 1))), int(sizes["num_feature"])
    trees = [read_tree(tree) for tree in model["trees"]]
    per_round = outputs * int(model["gbtree_model_param"].get("num_parallel_tree", 1))
    starts = list(model.get("iteration_indptr", range(0, len(trees) + 1, per_round)))
    base_score = np.array(json.loads(sizes["base_score"]), np.float32, ndmin=1)
    if (
        not (0 < width <= MOST_FEATURES and outputs <= MOST_OUTPUTS and base_score.shape in ((1,), (outputs,)))
        or {starts[-1], len(model["tree_info"]), int(model["gbtree_model_param"]["num_trees"])} != {len(trees)}
        or (np.diff(starts) < 1).any()
        or starts[0]
    ):
        raise ValueError("it is damaged (its counts of features, outputs, trees or rounds disagree)")
    block = stored["objective"].get(OBJECTIVES[name].block, {})
    placed = list(zip(model["tree_info"], trees, strict=True))
    return Learner(
        _read_features(stored, width, trees),
        name,
        {key: block[key] for key in OBJECTIVES[name].parameters if key in block},
        np.resize(base_score, outputs),
        [placed[start:stop] for start, stop in pairwise(starts)],
    )


def _read_features(stored: dict[str, Any], width: int, trees: list[Tree]) -> Features:
    names, types = stored.get("feature_names") or None, stored.get("feature_types") or None
    if len(set(names or range(width))) != width or len(types or range(width)) != width:
        raise ValueError(f"it is damaged (feature_names or feature_types do not describe {width} features)")
    encodings = stored["gradient_booster"]["model"].get("cats", {}).get("enc", [])
    labels = {index: _read_labels(each) for index, each in enumerate(encodings) if len(each["values"])}
    counts = np.full(width, -1)
    counts[[index for index, kind in enumerate(types or ()) if kind == "c"]] = LEAST_CODES
    for tree in trees:
        for column, start in tree.nodes[["column", "level_set"]][tree.nodes["level_set"] >= 0].tolist():
            counts[column] = max(counts[column], LEAST_CODES, 2 * int(level_set(tree, start).max(initial=0)))
    if counts.max() > 2 * MOST_CODES:
        raise ValueError("it is damaged (a category is out of range)")
    counts[list(labels)] = [len(each) + 1 for each in labels.values()]
    return Features(names, types, counts, labels)


def _read_labels(stored: dict[str, Any]) -> tuple[Level, ...]:
    if "offsets" not in stored:
        return tuple(np.array(list(stored["values"])).astype(LABEL_TYPES[stored["type"]]))
    text = bytes(value & 255 for value in stored["values"])
    return tuple(text[start:stop].decode() for start, stop in pairwise(stored["offsets"]))


def _write_labels(features: Features) -> dict[str, Any]:
    encodings: list[dict[str, Any]] = []
    order, ends = [], [0]
    for index in range(len(features.level_counts) if features.labels else 0):
        labels = features.labels.get(index, ())
        if labels and all(isinstance(label, Integral) for label in labels):
            keys: list[Any] = list(labels)
            values = np.array(labels)
            stored = values if values.dtype == np.uint8 else values.view(f"i{values.itemsize}")
            encodings.append({"type": TYPE_NUMBERS[values.dtype.name], "values": stored})
        else:
            keys = [np.frombuffer(str(label).encode(), np.int8).tolist() for label in labels]
            offsets = np.array([0, *accumulate(map(len, keys))] if keys else [], np.int32)
            encodings.append({"offsets": offsets, "values": np.array([byte for key in keys for byte in key], np.int8)})
        order += sorted(range(len(keys)), key=keys.__getitem__)
        ends.append(len(order))
    segments = np.array(ends if encodings else [], np.int32)
    return {"enc": encodings, "feature_segments": segments, "sorted_idx": np.array(order, np.int32)}


def as_text(value: Any) -> str:
    """XGBoost keeps every parameter as a string."""
    return str(int(value)) if isinstance(value, bool) else str(list(value) if isinstance(value, tuple) else value)


def describe(learner: Learner) -> dict[str, Any]:
    """The parts that a model file and a configuration share."""
    outputs, by_class = len(learner.base_score), learner.link == "softmax"
    block, parameters = OBJECTIVES[learner.objective].block, learner.parameters.items()
    scores = ",".join(f"{score:.8E}" for score in learner.base_score)
    return {
        "learner_model_param": {
            "base_score": f"[{scores}]" if outputs > 1 else scores,  # Before 3.1, XGBoost took a list for 0.5.
            "boost_from_average": "0",
            "num_class": str(outputs if by_class else 0),
            "num_feature": str(len(learner.features.level_counts)),
            "num_target": str(1 if by_class else outputs),
        },
        "objective": {"name": learner.objective}
        | ({block: {key: as_text(value) for key, value in parameters}} if block else {}),
    }


def write_learner(learner: Learner, attributes: dict[str, str], encoding: str) -> bytes:
    features, trees = learner.features, learner.trees
    shared = {"num_deleted": "0", "num_feature": str(len(features.level_counts)), "size_leaf_vector": "1"}
    parallel = len(learner.rounds[0]) // len(learner.base_score) if learner.rounds else 1
    model = {
        "gbtree_model_param": {"num_parallel_tree": str(parallel), "num_trees": str(len(trees))},
        "iteration_indptr": [0, *accumulate(map(len, learner.rounds))],
        "tree_info": [output for of_round in learner.rounds for output, _ in of_round],
        "cats": _write_labels(features),
        "trees": [
            {"id": number, "tree_param": shared | {"num_nodes": str(len(tree.nodes))}} | write_tree(tree)
            for number, tree in enumerate(trees)
        ],
    }
    stored = describe(learner) | {
        "attributes": attributes,
        "feature_names": features.names or [],
        "feature_types": features.types or [],
        "gradient_booster": {"name": "gbtree", "model": model},
    }
    return encode({"learner": stored, "version": VERSION}, encoding)
