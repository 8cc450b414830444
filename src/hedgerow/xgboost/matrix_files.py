"""The files that a `DMatrix` reads: LIBSVM text, and what `save_binary` wrote."""

import os
import zipfile
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.datasets import load_svmlight_file

from hedgerow.runtime.atomic_file import replacing

PARTS = ("data", "indices", "indptr")


def write_matrix(path: str | os.PathLike[str], values: Any, info: dict[str, Any]) -> None:
    arrays = {name: getattr(values, name) for name in (*PARTS, "shape")}
    with replacing(path) as file:
        np.savez(file, **arrays, **{name: each for name, each in info.items() if each is not None})


def read_matrix(address: str) -> tuple[Any, dict[str, Any]]:
    """The values, and what else the file holds under the names that `set_info` takes."""
    if address.endswith("?format=libsvm"):
        values, label, qid = load_svmlight_file(address.rpartition("?")[0], zero_based=True, query_id=True)
        return values, {"label": label, "qid": qid if len(qid) else None}
    try:
        with np.load(address, allow_pickle=False) as file:
            info = dict(file)
        values = csr_matrix(tuple(info.pop(name) for name in PARTS), tuple(info.pop("shape")))
        values.check_format()
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile):
        raise ValueError(f'cannot read {address}: it is not from save_binary, nor named "PATH?format=libsvm"') from None
    return values, info
