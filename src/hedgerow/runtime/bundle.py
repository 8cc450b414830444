"""Bundles: named arrays and numbers that reach compiled code as one pointer.

They keep argument lists short and, unlike a jitclass, can be cached on disk. A field is a number, a
`bool`, a view (see `views.py`), another bundle or a `Routine`. Compiled code reads the fields and
writes into the arrays; only Python sets a field.
"""

import ctypes
import functools
import inspect
import struct
from collections.abc import Callable
from typing import Annotated, Any, ClassVar, dataclass_transform

from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import NativeValue, intrinsic, lower_cast, lower_getattr_generic, models, register_model, unbox
from numba.np.numpy_support import as_dtype

from hedgerow.runtime.views import View, make_view

Routine = Annotated[Any, "routine"]
"""A kernel that compiled code runs with `call`, or None. Only the kernel in use is ever compiled."""


class BundleType(types.Type):
    def __init__(self, name: str, fields: dict[str, tuple[int, Any]]) -> None:
        self.fields = fields
        super().__init__(name)


def _field_type(hint: Any) -> Any:
    if hasattr(hint, "__metadata__"):
        return types.int64 if hint is Routine else hint.__metadata__[0]
    return {int: types.int64, bool: types.boolean, float: types.float64}.get(hint) or hint._numba_type_


@functools.cache
def address_of(routine: Any) -> int:
    """Compile a kernel that takes bundles, views and integers, as it is annotated, and say where its code is."""
    hints = inspect.get_annotations(routine.py_func)
    signature = tuple(_field_type(hints[name]) for name in inspect.signature(routine.py_func).parameters)
    routine.compile(signature)
    result = routine.overloads[signature]
    return int(result.library.get_pointer_to_function(result.fndesc.llvm_func_name))


_UNSET = object()


def _writer(name: str, at: int, kind: Any) -> Callable[[Any, Any], None]:
    """The function that stores a field's value in a bundle's words."""
    if isinstance(kind, View):
        wanted, pack = (as_dtype(kind.dtype), kind.ndim, True), struct.Struct(f"{1 + kind.ndim}q").pack_into

        def write_view(words: Any, array: Any) -> None:
            if (array.dtype, array.ndim, array.flags.c_contiguous) != wanted:
                raise TypeError(f"{name} must be a C-ordered {kind}")
            pack(words, 8 * at, array.ctypes.data, *array.shape)

        return write_view
    if kind is types.float64:
        return lambda words, number: struct.pack_into("d", words, 8 * at, number)
    if isinstance(kind, BundleType):
        return lambda words, bundle: words.__setitem__(at, bundle.address)
    return lambda words, value: words.__setitem__(at, address_of(value) if callable(value) else int(value or 0))


@dataclass_transform(kw_only_default=True, eq_default=False)
class Bundle:
    _numba_type_: ClassVar[BundleType]
    _size: ClassVar[int]
    _writers: ClassVar[dict[str, Callable[[Any, Any], None]]]
    address = 0

    def __init_subclass__(cls) -> None:
        fields, cls._size = {}, 0
        for name, hint in inspect.get_annotations(cls).items():
            fields[name] = (cls._size, kind := _field_type(hint))
            cls._size += 1 + (kind.ndim if isinstance(kind, View) else 0)
        cls._numba_type_ = BundleType(f"{cls.__module__}.{cls.__qualname__}", fields)
        cls._writers = {name: _writer(f"{cls.__name__}.{name}", *field) for name, field in fields.items()}

    def __init__(self, **values: Any) -> None:
        self._words = (ctypes.c_int64 * self._size)()
        self.address = ctypes.addressof(self._words)
        for name in self._numba_type_.fields:
            setattr(self, name, values.pop(name) if name in values else getattr(self, name))
        if values:
            raise TypeError(f"{type(self).__name__} has no field {', '.join(values)}")

    def __setattr__(self, name: str, value: Any) -> None:
        if (write := self._writers.get(name)) and self.__dict__.get(name, _UNSET) is not value:
            write(self._words, value)
        self.__dict__[name] = value

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError(f"{type(self).__name__} holds addresses, so it cannot be copied or pickled")


@register_model(BundleType)
class _BundleModel(models.PrimitiveModel):
    def __init__(self, manager: Any, bundle: BundleType) -> None:
        super().__init__(manager, bundle, cgutils.intp_t)


@unbox(BundleType)
def _unbox(bundle: BundleType, value: Any, c: Any) -> Any:
    address = c.pyapi.object_getattr_string(value, "address")
    native = c.pyapi.long_as_longlong(address)
    c.pyapi.decref(address)
    return NativeValue(native)


@infer_getattr
class _Fields(AttributeTemplate):
    key = BundleType

    def generic_resolve(self, bundle: BundleType, name: str) -> Any:
        return bundle.fields[name][1] if name in bundle.fields else None


@lower_getattr_generic(BundleType)
def _field(context: Any, builder: Any, bundle: BundleType, value: Any, name: str) -> Any:
    at, kind = bundle.fields[name]
    words = builder.inttoptr(value, cgutils.intp_t.as_pointer())

    def load(word: int, as_type: Any) -> Any:
        loaded = builder.load(builder.bitcast(builder.gep(words, [cgutils.intp_t(word)]), as_type.as_pointer()))
        # Fields never change while a kernel runs, which lets LLVM hoist them out of loops.
        loaded.set_metadata("invariant.load", builder.module.add_metadata([]))
        return loaded

    if isinstance(kind, View):
        shape = [load(at + 1 + axis, cgutils.intp_t) for axis in range(kind.ndim)]
        return make_view(context, builder, kind, load(at, cgutils.voidptr_t), shape)
    if kind is types.boolean:
        return builder.trunc(load(at, cgutils.intp_t), cgutils.bool_t)
    return load(at, context.get_value_type(kind))


def _call(_: Any, routine: Any, *arguments: Any) -> Any:
    """In compiled code, `call(routine, *arguments)` runs a `Routine`."""
    kinds = [kind if isinstance(kind, BundleType | View) else types.int64 for kind in arguments]

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> None:
        given = zip(cgutils.unpack_tuple(builder, args[1]), arguments, kinds, strict=True)
        function = builder.inttoptr(args[0], context.call_conv.get_function_type(types.none, kinds).as_pointer())
        values = [context.cast(builder, *argument) for argument in given]
        status, _ = context.call_conv.call_function(builder, function, types.none, kinds, values)
        with builder.if_then(status.is_error, likely=False):
            context.call_conv.return_status_propagate(builder, status)

    return types.none(types.int64, types.StarArgTuple.from_types(arguments)), emit


call: Callable[..., None] = intrinsic(_call)


@lower_cast(BundleType, types.Integer)
def _as_address(context: Any, builder: Any, bundle: BundleType, integer: Any, value: Any) -> Any:
    return value
