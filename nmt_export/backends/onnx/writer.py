"""The nodes, subgraphs and initializers of an ONNX graph."""

from __future__ import annotations

import collections
import itertools
from typing import Any, Iterator, Sequence

import numpy as np
from onnx import helper, numpy_helper

from ..graph import BOOL, FLOAT, Scope, Value, Writer
from .weights_file import WeightsFile

INT = np.dtype(np.int64)
_END = np.iinfo(np.int64).max


class OnnxWriter(Writer):
    dtypes = {int: INT, float: FLOAT, bool: BOOL}
    operators = {
        "+": "Add",
        "-": "Sub",
        "*": "Mul",
        "/": "Div",
        "//": "Div",
        "%": "Mod",
        "**": "Pow",
        "<": "Less",
        "<=": "LessOrEqual",
        ">": "Greater",
        ">=": "GreaterOrEqual",
        "&": "And",
        "|": "Or",
        "~": "Not",
        "neg": "Neg",
    }
    impure = ("If", "Loop", "RandomUniformLike", "SequenceEmpty")

    def __init__(self) -> None:
        super().__init__()
        self.weights = WeightsFile()
        self.absent = Value(self, "", INT, self.main)  # an optional input that is left out
        self._nodes: dict[Scope, list[Any]] = collections.defaultdict(list)
        self._constants: list[Any] = []
        self._names = map("v{}".format, itertools.count())

    def fresh(self, dtype: Any, name: str | None = None) -> Value:
        """An input of the current scope."""
        return Value(self, name or next(self._names), dtype, self.scope)

    def stored(self, name: str, array: np.ndarray) -> Value:
        self._constants.append(self.weights.add(name, array))
        return Value(self, name, array.dtype, self.main)

    def with_axis(self, values: Value, axis: int) -> Value:
        return self.node("Unsqueeze", [values, [axis]])

    def picked(self, values: Value, axis: int, index: Any) -> Value:
        return self.node("Gather", [values, index], axis=axis)

    def sliced(self, values: Value, axis: int, start: Any, stop: Any) -> Value:
        bounds = (0 if start is None else start, _END if stop is None else stop)
        return self.node("Slice", [values, *(self.vector([bound]) for bound in bounds), [axis]])

    def _stacked(self, sizes: Sequence[Any]) -> Value:
        parts = [size[None] if isinstance(size, Value) else [size] for size in sizes]
        return self.node("Concat", parts, axis=0) if len(parts) > 1 else self.value(parts[0])

    def _constant(self, array: np.ndarray) -> str:
        tensor = numpy_helper.from_array(array, next(self._names))
        self._constants.append(tensor)
        return tensor.name

    def _add(
        self, scope: Scope, op: str, inputs: list[Value], outputs: int, attributes: dict[str, Any]
    ) -> list[str]:
        names = list(itertools.islice(self._names, outputs))
        node = helper.make_node(op, [value.name for value in inputs], names, **attributes)
        self._nodes[scope].append(node)
        return names

    def named(self, value: Value, name: str | None = None) -> Value:
        """The same under a name of its own, as each output of a graph must have."""
        twin = self.fresh(value.dtype, name)
        self._nodes[self.scope].append(helper.make_node("Identity", [value.name], [twin.name]))
        return twin

    def as_outputs(self, values: Sequence[Value]) -> list[Value]:
        """A subgraph's outputs must all differ, and be made inside it."""
        unclaimed = {name for node in self._nodes[self.scope] for name in node.output}
        outputs = []
        for value in values:
            outputs.append(value if value.name in unclaimed else self.named(value))
            unclaimed.discard(value.name)
        return outputs

    def graph(self, inputs: Sequence[Any], outputs: Sequence[Any]) -> Any:
        """The current scope, less what the outputs do not need. Both are ValueInfoProtos."""
        needed, nodes = {output.name for output in outputs}, []
        for node in reversed(self._nodes.pop(self.scope)):
            if needed.intersection(node.output):
                nodes.append(node)
                needed.update(names_read(node))
        is_main = self.scope is self.main
        constants = [tensor for tensor in self._constants if is_main and tensor.name in needed]
        return helper.make_graph(nodes[::-1], next(self._names), inputs, outputs, constants)


def described(value: Value, shape: Sequence[Any] | None = None) -> Any:
    element = helper.np_dtype_to_tensor_dtype(value.dtype)
    return helper.make_tensor_value_info(value.name, element, shape)


def names_read(node: Any) -> Iterator[str]:
    yield from node.input
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from names_read(inner)
