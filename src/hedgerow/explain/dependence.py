"""Partial dependence: the mean prediction for some rows when a column or two are set to each value of a grid."""

import numpy as np

from hedgerow.model.model import Model
from hedgerow.runtime.views import Array
from hedgerow.table.table import Table


def _following(levels: Array, flags: Array, wanted: Array) -> Array:
    """The flag that goes with each wanted level, as some rows show it."""
    known = ~np.isnan(levels)
    flag_of = dict(zip(levels[known].tolist(), flags[known].tolist(), strict=True))
    return np.array([flag_of.get(level, np.nan) for level in wanted.tolist()])


def probe(model: Model, table: Table, rows: Array, grids: dict[int, Array]) -> Table:
    """Some `rows` once for every cell of the grids, whose first column changes fastest along the cells."""
    cells = {column: values.ravel() for column, values in zip(grids, np.meshgrid(*grids.values()), strict=True)}
    n_cells, background, sources = len(next(iter(cells.values()))), table.take(rows), model.feature_sources
    for word in range(len(model.schema.columns), table.n_columns):  # A text's words must change along with it.
        if (text := sources[word][0]) in grids:
            cells[word] = _following(table.column(text), table.column(word), cells[text])
    columns = [np.full(n_cells * len(rows), np.nan)] * table.n_columns
    used = np.unique(model.trees.nodes["column"]).tolist()
    for column in {each for feature in used if feature >= 0 for each in (feature, *sources[feature])}:
        if column < table.n_columns:
            columns[column] = np.tile(background.column(column), n_cells)
    for column, values in cells.items():
        columns[column] = np.repeat(values.astype(np.float64), len(rows))
    return Table(columns, n_cells * len(rows))
