"""Turn constraints by column name into arrays by column."""

from typing import Any

import numpy as np

from hedgerow.runtime.views import Array
from hedgerow.table.schema import Schema


def monotone_directions(given: Any, schema: Schema) -> Array | None:
    if given is None:
        return None
    if not isinstance(given, dict) and len(given) != len(schema.columns):
        raise ValueError(f"monotonic_cst has {len(given)} entries for {len(schema.columns)} columns")
    named = given.items() if isinstance(given, dict) else zip(schema.names, given, strict=True)
    directions = np.zeros(len(schema.columns), np.int64)
    for name, direction in named:
        index = schema.index_of(name, "monotonic_cst")
        if direction not in (-1, 0, 1):
            raise ValueError(f"monotonic_cst must be 1, 0 or -1, but is {direction!r} for column {name!r}")
        if direction and schema.columns[index].kind == "category":
            raise ValueError(f"monotonic_cst names {name!r}, which is a category column and so has no order")
        directions[index] = direction
    return directions if directions.any() else None


def interaction_groups(given: Any, schema: Schema) -> Array | None:
    """(groups, columns). As in scikit-learn, the columns that no group names form one more."""
    if given is None:
        return None
    if any(isinstance(group, str) or not np.iterable(group) for group in given):
        raise ValueError('interaction_cst must be a list of groups of columns, such as [["a", "b"], ["c"]]')
    groups = np.zeros((len(given) + 1, len(schema.columns)), bool)
    for flags, group in zip(groups, given, strict=False):
        flags[[schema.index_of(column, "interaction_cst") for column in group]] = True
    groups[-1] = ~groups.any(axis=0)
    return groups
