"""A column laid along the axis of a chart."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from hedgerow.pages.page import rounded
from hedgerow.pages.subject import Subject
from hedgerow.pages.wording import column_name, value_text
from hedgerow.runtime.views import Array

MOST_LEVELS, POOLED_ROWS, MARGIN, FAR, LARGEST = 10, 25, 0.03, 0.5, 1e150


def extent(values: Array) -> list[float]:
    """Room for the values, except a few so far out that they would squeeze the rest into a corner."""
    values = values[np.abs(values) < np.float64(LARGEST)].astype(np.float64)
    if not len(values):
        return [0.0, 1.0]
    low, inner_low, inner_high, high = np.quantile(values, [0, 0.01, 0.99, 1], method="nearest").tolist()
    if reach := FAR * (inner_high - inner_low):
        low, high = (low if low > inner_low - reach else inner_low), (high if high < inner_high + reach else inner_high)
    margin = max(MARGIN, 1 / (len(values) + 4)) * (high - low or abs(high) or 1.0)
    return [low - margin, high + margin]


class Axis:
    """Numbers and times keep their values. The commonest levels of a category stand at 0, 1, 2 and so on."""

    def __init__(self, subject: Subject, index: int) -> None:
        self.index, self.column = index, subject.model.schema.columns[index]
        values, self.levels = subject.table.column(index), np.empty(0)
        if self.column.kind == "category":
            levels, counts = np.unique(values, return_counts=True)
            self.levels = np.sort(levels[np.argsort(-counts, kind="stable")[:MOST_LEVELS]])
        self.domain = [-0.5, len(self.levels) - 0.5] if len(self.levels) else extent(values)

    def grid(self, cells: int) -> Array:
        """The column's value in the middle of each of some equal cells, or else its levels."""
        return self.levels if len(self.levels) else np.linspace(*self.domain, 2 * cells + 1)[1::2]  # type: ignore[call-overload]

    def places(self, subject: Subject) -> Array:
        """Where each row stands; NaN if it is off the axis. The rows of a level are spread out a little."""
        values = subject.table.column(self.index).astype(np.float64)
        if len(self.levels):
            spread = np.random.default_rng(self.index).uniform(-0.3, 0.3, len(values))
            known = np.isin(values, self.levels) | (np.isnan(values) & np.isnan(self.levels[-1]))
            values = np.where(known, np.searchsorted(self.levels, values) + spread, np.nan)
        return np.where((self.domain[0] <= values) & (values <= self.domain[1]), values, np.nan)

    def local_means(self, subject: Subject, cells: int) -> Callable[[Array], Array]:
        """A function from values for each row to their mean in each cell. Thinly filled cells are pooled."""
        places, cells = self.places(subject), len(self.levels) or cells
        shown = np.flatnonzero(~np.isnan(places))
        if not len(shown):
            return lambda values: np.tile(values.mean(axis=0), (cells, 1))
        cell_of = np.interp(places[shown], self.domain, [0, cells]).astype(np.intp).clip(max=cells - 1)
        filled, cell_of, counts = np.unique(cell_of, return_inverse=True, return_counts=True)
        least = 1 if len(self.levels) else max(1, min(POOLED_ROWS, len(shown) // POOLED_ROWS))
        pool = np.unique((counts.cumsum() - counts) // least, return_inverse=True)[1]
        pool_of = pool[cell_of]
        means = csr_array((1 / np.bincount(pool_of)[pool_of], (pool_of, shown)), (pool[-1] + 1, len(places)))
        nearest = pool[np.interp(np.arange(cells), filled, np.arange(len(filled))).round().astype(np.intp)]
        return lambda values: (means @ values)[nearest]

    def for_chart(self, drawn: Subject) -> dict[str, Any]:
        return {
            "name": column_name(self.column) + (" (seconds)" if self.column.kind == "duration" else ""),
            "isTime": self.column.kind.endswith("time"),
            "domain": self.domain,
            "levels": [value_text(self.column, level) for level in self.levels],
            "places": rounded(self.places(drawn), 4),
        }
