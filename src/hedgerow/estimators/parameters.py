"""Declare a parameter once: its default, its valid values and what it means."""

import dataclasses
import inspect
import textwrap
from numbers import Integral, Real
from typing import Any, TypeVar, dataclass_transform

from sklearn.utils._param_validation import Interval, StrOptions

Class = TypeVar("Class", bound=type)

AUTO = StrOptions({"auto"})
POSITIVE = Interval(Real, 0, None, closed="neither")
NOT_NEGATIVE = Interval(Real, 0, None, closed="left")
FRACTION = Interval(Real, 0, 1, closed="right")
PROPER_FRACTION = Interval(Real, 0, 1, closed="neither")


def at_least(lowest: int, highest: int | None = None) -> Any:
    return Interval(Integral, lowest, highest, closed="left" if highest is None else "both")


def one_of(*words: str) -> Any:
    return StrOptions(set(words))


def parameter(default: Any, valid: list[Any], meaning: str) -> Any:
    return dataclasses.field(default=default, metadata={"valid": valid, "meaning": meaning})


@dataclass_transform(kw_only_default=True, eq_default=False)
def with_parameters(cls: Class) -> Class:
    """Give an estimator its constructor, its checks and the parameter list in its docstring.

    A subclass that repeats a name with a plain value changes only the default. The first base's defaults
    win over the other bases', even those that it only inherits.
    """
    dataclasses.dataclass(kw_only=True, eq=False, repr=False)(cls)
    declared = describe(cls)
    cls._parameter_constraints = {name: about["valid"] for name, about in declared.items()}  # type: ignore[attr-defined]
    entries = [
        f"{name} : default={about['default']!r}\n{textwrap.indent(textwrap.fill(about['meaning'], 100), '    ')}"
        for name, about in declared.items()
    ]
    cls.__doc__ = "\n".join([inspect.cleandoc(cls.__doc__ or ""), "\nParameters\n----------", *entries])
    return cls


def describe(cls: Any) -> dict[str, dict[str, Any]]:
    """The `default`, `valid` and `meaning` of each of an estimator's parameters."""
    declared: dict[str, dict[str, Any]] = {}
    for base in reversed(cls.__mro__):
        for field in vars(base).get("__dataclass_fields__", {}).values():
            if field.name in inspect.get_annotations(base):
                declared[field.name] = declared.get(field.name, {}) | dict(field.metadata) | {"default": field.default}
    return declared
