"""Predict on a Dask data frame or array, partition by partition and only when the result is computed."""

import functools
from collections.abc import Callable
from copy import copy
from typing import Any, TypeVar, cast

import numpy as np

from hedgerow.table.columns import is_dask

Method = TypeVar("Method", bound=Callable[..., Any])


def for_workers(estimator: Any) -> Any:
    """A copy that a later fit leaves alone, and without the functions that only the client calls."""
    sent = copy(estimator)
    vars(sent).update({name: None for name in ("callback", "scoring") if name in vars(sent)})
    return sent


def _predict_block(block: Any, estimator: Any, method: str) -> Any:
    values = getattr(estimator, method)(block)
    if not hasattr(block, "iloc"):
        return values
    import pandas as pd

    if values.ndim == 1:
        return pd.Series(values, block.index, values.dtype, "prediction")
    by_class = hasattr(estimator, "classes_") and len(estimator.classes_) == values.shape[1]
    return pd.DataFrame(values, block.index, estimator.classes_ if by_class else None)


def _predict_lazily(estimator: Any, method: str, X: Any) -> Any:
    from dask import delayed

    sent = for_workers(estimator).set_params(n_jobs=estimator.n_jobs or 1)  # Dask runs a task on each core.
    no_rows = np.empty((0, *X.shape[1:]), X.dtype) if hasattr(X, "chunks") else X._meta
    meta = _predict_block(no_rows, sent, method)  # A wrong table is refused now, not when it is computed.
    shared = delayed(sent, traverse=False)
    if not hasattr(X, "chunks"):
        return X.map_partitions(_predict_block, shared, method, meta=meta)
    X = X.rechunk({1: -1})
    shape = {"drop_axis": 1} if meta.ndim == 1 else {"chunks": (X.chunks[0], meta.shape[1:])}
    return X.map_blocks(_predict_block, shared, method, meta=meta, **shape)


def lazy_on_dask(predict: Method) -> Method:
    @functools.wraps(predict)
    def either(estimator: Any, X: Any, *, offset: Any = None) -> Any:
        if not is_dask(X):
            return predict(estimator, X, offset=offset)
        if offset is not None:
            raise ValueError("offset is not supported with a Dask collection")
        return _predict_lazily(estimator, predict.__name__, X)

    return cast(Method, either)
