"""Lanes: a fixed number of values that the processor handles at once.

These are LLVM's generic vectors, so they run on any processor. Arithmetic, comparisons and bit
operators work lane by lane, and a plain number on either side is converted and repeated. `where`
takes plain numbers too, so that one formula can serve both.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import intrinsic, lower_builtin, models, register_model

from hedgerow.runtime.views import call_llvm, pointer_to


class Lanes(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager[lanes.dtype].get_value_type(), lanes.count))


def _shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(cgutils.int32_t, len(order))(order))


def _as(context: Any, builder: Any, value: Any, given: Any, wanted: Any) -> Any:
    """`value` as `wanted`, repeated in every lane if it is a plain number."""
    if isinstance(given, Lanes) or not isinstance(wanted, Lanes):
        return context.cast(builder, value, given, wanted)
    empty = context.get_value_type(wanted)(None)
    first = builder.insert_element(empty, context.cast(builder, value, given, wanted.dtype), cgutils.int32_t(0))
    return _shuffle(builder, first, empty, [0] * wanted.count)


def _lanes_among(kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, Lanes)), None)


def _define(operations: list[Callable[..., Any]], for_floats: str, for_signed: str, for_unsigned: str = "") -> None:
    compares = not for_signed.isidentifier()

    class Template(AbstractTemplate):
        def generic(self, args: Any, kws: Any) -> Any:
            lanes = _lanes_among(args)
            return lanes and signature(Lanes(types.boolean, lanes.count) if compares else lanes, *args)

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        lanes = _lanes_among(sig.args)
        values = [_as(context, builder, value, kind, lanes) for value, kind in zip(args, sig.args, strict=True)]
        floats, signed = isinstance(lanes.dtype, types.Float), getattr(lanes.dtype, "signed", False)
        if compares:
            compare = builder.fcmp_ordered if floats else builder.icmp_signed if signed else builder.icmp_unsigned
            return compare(for_signed, *values)
        return getattr(builder, for_floats if floats else for_signed if signed else for_unsigned or for_signed)(*values)

    for operation in operations:
        infer_global(operation)(type("LanesOperator", (Template,), {}))
        for kinds in [(Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)]:
            lower_builtin(operation, *kinds)(emit)


_define([operator.add, operator.iadd], "fadd", "add")
_define([operator.sub, operator.isub], "fsub", "sub")
_define([operator.mul], "fmul", "mul")
_define([operator.truediv], "fdiv", "sdiv")
_define([operator.and_, operator.iand], "", "and_")
_define([operator.or_], "", "or_")
_define([operator.xor, operator.ixor], "", "xor")
_define([operator.rshift], "", "ashr", "lshr")
for _operation, _symbol in {"gt": ">", "ge": ">=", "lt": "<", "le": "<=", "eq": "==", "ne": "!="}.items():
    _define([getattr(operator, _operation)], "", _symbol)


def _pointer(context: Any, builder: Any, lanes: Lanes, view: Any, index: Any) -> Any:
    return builder.bitcast(pointer_to(context, builder, view, index), context.get_value_type(lanes).as_pointer())


@intrinsic(prefer_literal=True)
def load(_: Any, view: Any, start: Any, count: Any) -> Any:
    """`view[start : start + count]`, for a constant count. All of it must be memory that we own."""
    lanes = Lanes(view.dtype, count.literal_value)

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        return builder.load(_pointer(context, builder, lanes, *args[:2]), align=1)

    return lanes(view, types.int64, count), emit


@intrinsic
def store(_: Any, view: Any, start: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, sig: Any, args: Any) -> None:
        builder.store(args[2], _pointer(context, builder, lanes, *args[:2]), align=1)

    return types.none(view, types.int64, Lanes(view.dtype, lanes.count)), emit


@intrinsic(prefer_literal=True)
def repeat(_: Any, value: Any, dtype: Any, count: Any) -> Any:
    lanes = Lanes(dtype.instance_type, count.literal_value)
    return lanes(value, dtype, count), lambda context, builder, sig, args: _as(context, builder, args[0], value, lanes)


@intrinsic(prefer_literal=True)
def lane_numbers(_: Any, dtype: Any, count: Any) -> Any:
    """0, 1, 2 and so on."""
    lanes = Lanes(dtype.instance_type, count.literal_value)
    return lanes(dtype, count), lambda context, *_: context.get_value_type(lanes)(list(range(lanes.count)))


@intrinsic
def convert(_: Any, lanes: Any, dtype: Any) -> Any:
    """Signed integers to floats, any number to a narrower one of its kind, or unsigned integers to wider."""
    result = Lanes(dtype.instance_type, lanes.count)

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        resize = builder.zext if result.dtype.bitwidth > lanes.dtype.bitwidth else builder.trunc
        to_float = builder.fptrunc if isinstance(lanes.dtype, types.Float) else builder.sitofp
        cast = to_float if isinstance(result.dtype, types.Float) else resize
        return cast(args[0], context.get_value_type(result))

    return result(lanes, dtype), emit


@intrinsic
def halves(_: Any, lanes: Any) -> Any:
    """The high and the low 32 bits of each 64-bit lane."""
    half = Lanes(types.int32, lanes.count)

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        both, count = builder.bitcast(args[0], ir.VectorType(cgutils.int32_t, 2 * lanes.count)), lanes.count
        parts = [_shuffle(builder, both, both, list(range(first, 2 * count, 2))) for first in (1, 0)]
        return context.make_tuple(builder, sig.return_type, parts)

    return types.UniTuple(half, 2)(lanes), emit


@intrinsic
def where(typing: Any, condition: Any, yes: Any, no: Any) -> Any:
    """`yes if condition else no`, without a branch."""
    result = _lanes_among([yes, no]) or typing.unify_types(types.unliteral(yes), types.unliteral(no))

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        choices = _as(context, builder, args[1], yes, result), _as(context, builder, args[2], no, result)
        choice = builder.select(args[0], *choices)
        choice.set_metadata("unpredictable", builder.module.add_metadata([]))
        return choice

    return result(condition, yes, no), emit


@intrinsic
def count_true(_: Any, mask: Any) -> Any:
    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        return builder.ctpop(builder.zext(builder.bitcast(args[0], ir.IntType(mask.count)), cgutils.intp_t))

    return types.int64(mask), emit


@intrinsic
def to_bits(_: Any, mask: Any) -> Any:
    """64 truth values as one integer."""
    return types.int64(mask), lambda context, builder, sig, args: builder.bitcast(args[0], cgutils.intp_t)


@intrinsic
def to_mask(_: Any, bits: Any) -> Any:
    """The reverse of `to_bits`."""
    mask = Lanes(types.boolean, 64)
    return mask(types.int64), lambda context, builder, sig, args: builder.bitcast(args[0], context.get_value_type(mask))


@intrinsic
def count_bits(_: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, sig, args: builder.ctpop(args[0])


def _reduction(for_floats: str, for_integers: str) -> Any:
    def reduce(_: Any, lanes: Any) -> Any:
        floats = isinstance(lanes.dtype, types.Float)
        result = types.float64 if floats else types.int64

        def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
            value, count = args[0], lanes.count
            while count := count // 2:
                low, high = (_shuffle(builder, value, value, list(range(at, at + count))) for at in (0, count))
                if for_integers == "add":
                    value = getattr(builder, for_floats if floats else for_integers)(low, high)
                else:
                    compare = builder.fcmp_ordered if floats else builder.icmp_signed
                    value = builder.select(compare(for_integers, low, high), low, high)
            return context.cast(builder, builder.extract_element(value, cgutils.int32_t(0)), lanes.dtype, result)

        return result(lanes), emit

    return intrinsic(reduce)


total, largest, smallest = _reduction("fadd", "add"), _reduction("", ">"), _reduction("", "<")


@intrinsic
def running_sum(_: Any, lanes: Any) -> Any:
    """The integer running sum of `lanes`, and their total in every lane."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        value, count = args[0], lanes.count
        for shift in (1 << step for step in range(count.bit_length() - 1)):
            earlier = _shuffle(builder, value.type(None), value, list(range(count - shift, 2 * count - shift)))
            value = builder.add(value, earlier)
        return context.make_tuple(
            builder, sig.return_type, [value, _shuffle(builder, value, value, [count - 1] * count)]
        )

    return types.UniTuple(lanes, 2)(lanes), emit


_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
HAS_AVX512, HAS_AVX512_BYTES = "+avx512f" in _FEATURES, {"+avx512vbmi", "+avx512vbmi2"} <= set(_FEATURES)
"""Without them, for 32-bit lanes and for bytes, `compress` is no faster than a loop and `pick` does not compile."""


@intrinsic
def pick(_: Any, low: Any, high: Any, places: Any) -> Any:
    """Of the 32 float32 values or 128 bytes in `low` and `high`, those at `places`, modulo their number."""
    name = f"llvm.x86.avx512.vpermi2var.{'ps' if low.count == 16 else 'qi'}.512"

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        return call_llvm(builder, name, args[0].type, [args[0], args[2], args[1]])

    return low(low, high, places), emit


@intrinsic
def compress(_: Any, lanes: Any, keep: Any) -> Any:
    """The integer lanes to `keep`, moved to the front in order."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        name = f"llvm.experimental.vector.compress.v{lanes.count}i{lanes.dtype.bitwidth}"
        return call_llvm(builder, name, args[0].type, [*args, args[0]])

    return lanes(lanes, keep), emit


@intrinsic
def reverse(_: Any, lanes: Any) -> Any:
    order = list(range(lanes.count))[::-1]
    return lanes(lanes), lambda context, builder, sig, args: _shuffle(builder, args[0], args[0], order)


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c` on plain floats, in one instruction where the processor has one."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        return call_llvm(builder, "llvm.fmuladd.f64", args[0].type, list(args))

    return types.float64(types.float64, types.float64, types.float64), emit
