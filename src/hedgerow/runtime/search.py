"""Binary search for compiled code."""

from typing import Any

from hedgerow.runtime.kernels import inline
from hedgerow.runtime.lanes import where
from hedgerow.runtime.views import Array


@inline
def count_below(ascending: Array, value: Any) -> int:
    at, count = 0, len(ascending)
    while count > 1:
        half = count >> 1
        at, count = where(ascending[at + half - 1] < value, at + half, at), count - half
    return int(at + (count == 1 and ascending[at] < value))
