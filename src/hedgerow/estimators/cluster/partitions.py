"""A Dask table with its target and weights, and passes over their partitions."""

import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

from dask import delayed
from distributed import Client

from hedgerow.table.columns import is_dask

FAN_IN = 16


def _blocks(collection: Any, X: Any) -> list[Any]:
    """Not optimised: Dask would then read and shuffle X and y apart, and might cut or order them differently."""
    if not hasattr(collection, "chunks"):
        return list(collection.to_delayed(optimize_graph=False))
    chunks: dict[int, Any] = dict.fromkeys(range(1, collection.ndim), -1)
    if hasattr(X, "chunks") and collection.shape[0] == X.shape[0]:
        chunks[0] = X.chunks[0]
    return list(collection.rechunk(chunks).to_delayed(optimize_graph=False).ravel())


def _add_up(*values: Any) -> Any:
    return reduce(operator.add, values)


class Partitions:
    def __init__(self, client: Client, given: Sequence[Any], suffix: str) -> None:
        """`given` is the table, the target and the weights, whose names end in `suffix`."""
        self.client, sides = client, list[list[Any]]()
        for name, collection in zip(("X", "y", "sample_weight"), given, strict=True):
            if collection is None and name == "sample_weight":
                continue
            if not is_dask(collection) or not getattr(collection, "ndim", 0):
                raise ValueError(f"{name}{suffix} must be a Dask array, series or data frame, for X is on a cluster")
            sides.append(_blocks(collection, given[0]))
            if len(sides[-1]) != len(sides[0]):
                raise ValueError(
                    f"{name}{suffix} has {len(sides[-1])} partitions and X{suffix} has {len(sides[0])}; "
                    "they must be divided alike"
                )
        self.blocks = list(zip(*sides, strict=True))

    def map(self, functions: Sequence[Callable[..., Any]]) -> list[Any]:
        """Delayed calls, each of one function on its partition's table, target and any weights."""
        return [delayed(partial(function))(*block) for function, block in zip(functions, self.blocks, strict=True)]

    def total(self, functions: Sequence[Callable[..., Any]], finish: Callable[[Any], Any] = lambda total: total) -> Any:
        """Add up the results in order, on the workers. Only what `finish` makes of the sum reaches the client."""
        values = self.map(functions)
        while len(values) > 1:
            values = [delayed(_add_up)(*values[at : at + FAN_IN]) for at in range(0, len(values), FAN_IN)]
        future = self.client.compute(delayed(finish)(values[0]))
        try:
            return future.result()
        finally:
            future.cancel()
