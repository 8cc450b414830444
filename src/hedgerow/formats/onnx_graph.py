"""Write an ONNX graph as arithmetic on its values."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hedgerow.runtime.views import Array

try:
    from onnx import ModelProto, helper, numpy_helper
except ImportError as error:
    raise ImportError('ONNX export needs the onnx package: pip install "hedgerow[onnx]"') from error

ML_DOMAIN, ML_OPERATORS = "ai.onnx.ml", ("LabelEncoder", "TreeEnsemble")
OPSETS = {"": 21, ML_DOMAIN: 5}
ROWS = "rows"
Shape = Sequence[int | str]


def _element_type(dtype: Any) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


@dataclass(frozen=True)
class Value:
    """A tensor in a graph. Python numbers in its arithmetic are doubles."""

    graph: "Graph"
    name: str

    def then(self, operator: str, *others: Any, **attributes: Any) -> "Value":
        return self.graph.apply(operator, self, *others, **attributes)

    def __add__(self, other: Any) -> "Value":
        return self.then("Add", other)

    def __sub__(self, other: Any) -> "Value":
        return self.then("Sub", other)

    def __mul__(self, other: Any) -> "Value":
        return self.then("Mul", other)

    def __truediv__(self, other: Any) -> "Value":
        return self.then("Div", other)

    def __floordiv__(self, other: Any) -> "Value":
        return (self / other).then("Floor")

    def __mod__(self, other: Any) -> "Value":
        return self - self // other * other

    def cast(self, dtype: Any) -> "Value":
        return self.then("Cast", to=_element_type(dtype))

    def where(self, if_true: Any, if_false: Any) -> "Value":
        return self.then("Where", if_true, if_false)

    def as_column(self) -> "Value":
        return self.then("Unsqueeze", np.array([1]))

    def column(self, index: int) -> "Value":
        return self.then("Gather", np.array(index), axis=1)

    def pick_from(self, table: Array) -> "Value":
        return self.graph.apply("Gather", table, self)

    def place_among(self, keys: Array) -> "Value":
        """Each element's place among the keys, or their number if it is not there."""
        places = np.arange(len(keys) + 1)
        return self.then("LabelEncoder", keys_tensor=keys, values_tensor=places[:-1], default_tensor=places[-1:])


class Graph:
    def __init__(self, reserved_names: Sequence[str]) -> None:
        self._proto = helper.make_graph([], "hedgerow", [], [])
        self._prefix, self._count = "_", 0
        while any(name.startswith(self._prefix) for name in reserved_names):
            self._prefix += "_"

    def _new_name(self) -> str:
        self._count += 1
        return f"{self._prefix}{self._count}"

    def input(self, name: str, dtype: Any, shape: Shape, description: str) -> Value:
        self._proto.input.append(helper.make_tensor_value_info(name, _element_type(dtype), shape, description))
        return Value(self, name)

    def output(self, name: str, value: Value, dtype: Any, shape: Shape) -> None:
        self._proto.node.append(helper.make_node("Identity", [value.name], [name]))
        self._proto.output.append(helper.make_tensor_value_info(name, _element_type(dtype), shape))

    def _name_of(self, operand: Any) -> str:
        if isinstance(operand, Value):
            return operand.name
        constant = operand if isinstance(operand, np.ndarray) else np.array(operand, np.float64)
        self._proto.initializer.append(numpy_helper.from_array(constant, name := self._new_name()))
        return name

    def apply_for_several(self, count: int, operator: str, *operands: Any, **attributes: Any) -> list[Value]:
        """Add a node with `count` results."""
        results = [self._new_name() for _ in range(count)]
        settings: dict[str, Any] = {
            name: numpy_helper.from_array(setting) if isinstance(setting, np.ndarray) else setting
            for name, setting in attributes.items()
        }
        inputs, domain = list(map(self._name_of, operands)), ML_DOMAIN if operator in ML_OPERATORS else ""
        self._proto.node.append(helper.make_node(operator, inputs, results, domain=domain, **settings))
        return [Value(self, name) for name in results]

    def apply(self, operator: str, *operands: Any, **attributes: Any) -> Value:
        return self.apply_for_several(1, operator, *operands, **attributes)[0]

    def finish(self) -> ModelProto:
        opsets = [helper.make_opsetid(*pair) for pair in OPSETS.items()]
        return helper.make_model_gen_version(self._proto, opset_imports=opsets, producer_name="hedgerow")
