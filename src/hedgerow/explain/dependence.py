"""Partial dependence: the mean prediction for some rows when a column or two are set to each value of a grid."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from hedgerow.explain.stages import Stages
from hedgerow.runtime.views import Array
from hedgerow.table.table import Table


def dependence(
    stages: Stages, background: Table, grids: dict[int, Array], rounds: Sequence[int], predict: Callable[[Array], Array]
) -> Iterator[Array]:
    """After each of `rounds`, (cells, predictions); the first column of `grids` changes fastest along the cells.

    `predict` takes raw scores as (cells, background rows, outputs).
    """
    model, cells = stages.model, np.meshgrid(*grids.values())
    n_cells, n_rows = cells[0].size, background.n_rows
    columns = [np.full(n_cells * n_rows, np.nan)] * background.n_columns
    sources, features = model.feature_sources, model.trees.nodes["column"]
    for column in {source for feature in np.unique(features[features >= 0]) for source in sources[feature]}:
        columns[column] = np.tile(background.column(column), n_cells)
    for column, values in zip(grids, cells, strict=True):
        columns[column] = np.repeat(values.astype(np.float64), n_rows)
    for raw in stages.raw(Table(columns, n_cells * n_rows), rounds):
        yield predict(raw.reshape(n_cells, n_rows, -1)).mean(axis=1)
