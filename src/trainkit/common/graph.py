"""Writing an ONNX graph as arithmetic, so that each part of a model can give its own steps."""

import re
from dataclasses import dataclass, field
from functools import partialmethod
from typing import Any

import numpy as np

from trainkit.common.errors import import_extra

OPSET = 20  # the first with operators for text
_SPACE = r"[\s\pZ\x0b\x1c-\x1f\x85]"  # as in str.split


@dataclass(frozen=True, eq=False)
class Value:
    """A tensor in a graph. Python's floats become float64, and its whole numbers int64."""

    graph: "Graph"
    name: str

    def op(self, kind: str, *others: Any, **attributes: Any) -> "Value":
        return self.graph.op(kind, self, *others, **attributes)

    __add__ = partialmethod(op, "Add")
    __sub__ = partialmethod(op, "Sub")
    __mul__ = partialmethod(op, "Mul")
    __truediv__ = partialmethod(op, "Div")
    __lt__ = partialmethod(op, "Less")
    __gt__ = partialmethod(op, "Greater")
    __or__ = partialmethod(op, "Or")

    def cast(self, dtype: type = np.float64) -> "Value":
        return self.op("Cast", to=self.graph.type_of(dtype))

    def clip(self, low: float, high: float) -> "Value":
        return self.op("Max", low).op("Min", high)

    def replaced(self, where: "Value", other: Any) -> "Value":
        return where.op("Where", other, self)

    def column(self, number: int) -> "Value":
        # Unlike Gather, this also works on a batch of no rows.
        return self.op("Slice", [number], [number + 1], [1]).op("Reshape", [-1, 1])

    def is_among(self, numbers: list[float]) -> "Value":
        """For float32."""
        keys = np.unique(np.array(numbers, np.float32)).tolist()
        found = {"keys_floats": keys, "values_int64s": [1] * len(keys), "default_int64": 0}
        return self.op("LabelEncoder", domain="ai.onnx.ml", **found) > 0

    def matches(self, pattern: str) -> "Value":
        """Whether text is all of the pattern, but for spaces around it."""
        return self.op("RegexFullMatch", pattern=f"{_SPACE}*(?:{pattern}){_SPACE}*")

    def refusing(self, where: "Value", problem: str) -> "Value":
        """The same float64 values. ONNX has no errors, so a step named for the problem fails."""
        index = where.cast(np.int64)
        return self + self.graph.op("Gather", [0.0], index, name=f"{problem} ({index.name})")


def spelled(words: Any, any_case: bool = True) -> str:
    """A pattern for any of the words, however the spaces in them are typed."""
    patterns = sorted({f"{_SPACE}+".join(map(re.escape, word.split())) for word in words})
    return f"(?{'i' * any_case}:{'|'.join(patterns)})"


@dataclass(eq=False)
class Graph:
    onnx: Any = field(default_factory=lambda: import_extra("onnx", "onnx"))
    nodes: list[Any] = field(default_factory=list)
    constants: list[Any] = field(default_factory=list)
    inputs: dict[str, Any] = field(default_factory=dict)
    outputs: list[Any] = field(default_factory=list)

    def type_of(self, dtype: type) -> int:
        return self.onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))

    def input(self, name: str, dtype: type) -> Value:
        helper = self.onnx.helper
        self.inputs[name] = helper.make_tensor_value_info(name, self.type_of(dtype), ["rows", 1])
        return Value(self, name)

    def output(self, name: str, value: Value, dtype: type, *shape: int) -> None:
        self.nodes.append(self.onnx.helper.make_node("Identity", [value.name], [name]))
        described = name, self.type_of(dtype), ["rows", *shape]
        self.outputs.append(self.onnx.helper.make_tensor_value_info(*described))

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> Value:
        return self.several(kind, 1, *inputs, **attributes)[0]

    def several(self, kind: str, count: int, *inputs: Any, **attributes: Any) -> list[Value]:
        names = [self._as_value(each).name for each in inputs]
        results = [f"trainkit/{len(self.nodes)}.{number}" for number in range(count)]
        self.nodes.append(self.onnx.helper.make_node(kind, names, results, **attributes))
        return [Value(self, name) for name in results]

    def side_by_side(self, parts: list[Value]) -> Value:
        return self.op("Concat", *parts, axis=1)

    def call(self, model: Any, argument: Value) -> Value:
        """The output of another model, which has one input."""
        inner = self.onnx.compose.add_prefix_graph(model.graph, f"trainkit/{len(self.nodes)}/")
        feed = self.onnx.helper.make_node("Identity", [argument.name], [inner.input[0].name])
        self.nodes += [feed, *inner.node]
        self.constants += inner.initializer
        return Value(self, inner.output[0].name)

    def model(self) -> Any:
        helper, inputs = self.onnx.helper, list(self.inputs.values())
        graph = helper.make_graph(self.nodes, "trainkit", inputs, self.outputs, self.constants)
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid("ai.onnx.ml", 2)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def _as_value(self, content: Any) -> Value:
        if isinstance(content, Value):
            return content
        array, name = np.asarray(content), f"trainkit/constant {len(self.constants)}"
        array = np.asarray(content, object) if array.dtype.kind == "U" else array
        self.constants.append(self.onnx.numpy_helper.from_array(array, name))
        return Value(self, name)
