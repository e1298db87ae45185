"""`ArrayOps`, and loops, as nodes of a TensorFlow graph, in ops that 1.15 has."""

from __future__ import annotations

from typing import Any, Callable, Sequence

import numpy as np

from ..graph import BOOL, Value
from . import control_flow
from .store import Store
from .writer import INT


class GraphArrays:
    pieces_at_once = 2  # one piece's products fill the cores while the other picks its beams

    def __init__(self, store: Store) -> None:
        self.store, self.writer, self.node = store, store.writer, store.writer.node

    def constant(self, value: Any) -> Value:
        return self.writer.value(value)

    def stored(self, name: str, values: np.ndarray) -> Value:
        return self.store.variable(name, values)

    def fill(self, shape: Sequence[Any], value: Any) -> Value:
        return self.node("Fill", [self.writer.vector(shape), value], self.constant(value).dtype)

    def range(self, stop: Any) -> Value:
        return self.node("Range", [0, stop, 1])

    def shape(self, values: Any) -> Value:
        return self.node("Shape", [values], INT)

    def length(self, values: Any, axis: int = 0) -> Value:
        return self.shape(values)[axis]

    def cast(self, values: Any, kind: type) -> Value:
        """`kind` may also be one of NumPy's."""
        dtype = np.dtype(self.writer.dtypes.get(kind, kind))
        return values if values.dtype == dtype else self.node("Cast", [values], dtype, DstT=dtype)

    def reshape(self, values: Any, shape: Sequence[Any]) -> Value:
        return self.node("Reshape", [values, self.writer.vector(shape)])

    def transpose(self, values: Any, axes: Sequence[int]) -> Value:
        return self.node("Transpose", [values, axes])

    def concat(self, parts: Sequence[Any], axis: int = 0) -> Value:
        parts = self.writer.alike(*parts)
        return self.node("ConcatV2", [*parts, axis], N=len(parts)) if len(parts) > 1 else parts[0]

    def gather(self, values: Any, indices: Any) -> Value:
        return self.node("Gather", [values, indices])

    def true_at(self, mask: Any) -> Value:
        places = self.node("Where", [self.reshape(mask, [-1])], np.int64)
        return self.cast(self.reshape(places, [-1]), int)

    def where(self, condition: Any, chosen: Any, otherwise: Any) -> Value:
        chosen, otherwise = self.writer.alike(chosen, otherwise)
        return self.node("SelectV2", [condition, chosen, otherwise], chosen.dtype)

    def equal(self, first: Any, second: Any) -> Value:
        return self.node("Equal", self.writer.alike(first, second), BOOL)

    def minimum(self, first: Any, second: Any) -> Value:
        return self.node("Minimum", self.writer.alike(first, second))

    def maximum(self, first: Any, second: Any) -> Value:
        return self.node("Maximum", self.writer.alike(first, second))

    def reduce(self, op: str, values: Any, axis: int | None, keepdims: bool = False) -> Value:
        inputs = [self.reshape(values, [-1]), 0] if axis is None else [values, axis]
        return self.node(op, inputs, keep_dims=keepdims)

    def sum(self, values: Any, axis: int | None = None, keepdims: bool = False) -> Value:
        return self.reduce("Sum", values, axis, keepdims)

    def max(self, values: Any, axis: int | None = None, keepdims: bool = False) -> Value:
        return self.reduce("Max", values, axis, keepdims)

    def any(self, mask: Any, axis: int | None = None, keepdims: bool = False) -> Value:
        return self.reduce("Any", mask, axis, keepdims)

    def cumsum(self, values: Any, axis: int = 0, exclusive: bool = False) -> Value:
        return self.node("Cumsum", [values, axis], exclusive=exclusive)

    def group_sum(self, values: Any, groups: Any, count: Any) -> Value:
        return self.node("UnsortedSegmentSum", [values, groups, count])

    def group_max(self, values: Any, groups: Any, count: Any) -> Value:
        return self.node("UnsortedSegmentMax", [values, groups, count])

    def group_min(self, values: Any, groups: Any, count: Any) -> Value:
        """The highest number there is for a group that has none."""
        return self.node("UnsortedSegmentMin", [values, groups, count])

    def top_k(self, values: Any, count: Any) -> tuple[Value, Value]:
        highest, places = self.writer.nodes("TopKV2", [values, count], [values.dtype, INT])
        return highest, places

    def cond(self, condition: Any, chosen: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
        if isinstance(condition, bool):
            return chosen() if condition else otherwise()
        return control_flow.cond(self.writer, condition, chosen, otherwise)

    def loop(
        self,
        goes_on: Callable[[Any, Any], Any],
        advance: Callable[[Any, Any], Any],
        state: Any,
        collects: Sequence[type] = (),
        even: bool = False,
        side_by_side: bool = False,
    ) -> tuple[Any, list[Any]]:
        dtypes = [self.writer.dtypes[kind] for kind in collects]
        at_once = self.pieces_at_once if side_by_side else 1
        return control_flow.collecting_loop(self.writer, goes_on, advance, state, dtypes, at_once)
