"""Write a graph with Python's operators, for either engine.

Nothing is computed twice, and what is the same on every iteration of a loop goes before it.
"""

from __future__ import annotations

import abc
import contextlib
from typing import Any, ClassVar, Iterator, Mapping, Sequence

import numpy as np

FLOAT, BOOL = np.dtype(np.float32), np.dtype(bool)


def _operator(symbol: str, dtype: Any = None, swapped: bool = False) -> Any:
    def apply(value: Value, *other: Any) -> Value:
        operands = value.writer.alike(value, *other)
        op = value.writer.operators[symbol]
        return value.writer.node(op, operands[::-1] if swapped else operands, dtype)

    return apply


class Value:
    """An `Array`: a named edge of the graph."""

    def __init__(self, writer: Writer, name: str, dtype: Any, scope: Scope) -> None:
        self.writer, self.name, self.dtype, self.scope = writer, name, np.dtype(dtype), scope

    __add__, __radd__ = _operator("+"), _operator("+", swapped=True)
    __sub__, __rsub__ = _operator("-"), _operator("-", swapped=True)
    __mul__, __rmul__ = _operator("*"), _operator("*", swapped=True)
    __floordiv__, __rfloordiv__ = _operator("//"), _operator("//", swapped=True)
    __truediv__, __mod__, __pow__ = _operator("/"), _operator("%"), _operator("**")
    __lt__, __le__ = _operator("<", BOOL), _operator("<=", BOOL)
    __gt__, __ge__ = _operator(">", BOOL), _operator(">=", BOOL)
    __and__, __or__ = _operator("&"), _operator("|")
    __neg__, __invert__ = _operator("neg"), _operator("~")

    def __bool__(self) -> bool:
        raise TypeError("a graph's value is not known while the graph is written")

    def __getitem__(self, index: Any) -> Value:
        writer, result, axis = self.writer, self, 0
        for part in index if isinstance(index, tuple) else (index,):
            if part is None:
                result = writer.with_axis(result, axis)
            elif not isinstance(part, slice):
                result = writer.picked(result, axis, part)
                continue
            elif part.start is not None or part.stop is not None:
                result = writer.sliced(result, axis, part.start, part.stop)
            axis += 1
        return result


class Scope:
    """The main graph, a loop's body or a branch."""

    def __init__(self, outer: Scope | None = None, is_loop: bool = False) -> None:
        self.outer, self.is_loop = outer, is_loop
        self.made: dict[Any, Any] = {}


class Writer(abc.ABC):
    dtypes: ClassVar[Mapping[type, Any]]  # for Python's `int`, `float` and so on
    operators: ClassVar[Mapping[str, str]]  # the op for each of `Value`'s symbols
    impure: ClassVar[Sequence[str]]  # ops that run where they are written, and each time

    def __init__(self) -> None:
        self.main = self.scope = Scope()

    @contextlib.contextmanager
    def inner_scope(self, is_loop: bool = False) -> Iterator[Scope]:
        outer, self.scope = self.scope, Scope(self.scope, is_loop)
        yield self.scope
        self.scope = outer

    def value(self, given: Any, dtype: Any = None) -> Value:
        """A Value as it is, and anything else as a constant."""
        if isinstance(given, Value):
            return given
        array = self.as_array(given, dtype)
        key = (array.dtype, array.shape, repr(array.tolist()))
        if key not in self.main.made:
            self.main.made[key] = Value(self, self._constant(array), array.dtype, self.main)
        return self.main.made[key]

    def as_array(self, given: Any, dtype: Any = None) -> np.ndarray:
        if dtype is None and not isinstance(given, (np.ndarray, np.generic)):
            kind = type(np.asarray(given, object).flat[0])
            dtype = self.dtypes.get(kind, kind)
        return np.asarray(given, dtype)

    def alike(self, *operands: Any) -> list[Value]:
        """Python's numbers take the type of a Value beside them."""
        dtype = next((given.dtype for given in operands if isinstance(given, Value)), None)
        return [self.value(given, dtype) for given in operands]

    def vector(self, sizes: Sequence[Any]) -> Value:
        """Scalars and Python integers as one array."""
        if any(isinstance(size, Value) for size in sizes):
            return self._stacked(sizes)
        return self.value(sizes, self.dtypes[int])

    def node(self, op: str, inputs: Sequence[Any], output: Any = None, **attributes: Any) -> Value:
        """A node of one output, whose type is by default that of the first input."""
        output = self.value(inputs[0]).dtype if output is None else output
        return self.nodes(op, inputs, [output], **attributes)[0]

    def nodes(
        self, op: str, inputs: Sequence[Any], outputs: Sequence[Any], **attributes: Any
    ) -> list[Value]:
        values, scope = [self.value(given) for given in inputs], self.scope
        key: Any = object()
        if op not in self.impure:
            key = (op, *(value.name for value in values), repr(attributes))
            for visible in self._outwards():
                if key in visible.made:
                    return visible.made[key]
            # Nothing leaves a branch, which may be there to keep it from running.
            while scope.outer and scope.is_loop and all(v.scope is not scope for v in values):
                scope = scope.outer
        names = self._add(scope, op, values, len(outputs), attributes)
        scope.made[key] = [Value(self, *output, scope) for output in zip(names, outputs)]
        return scope.made[key]

    def _outwards(self) -> Iterator[Scope]:
        scope: Scope | None = self.scope
        while scope:
            yield scope
            scope = scope.outer

    @abc.abstractmethod
    def with_axis(self, values: Value, axis: int) -> Value: ...

    @abc.abstractmethod
    def picked(self, values: Value, axis: int, index: Any) -> Value: ...

    @abc.abstractmethod
    def sliced(self, values: Value, axis: int, start: Any, stop: Any) -> Value:
        """Either bound may be None."""

    @abc.abstractmethod
    def _stacked(self, sizes: Sequence[Any]) -> Value: ...

    @abc.abstractmethod
    def _constant(self, array: np.ndarray) -> str:
        """Adds it to the main graph, and gives its name."""

    @abc.abstractmethod
    def _add(
        self, scope: Scope, op: str, inputs: list[Value], outputs: int, attributes: dict[str, Any]
    ) -> list[str]:
        """Adds a node, and gives its outputs' names."""


def flat(nested: Any) -> Iterator[Value]:
    """The Values in tuples, named tuples and lists."""
    if isinstance(nested, Value):
        yield nested
    else:
        for part in nested:
            yield from flat(part)


def nested_like(like: Any, values: Iterator[Value]) -> Any:
    if isinstance(like, Value):
        return next(values)
    parts = [nested_like(part, values) for part in like]
    return type(like)(*parts) if hasattr(like, "_fields") else type(like)(parts)
