"""Trees as XGBoost shows them: text, JSON and a data frame."""

import json
from typing import Any

from hedgerow.formats.xgboost_trees import write_tree
from hedgerow.model.trees import Tree

Node = dict[str, Any]


def list_nodes(tree: Tree, names: list[str]) -> list[Node]:
    """By node id, with the keys of XGBoost's JSON dump. A row goes to "yes" if it is below or in the condition."""
    stored = write_tree(tree)
    sets = zip(*(stored[f"categories_{part}"].tolist() for part in ("nodes", "segments", "sizes")), strict=True)
    codes = {node: stored["categories"][start : start + size].tolist() for node, start, size in sets}
    value, gain, cover = (
        [float(f"{number:.9g}") for number in stored[name]]
        for name in ("split_conditions", "loss_changes", "sum_hessian")
    )
    nodes: list[Node] = []
    for node, left in enumerate(stored["left_children"].tolist()):
        if left < 0:
            nodes.append({"nodeid": node, "leaf": value[node], "cover": cover[node]})
            continue
        nodes.append(
            {
                "nodeid": node,
                "split": names[stored["split_indices"][node]],
                "split_condition": codes.get(node, value[node]),
                "yes": left + (node in codes),
                "no": left + (node not in codes),
                "missing": left + 1 - int(stored["default_left"][node]),
                "gain": gain[node],
                "cover": cover[node],
            }
        )
    return nodes


def condition(node: Node) -> str:
    if isinstance(test := node["split_condition"], list):
        return f"{node['split']}:{{{','.join(map(str, test))}}}"
    return f"{node['split']}<{test:.9g}"


def statistics(node: Node) -> list[str]:
    return [f"{name}={node[name]:.9g}" for name in ("gain", "cover") if name in node]


def _children(node: Node) -> list[int]:
    return [] if "leaf" in node else sorted([node["yes"], node["no"]])


def as_text(nodes: list[Node], with_stats: bool) -> str:
    lines, waiting = [], [(0, 0)]
    while waiting:
        number, depth = waiting.pop()
        node = nodes[number]
        if "leaf" in node:
            parts = [f"leaf={node['leaf']:.9g}"]
        else:
            parts = [f"[{condition(node)}] yes={node['yes']}", f"no={node['no']}", f"missing={node['missing']}"]
        lines.append("\t" * depth + f"{number}:" + ",".join(parts + statistics(node) * with_stats) + "\n")
        waiting += [(child, depth + 1) for child in reversed(_children(node))]
    return "".join(lines)


def as_json(nodes: list[Node], with_stats: bool) -> str:
    def nested(node: Node, depth: int) -> Node:
        shown = {key: value for key, value in node.items() if with_stats or key not in ("gain", "cover")}
        children = [nested(nodes[child], depth + 1) for child in _children(node)]
        return shown | {"depth": depth, "children": children} if children else shown

    return json.dumps(nested(nodes[0], 0))


def as_frame(trees: list[tuple[int, list[Node]]]) -> Any:
    """`trees` pairs each tree's output with its nodes."""
    import pandas

    rows = []
    for number, (output, nodes) in enumerate(trees):
        for node in nodes:
            test = node.get("split_condition")
            rows.append(
                {"Tree": number, "Target": output, "Node": node["nodeid"], "ID": f"{number}-{node['nodeid']}"}
                | {"Feature": node.get("split", "Leaf"), "Split": None if isinstance(test, list) else test}
                | {key.title(): f"{number}-{node[key]}" if key in node else None for key in ("yes", "no", "missing")}
                | {"Gain": node.get("gain", node.get("leaf")), "Cover": node["cover"]}
                | {"Category": test if isinstance(test, list) else None}
            )
    return pandas.DataFrame(rows)
