"""A model as plain data with a version: what a file or a pickle holds. See docs/file-format.md."""

from typing import Any, get_args

import numpy as np

from hedgerow.model.model import COMBINERS, INVERSE_LINKS, Model
from hedgerow.model.trees import LEAVES, LEVELS, NODE, NODES, ROLE, Trees
from hedgerow.runtime.views import Array
from hedgerow.table.columns import Kind
from hedgerow.table.derived import DATE_PARTS, KINDS, Derived
from hedgerow.table.schema import Column, Schema

FORMAT_VERSION = 1
TREE_ARRAYS = {"stats": np.float64, "values": np.float64, "levels": np.int32, "starts": np.int64}
RECORDS = {"nodes": NODE, "roles": ROLE}


def check_version(version: int) -> None:
    if version > FORMAT_VERSION:
        raise ValueError(f"it is in format {version}, from a newer hedgerow than this one; upgrade hedgerow")


def to_plain(model: Model) -> tuple[dict[str, Any], dict[str, Array]]:
    """A header of numbers, text, lists and dicts, and flat arrays by name."""
    header = {"version": FORMAT_VERSION, "link": model.link, "combiner": model.combiner, "notes": model.notes}
    header |= {"named": model.schema.named, "absent_is_missing": model.schema.absent_is_missing}
    header |= {
        "columns": [{"name": each.name, "kind": each.kind, "levels": each.levels} for each in model.schema.columns]
    }
    arrays = {"base": model.base} | {name: getattr(model.trees, name) for name in TREE_ARRAYS}
    for name, record in RECORDS.items():
        arrays |= {f"{name}.{part}": getattr(model.trees, name)[part] for part in record.names or ()}
    arrays |= {f"extras.{name}": array for name, array in model.extras.items()}
    header["words"] = model.schema.words
    header["derived"] = [{"kind": each.kind, "sources": each.sources, "names": each.names} for each in model.derived]
    for number, each in enumerate(model.derived):
        arrays |= {f"derived.{number}.{name}": array for name, array in each.arrays.items()}
    if model.spread is not None:
        header["spread"], own = to_plain(model.spread)
        arrays |= {f"spread.{name}": array for name, array in own.items()}
    if model.classes is not None and model.classes.dtype == object:
        header["classes"] = model.classes.tolist()
    elif model.classes is not None:
        arrays["classes"] = model.classes
    return header, arrays


def from_plain(header: dict[str, Any], arrays: dict[str, Array]) -> Model:
    """Checks everything that a kernel relies on, since kernels do not check their indices."""
    check_version(header["version"])
    try:
        parts = {name: np.require(arrays[name], dtype, ["C", "A"]) for name, dtype in TREE_ARRAYS.items()}
        for name, record in RECORDS.items():
            fields = [arrays[f"{name}.{part}"] for part in record.names or ()]
            parts[name] = np.rec.fromarrays(fields, record).view(record, np.ndarray)
        columns = [Column(each["name"], each["kind"], tuple(each["levels"])) for each in header["columns"]]
        model = Model(
            Schema(
                tuple(columns),
                bool(header["named"]),
                bool(header["absent_is_missing"]),
                tuple((int(at), str(word)) for at, word in header["words"]),
            ),
            Trees(**parts),
            np.array(arrays["base"], np.float64),
            header["link"],
            header["combiner"],
            np.fromiter(header["classes"], object) if "classes" in header else arrays.get("classes"),
            _under("extras.", arrays),
            dict(header["notes"]),
            tuple(
                Derived(
                    each["kind"], tuple(each["sources"]), tuple(each["names"]), _under(f"derived.{number}.", arrays)
                )
                for number, each in enumerate(header["derived"])
            ),
            from_plain(header["spread"], _under("spread.", arrays)) if "spread" in header else None,
        )
        check_model(model)
    except (KeyError, TypeError, IndexError, ValueError) as error:
        raise ValueError(f"it is damaged ({error})") from None
    return model


def _under(prefix: str, arrays: dict[str, Array]) -> dict[str, Array]:
    return {name.removeprefix(prefix): np.ascontiguousarray(arrays[name]) for name in arrays if name.startswith(prefix)}


def _require(holds: Any, what: str) -> None:
    if not np.all(holds):
        raise ValueError(f"inconsistent {what}")


def check_model(model: Model) -> None:
    trees, outputs = model.trees, len(model.base)
    _require(model.link in INVERSE_LINKS and model.combiner in COMBINERS, "link or combiner")
    _require([column.kind in get_args(Kind) for column in model.schema.columns], "column kinds")
    _require(model.base.ndim == 1 and np.isfinite(model.base).all() and np.isfinite(trees.values).all(), "values")
    _require(
        model.classes is None or model.classes.shape == (2 if model.link == "logits" else max(2, outputs),), "classes"
    )
    _require(trees.starts.shape == (len(trees) + 1, 3) and len(trees) > 0, "number of trees")
    _require(trees.starts[[0, -1]] == [[0] * 3, [len(trees.nodes), len(trees.values), len(trees.levels)]], "sizes")
    _require(trees.stats.shape == (len(trees.nodes), 3) and np.isfinite(trees.stats[:, 1:]).all(), "node statistics")
    sizes, first_output = np.diff(trees.starts, axis=0), trees.roles["output"]
    _require((sizes >= 0).all(axis=1) & (sizes[:, NODES] == 2 * sizes[:, LEAVES] - 1), "tree sizes")
    _require((first_output >= 0) & (first_output <= outputs - max(1, trees.values.shape[1])), "outputs")
    _require(
        np.isin(np.diff(trees.roles["round"], prepend=-1), [0, 1]).all() and trees.roles["round"][0] == 0, "rounds"
    )
    _check_derived(model)
    _check_nodes(trees, sizes, model.level_counts)


def _check_derived(model: Model) -> None:
    counts = model.schema.level_counts
    _require([0 <= source < len(counts) and counts[source] >= 0 for source, _ in model.schema.words], "words")
    for each in model.derived:
        _require(each.kind in KINDS and all(0 <= source < len(counts) for source in each.sources), "derived columns")
        _require(each.shapes() == {name: array.shape for name, array in each.arrays.items()}, "derived columns")
        _require(
            [array.dtype in (np.float64, np.float32, np.int64) for array in each.arrays.values()], "derived columns"
        )
        if each.kind not in ("component", "lookup"):
            _require(
                (len(each.sources), len(each.names)) == (1 if each.kind in DATE_PARTS else 2, 1), "derived columns"
            )
    if model.spread is not None:
        own = model.spread.schema.level_counts
        _require(not model.spread.derived and len(own) in (1, len(counts) + 1), "interval model")
        _require(own == np.append(counts[: len(own) - 1], -1), "interval model")


def _check_nodes(trees: Trees, sizes: Array, level_counts: Array) -> None:
    column, child, level_set = trees.nodes["column"], trees.nodes["child"], trees.nodes["level_set"]
    _require((column >= -1) & (column < len(level_counts)) & (child >= 0), "columns or children")
    _require(~np.isnan(trees.nodes["threshold"]) & (trees.nodes["missing_left"] >> 1 == 0), "thresholds")
    owner = np.repeat(np.arange(len(trees)), sizes[:, NODES])
    inner, leaves = np.flatnonzero(column >= 0), np.flatnonzero(column < 0)
    _require(child[leaves] < sizes[owner[leaves], LEAVES], "leaves")
    left = trees.starts[owner[inner], NODES] + child[inner]
    _require((left > inner) & (left + 1 < trees.starts[owner[inner] + 1, NODES]), "children")
    _require(
        np.bincount(np.concatenate([trees.starts[:-1, NODES], left, left + 1]), minlength=len(column)) == 1, "parents"
    )
    _require((level_set >= 0) == (np.append(level_counts, -1)[column] >= 0), "kinds of split")
    by_set = np.flatnonzero(level_set >= 0)
    at = trees.starts[owner[by_set], LEVELS] + level_set[by_set]
    counts = trees.levels[at].astype(np.int64)
    _require((counts >= 0) & (at + counts < trees.starts[owner[by_set] + 1, LEVELS]), "level sets")
    _require(counts.sum() + len(counts) <= len(trees.levels), "level sets")
    place = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
    members = trees.levels[np.repeat(at + 1, counts) + place]
    _require((members >= 0) & (members < np.repeat(level_counts[column[by_set]], counts)), "levels")
    _require((np.diff(members, prepend=-1) > 0) | (place == 0), "order of levels")
