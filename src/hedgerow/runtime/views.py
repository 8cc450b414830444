"""Views: how compiled code sees a C-ordered NumPy array.

A view is a pointer and a shape. Indexing never wraps around, and every integer reads as int64, so
kernels need no unsigned casts and compile several times as fast as with Numba's arrays. A view of
several dimensions takes one index (a row) or all of them; a flat one also takes `start:stop`.
NUMBA_BOUNDSCHECK=1 turns a bad index into an IndexError.
"""

import math
import operator
from functools import partial
from typing import Annotated, Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_getattr, infer_global, signature
from numba.extending import intrinsic, lower_builtin, lower_getattr, models, register_model
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
CACHE_LINE = 64


class View(types.Type):
    def __init__(self, dtype: Any, ndim: int = 1) -> None:
        self.dtype = dtype if isinstance(dtype, types.Type) else numba.from_dtype(np.dtype(dtype))
        self.ndim = ndim
        super().__init__(f"View({self.dtype}, {ndim})")

    @property
    def element(self) -> Any:
        return types.int64 if isinstance(self.dtype, types.Integer) else self.dtype


Floats = Annotated[Array, View(np.float64)]
Floats2 = Annotated[Array, View(np.float64, 2)]
Floats3 = Annotated[Array, View(np.float64, 3)]
Singles = Annotated[Array, View(np.float32)]
Longs = Annotated[Array, View(np.int64)]
Longs2 = Annotated[Array, View(np.int64, 2)]
Ints = Annotated[Array, View(np.int32)]
Ints2 = Annotated[Array, View(np.int32, 2)]
Ints3 = Annotated[Array, View(np.int32, 3)]
Shorts = Annotated[Array, View(np.uint16)]
Shorts2 = Annotated[Array, View(np.uint16, 2)]
Bytes = Annotated[Array, View(np.uint8)]
Bytes2 = Annotated[Array, View(np.uint8, 2)]


def _aligned(allocate: Any, shape: int | tuple[int, ...], dtype: DTypeLike) -> Array:
    """An array that starts on a cache line. Pages that are never touched cost no memory."""
    size = math.prod(shape if isinstance(shape, tuple) else [shape]) * np.dtype(dtype).itemsize
    raw: Array = allocate(size + CACHE_LINE, np.uint8)
    return raw[-raw.ctypes.data % CACHE_LINE :][:size].view(dtype).reshape(shape)


aligned_zeros, aligned_empty = partial(_aligned, np.zeros), partial(_aligned, np.empty)


def round_up(count: Any, multiple: int) -> Any:
    return -(-count // multiple) * multiple


@register_model(View)
class _ViewModel(models.StructModel):
    def __init__(self, manager: Any, view: View) -> None:
        members = [("data", types.CPointer(view.dtype)), ("shape", types.UniTuple(types.int64, view.ndim))]
        super().__init__(manager, view, members)


def make_view(context: Any, builder: Any, view: View, data: Any, shape: list[Any]) -> Any:
    kind = context.get_value_type(view)
    value = builder.insert_value(kind(None), builder.bitcast(data, kind.elements[0]), 0)
    return builder.insert_value(value, cgutils.pack_array(builder, shape), 1)


def _parts(builder: Any, value: Any) -> tuple[Any, list[Any]]:
    return builder.extract_value(value, 0), cgutils.unpack_tuple(builder, builder.extract_value(value, 1))


def pointer_to(context: Any, builder: Any, value: Any, index: Any, checked: bool = True) -> Any:
    """The address of the element or row at `index`: one int64, or a tuple of them."""
    data, shape = _parts(builder, value)
    indices = [index] if index.type == cgutils.intp_t else cgutils.unpack_tuple(builder, index)
    offset = None
    for axis, size in enumerate(shape):
        offset = indices[0] if axis == 0 else builder.mul(offset, size)
        if 0 < axis < len(indices):
            offset = builder.add(offset, indices[axis])
        if checked and numba.config.BOUNDSCHECK and axis < len(indices):
            with builder.if_then(builder.icmp_unsigned(">=", indices[axis], size), likely=False):
                context.call_conv.return_user_exc(builder, IndexError, ("index out of bounds",))
    return builder.gep(data, [offset], inbounds=checked)


def _index_type(index: Any) -> Any:
    return types.UniTuple(types.int64, len(index)) if isinstance(index, types.BaseTuple) else types.int64


@infer_global(operator.getitem)
class _GetItem(AbstractTemplate):
    def generic(self, args: Any, kws: Any) -> Any:
        view, index = args
        if not isinstance(view, View):
            return None
        if isinstance(index, types.SliceType):
            return signature(view, view, types.slice2_type)
        left = view.ndim - (len(index) if isinstance(index, types.BaseTuple) else 1)
        return signature(View(view.dtype, left) if left else view.element, view, _index_type(index))


@infer_global(operator.setitem)
class _SetItem(AbstractTemplate):
    def generic(self, args: Any, kws: Any) -> Any:
        view, index, value = args
        return signature(types.none, view, _index_type(index), value) if isinstance(view, View) else None


@infer_global(len)
class _Len(AbstractTemplate):
    def generic(self, args: Any, kws: Any) -> Any:
        return signature(types.int64, *args) if isinstance(args[0], View) else None


@infer_getattr
class _Attributes(AttributeTemplate):
    key = View

    def resolve_shape(self, view: View) -> Any:
        return types.UniTuple(types.int64, view.ndim)


@lower_getattr(View, "shape")
def _shape(context: Any, builder: Any, view: View, value: Any) -> Any:
    return builder.extract_value(value, 1)


@lower_builtin(len, View)
def _length(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    return _parts(builder, args[0])[1][0]


@lower_builtin(operator.getitem, View, types.Integer)
@lower_builtin(operator.getitem, View, types.UniTuple)
def _get(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    view, result, pointer = sig.args[0], sig.return_type, pointer_to(context, builder, *args)
    if isinstance(result, View):
        return make_view(context, builder, result, pointer, _parts(builder, args[0])[1][-result.ndim :])
    return context.cast(builder, context.unpack_value(builder, view.dtype, pointer), view.dtype, result)


@lower_builtin(operator.getitem, View, types.SliceType)
def _slice(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    data, (size,) = _parts(builder, args[0])
    start, stop = builder.extract_value(args[1], 0), builder.extract_value(args[1], 1)
    stop = builder.select(builder.icmp_signed("<", stop, size), stop, size)
    return make_view(context, builder, sig.return_type, builder.gep(data, [start]), [builder.sub(stop, start)])


@lower_builtin(operator.setitem, View, types.Integer, types.Any)
@lower_builtin(operator.setitem, View, types.UniTuple, types.Any)
def _set(context: Any, builder: Any, sig: Any, args: Any) -> None:
    dtype = sig.args[0].dtype
    value = context.cast(builder, args[2], sig.args[2], dtype)
    context.pack_value(builder, dtype, value, pointer_to(context, builder, *args[:2]))


@intrinsic
def view_at(_: Any, address: Any, dtype: Any, length: Any) -> Any:
    """`length` values of `dtype` at a raw address, which the caller keeps alive."""
    view = View(dtype.instance_type)

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        return make_view(context, builder, view, builder.inttoptr(args[0], cgutils.voidptr_t), [args[2]])

    return view(types.int64, dtype, types.int64), emit


@intrinsic
def flat_from(_: Any, view: Any, row: Any) -> Any:
    """A matrix as one flat view, from the start of `row` to its end."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        rows, width = _parts(builder, args[0])[1]
        size = builder.mul(builder.sub(rows, args[1]), width)
        return make_view(context, builder, sig.return_type, pointer_to(context, builder, args[0], args[1]), [size])

    return View(view.dtype)(view, types.int64), emit


@intrinsic(prefer_literal=True)
def on_stack(_: Any, dtype: Any, length: Any) -> Any:
    """Uninitialised room for a constant number of values, gone when the function returns."""
    view = View(dtype.instance_type)

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        with builder.goto_entry_block():
            room = builder.alloca(context.get_data_type(view.dtype), length.literal_value)
            room.align = CACHE_LINE
        return make_view(context, builder, view, room, [args[1]])

    return view(dtype, length), emit


@intrinsic
def prefetch(_: Any, view: Any, index: Any) -> Any:
    """Start to fetch `view[index]`. An index past the end is harmless."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> None:
        pointer = builder.bitcast(pointer_to(context, builder, args[0], args[1], checked=False), cgutils.voidptr_t)
        for_reading, every_level, data = (cgutils.int32_t(flag) for flag in (0, 3, 1))
        call_llvm(builder, "llvm.prefetch.p0", None, [pointer, for_reading, every_level, data])

    return types.none(view, types.int64), emit


def call_llvm(builder: Any, name: str, returns: Any, args: list[Any]) -> Any:
    kind = cgutils.ir.FunctionType(returns or cgutils.ir.VoidType(), [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)
