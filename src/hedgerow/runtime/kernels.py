"""The decorators for compiled code.

Compiled code is serial, runs without the GIL and never allocates, so it needs no reference counts.
No fast-math flag is set: the same sums round the same way in every thread and process.

On the only way out of a `while True`, never assign to a variable that the loop uses: Numba (0.68) then
renames it in the rest of the loop's body, and silently computes the wrong thing.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import types
from numba.core.registry import CPUDispatcher

from hedgerow.runtime.cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"nopython": True, "nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


class _Dispatcher(CPUDispatcher):
    def get_call_template(self, args: Any, kws: Any) -> Any:
        # Numba would compile the function again for each constant that a caller passes.
        return super().get_call_template(tuple(map(types.unliteral, args)), kws)


def kernel(function: Function) -> Function:
    """Compile on the first call from Python, and keep the result on disk."""
    dispatcher = _Dispatcher(function, targetoptions=dict(_OPTIONS))
    dispatcher._cache = KernelCache(function)
    return cast(Function, dispatcher)


def helper(function: Function) -> Function:
    """Compile a function that only other compiled code calls."""
    return cast(Function, _Dispatcher(function, targetoptions=_OPTIONS | {"no_cpython_wrapper": True}))


def inline(function: Function) -> Function:
    """A helper that is merged into each caller, where constant arguments fold away."""
    options = _OPTIONS | {"no_cpython_wrapper": True, "forceinline": True}
    return cast(Function, _Dispatcher(function, targetoptions=options))
