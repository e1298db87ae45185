"""Write an ONNX graph with Python's operators."""

from __future__ import annotations

import contextlib
import itertools
from typing import Any, Iterator, Sequence

import numpy as np
from onnx import helper, numpy_helper

from .weights_file import WeightsFile

INT, FLOAT, BOOL = np.dtype(np.int64), np.dtype(np.float32), np.dtype(bool)
DTYPES: dict[type, np.dtype[Any]] = {int: INT, float: FLOAT, bool: BOOL}
_END = np.iinfo(np.int64).max


def _operator(op: str, dtype: Any = None, swapped: bool = False) -> Any:
    def apply(value: Value, other: Any) -> Value:
        operands = [value, value.writer.value(other, value.dtype)]
        return value.writer.node(op, operands[::-1] if swapped else operands, dtype)

    return apply


class Value:
    """An `Array`: a named edge of the graph."""

    def __init__(self, writer: Writer, name: str, dtype: Any, depth: int = 0) -> None:
        self.writer, self.name, self.dtype = writer, name, np.dtype(dtype)
        self.depth = depth  # of the scope that makes it; 0 is the main graph

    __add__, __radd__ = _operator("Add"), _operator("Add", swapped=True)
    __sub__, __rsub__ = _operator("Sub"), _operator("Sub", swapped=True)
    __mul__, __rmul__ = _operator("Mul"), _operator("Mul", swapped=True)
    __truediv__ = __floordiv__ = _operator("Div")
    __rfloordiv__ = _operator("Div", swapped=True)
    __mod__, __pow__ = _operator("Mod"), _operator("Pow")
    __lt__, __le__ = _operator("Less", BOOL), _operator("LessOrEqual", BOOL)
    __gt__, __ge__ = _operator("Greater", BOOL), _operator("GreaterOrEqual", BOOL)
    __and__, __or__ = _operator("And"), _operator("Or")

    def __neg__(self) -> Value:
        return self.writer.node("Neg", [self])

    def __invert__(self) -> Value:
        return self.writer.node("Not", [self])

    def __bool__(self) -> bool:
        raise TypeError("a graph's value is not known while the graph is written")

    def __getitem__(self, index: Any) -> Value:
        writer, result, axis = self.writer, self, 0
        for part in index if isinstance(index, tuple) else (index,):
            if part is None:
                result = writer.node("Unsqueeze", [result, [axis]])
            elif not isinstance(part, slice):
                result = writer.node("Gather", [result, part], axis=axis)
                continue
            elif part.start is not None or part.stop is not None:
                start = writer.vector([0 if part.start is None else part.start])
                stop = writer.vector([_END if part.stop is None else part.stop])
                result = writer.node("Slice", [result, start, stop, [axis]])
            axis += 1
        return result


class _Scope:
    """The main graph, a loop's body or a branch."""

    def __init__(self, is_loop: bool = False) -> None:
        self.is_loop = is_loop
        self.nodes: list[Any] = []
        self.made: dict[Any, Any] = {}  # so that nothing is computed twice


class Writer:
    def __init__(self) -> None:
        self.weights = WeightsFile()
        self._scopes = [_Scope()]
        self._constants: list[Any] = []
        self._numbers = itertools.count()

    def fresh(self, dtype: Any, depth: int | None = None) -> Value:
        depth = len(self._scopes) - 1 if depth is None else depth
        return Value(self, f"v{next(self._numbers)}", dtype, depth)

    def value(self, given: Any, dtype: Any = None) -> Value:
        """A Value as it is, and anything else as a constant."""
        if isinstance(given, Value):
            return given
        array = np.asarray(given, dtype)
        array = array.astype(FLOAT) if array.dtype == np.float64 else array
        scope, key = self._scopes[0], (array.dtype, array.shape, array.tobytes())
        if key not in scope.made:
            scope.made[key] = self.fresh(array.dtype, 0)
            self._constants.append(numpy_helper.from_array(array, scope.made[key].name))
        return scope.made[key]

    def stored(self, name: str, array: np.ndarray) -> Value:
        tensor = self.weights.add(name, array)
        self._constants.append(tensor)
        return Value(self, tensor.name, array.dtype)

    def vector(self, sizes: Sequence[Any]) -> Value:
        """Scalars and Python integers as one array."""
        if not any(isinstance(size, Value) for size in sizes):
            return self.value(sizes, INT)
        parts = [size[None] if isinstance(size, Value) else [size] for size in sizes]
        return self.node("Concat", parts, axis=0) if len(parts) > 1 else self.value(parts[0])

    def node(self, op: str, inputs: Sequence[Any], dtype: Any = None, **attributes: Any) -> Value:
        """A node of one output, which by default has the type of the first input."""
        values = [self.value(given) for given in inputs]
        return self.nodes(op, values, [values[0].dtype if dtype is None else dtype], **attributes)[
            0
        ]

    def nodes(
        self, op: str, inputs: Sequence[Any], dtypes: Sequence[Any], **attributes: Any
    ) -> list[Value]:
        """An input of None is left out."""
        values = [None if given is None else self.value(given) for given in inputs]
        names = [value.name if value is not None else "" for value in values]
        is_pure = op not in ("If", "Loop", "RandomUniformLike", "SequenceEmpty")
        key = (op, *names, repr(attributes)) if is_pure else object()
        for scope in self._scopes:
            if key in scope.made:
                return scope.made[key]
        # What is the same on every iteration goes before the loop, but nothing leaves a branch.
        depth, needed = (
            len(self._scopes) - 1,
            max((v.depth for v in values if v is not None), default=0),
        )
        while is_pure and depth > needed and self._scopes[depth].is_loop:
            depth -= 1
        outputs = self._scopes[depth].made[key] = [self.fresh(dtype, depth) for dtype in dtypes]
        node = helper.make_node(op, names, [output.name for output in outputs], **attributes)
        self._scopes[depth].nodes.append(node)
        return outputs

    def named(self, value: Value, name: str | None = None) -> Value:
        """The same under a name of its own, as each output of a graph must have."""
        copy = Value(self, name, value.dtype) if name else self.fresh(value.dtype)
        self._scopes[-1].nodes.append(helper.make_node("Identity", [value.name], [copy.name]))
        return copy

    def as_outputs(self, values: Sequence[Value]) -> list[Value]:
        """A subgraph's outputs must all differ, and be made inside it."""
        unclaimed = {name for node in self._scopes[-1].nodes for name in node.output}
        outputs = []
        for value in values:
            outputs.append(value if value.name in unclaimed else self.named(value))
            unclaimed.discard(value.name)
        return outputs

    @contextlib.contextmanager
    def subgraph(self, is_loop: bool = False) -> Iterator[None]:
        self._scopes.append(_Scope(is_loop))
        yield
        self._scopes.pop()

    def graph(self, inputs: Sequence[Any], outputs: Sequence[Any]) -> Any:
        """The current scope, less what the outputs do not need. Both are ValueInfoProtos."""
        scope, needed, nodes = self._scopes[-1], {output.name for output in outputs}, []
        is_main = scope is self._scopes[0]
        for node in reversed(scope.nodes):
            if needed.intersection(node.output):
                nodes.append(node)
                needed.update(_names_read(node))
        constants = [tensor for tensor in self._constants if tensor.name in needed and is_main]
        return helper.make_graph(nodes[::-1], f"g{next(self._numbers)}", inputs, outputs, constants)


def described(value: Value, shape: Sequence[Any] | None = None) -> Any:
    element = helper.np_dtype_to_tensor_dtype(value.dtype)
    return helper.make_tensor_value_info(value.name, element, shape)


def _names_read(node: Any) -> Iterator[str]:
    yield from node.input
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from _names_read(inner)
