"""Draw importances with matplotlib and trees with Graphviz, which the extra `plot` installs."""

import io
from typing import Any

from hedgerow.xgboost.booster import Booster
from hedgerow.xgboost.dumps import condition, list_nodes, statistics
from hedgerow.xgboost.estimator_base import XGBModel


def _booster_of(model: Any) -> Booster:
    if not isinstance(model, Booster | XGBModel):
        raise TypeError(f"a Booster or a fitted estimator is needed, not {type(model).__name__}")
    return model.get_booster() if isinstance(model, XGBModel) else model


def _axes(ax: Any) -> Any:
    from matplotlib import pyplot

    return pyplot.subplots()[1] if ax is None else ax


def plot_importance(
    booster: Any,
    ax: Any = None,
    height: float = 0.2,
    xlim: tuple[float, float] | None = None,
    ylim: tuple[float, float] | None = None,
    title: str | None = "Feature importance",
    xlabel: str | None = "Importance score",
    ylabel: str | None = "Features",
    fmap: Any = "",
    importance_type: str = "weight",
    max_num_features: int | None = None,
    grid: bool = True,
    show_values: bool = True,
    values_format: str = "{v}",
    **bar_style: Any,
) -> Any:
    """A bar for each feature of a model or of a dict of scores, the greatest on top. Returns the axes."""
    scores = booster if isinstance(booster, dict) else _booster_of(booster).get_score(fmap, importance_type)
    if not scores:
        raise ValueError("there are no importances to plot, because no tree has a split")
    names = sorted(scores, key=scores.__getitem__)[-(max_num_features or len(scores)) :]
    values, ax = [scores[name] for name in names], _axes(ax)
    bars = ax.barh(range(len(names)), values, height=height, **bar_style)
    if show_values:
        ax.bar_label(bars, [values_format.format(v=value) for value in values], padding=3)
    ax.set_yticks(range(len(names)), names)
    ax.set(xlim=xlim or (0, 1.1 * values[-1]), ylim=ylim or (-1, len(names)), title=title, xlabel=xlabel, ylabel=ylabel)
    ax.grid(grid)
    return ax


def to_graphviz(
    booster: Any,
    *,
    tree_idx: int = 0,
    num_trees: int | None = None,
    rankdir: str | None = None,
    with_stats: bool = False,
    yes_color: str | None = None,
    no_color: str | None = None,
    condition_node_params: dict[str, str] | None = None,
    leaf_node_params: dict[str, str] | None = None,
    **graph_style: Any,
) -> Any:
    """One tree as a `graphviz.Source`. `num_trees` is the older name of `tree_idx`."""
    import graphviz

    if num_trees is not None and tree_idx not in (0, num_trees):
        raise ValueError(f"tree_idx={tree_idx} and num_trees={num_trees} are two values for one argument")
    learner, index = _booster_of(booster).fitted, num_trees or tree_idx
    if not 0 <= index < len(learner.trees):
        raise ValueError(f"tree_idx is {index}, but the model has {len(learner.trees)} trees")
    graph = graphviz.Digraph(graph_attr={"rankdir": rankdir or "TB"} | {k: str(v) for k, v in graph_style.items()})
    for node in list_nodes(learner.trees[index], learner.features.shown_names):
        name, is_leaf = str(node["nodeid"]), "leaf" in node
        lines = [f"leaf={node['leaf']:.9g}" if is_leaf else condition(node), *statistics(node) * with_stats]
        style = leaf_node_params if is_leaf else condition_node_params
        graph.node(name, graphviz.nohtml("\\n".join(map(graphviz.escape, lines))), **(style or {}))
        for side, colour in () if is_leaf else (("yes", yes_color or "blue"), ("no", no_color or "red")):
            graph.edge(name, str(node[side]), side + ", missing" * (node[side] == node["missing"]), color=colour)
    return graphviz.Source(graph.source)


def plot_tree(booster: Any, *, ax: Any = None, **options: Any) -> Any:
    """Draw `to_graphviz(booster, **options)`, which needs Graphviz's program dot. Returns the axes."""
    from matplotlib.image import imread

    picture, ax = to_graphviz(booster, **options).pipe(format="png"), _axes(ax)
    ax.imshow(imread(io.BytesIO(picture)))
    ax.axis("off")
    return ax
