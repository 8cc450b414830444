"""The decorators for compiled code.

Compiled code is serial, runs without the GIL and never allocates, so it needs no reference counts.
No fast-math flag is set: the same sums round the same way in every thread and process.

On the only way out of a `while True`, never assign to a variable that the loop uses: Numba (0.68) then
renames it in the rest of the loop's body, and silently computes the wrong thing.
"""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, TypeVar, cast

from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher

from hedgerow.runtime.cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"nopython": True, "nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


class _Dispatcher(CPUDispatcher):
    def get_call_template(self, args: Any, kws: Any) -> Any:
        # Numba would compile the function again for each constant that a caller passes.
        return super().get_call_template(tuple(map(types.unliteral, args)), kws)


class _UnbuiltLibrary(JITCodeLibrary):
    """A helper runs only as part of a kernel, so optimising and assembling it alone would be wasted time."""

    codegen = SimpleNamespace(set_env=lambda *_: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _HelperCompiler(Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _UnbuiltLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


def kernel(function: Function) -> Function:
    """Compile on the first call from Python, and keep the result on disk."""
    dispatcher = _Dispatcher(function, targetoptions=dict(_OPTIONS))
    dispatcher._cache = KernelCache(function)
    return cast(Function, dispatcher)


def helper(function: Function) -> Function:
    """Compile a function that only other compiled code calls."""
    options = _OPTIONS | {"no_cpython_wrapper": True}
    return cast(Function, _Dispatcher(function, targetoptions=options, pipeline_class=_HelperCompiler))


def inline(function: Function) -> Function:
    """A helper that is merged into each caller, where constant arguments fold away."""
    options = _OPTIONS | {"no_cpython_wrapper": True, "forceinline": True}
    return cast(Function, _Dispatcher(function, targetoptions=options, pipeline_class=_HelperCompiler))
