"""`ArrayOps`, and loops, as nodes of an ONNX graph."""

from __future__ import annotations

from typing import Any, Callable, Sequence

import numpy as np
from onnx import helper

from ..graph import BOOL, FLOAT, Value, flat, nested_like
from .writer import INT, OnnxWriter, described


class OnnxArrays:
    def __init__(self, writer: OnnxWriter) -> None:
        self._writer, self._node = writer, writer.node

    def constant(self, value: Any) -> Value:
        return self._writer.value(value)

    def stored(self, name: str, values: np.ndarray) -> Value:
        is_float = values.dtype.kind == "f"
        return self._writer.stored(name, values.astype(FLOAT, copy=False) if is_float else values)

    def fill(self, shape: Sequence[Any], value: Any) -> Value:
        return self._node("Expand", [value, self._writer.vector(shape)])

    def range(self, stop: Any) -> Value:
        return self._node("Range", [0, stop, 1])

    def length(self, values: Any, axis: int = 0) -> Value:
        return self._node("Shape", [values], INT)[axis]

    def cast(self, values: Any, kind: type) -> Value:
        return self._cast(values, self._writer.dtypes[kind])

    def _cast(self, values: Any, dtype: Any) -> Value:
        return self._node(
            "Cast", [values], dtype, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        )

    def reshape(self, values: Any, shape: Sequence[Any]) -> Value:
        # Without `allowzero`, a size of 0 would stand for the input's.
        has_unknown = any(isinstance(size, int) and size < 0 for size in shape)
        shape_value = self._writer.vector(shape)
        return self._node("Reshape", [values, shape_value], allowzero=int(not has_unknown))

    def transpose(self, values: Any, axes: Sequence[int]) -> Value:
        return self._node("Transpose", [values], perm=list(axes))

    def concat(self, parts: Sequence[Any], axis: int = 0) -> Value:
        return self._node("Concat", parts, axis=axis) if len(parts) > 1 else parts[0]

    def gather(self, values: Any, indices: Any) -> Value:
        return self._node("Gather", [values, indices], axis=0)

    def true_at(self, mask: Any) -> Value:
        return self.reshape(self._node("NonZero", [self.reshape(mask, [-1])], INT), [-1])

    def where(self, condition: Any, chosen: Any, otherwise: Any) -> Value:
        chosen, otherwise = self._writer.alike(chosen, otherwise)
        if chosen.dtype == BOOL:  # ONNX Runtime's Where takes no booleans
            return (condition & chosen) | (~condition & otherwise)
        return self._node("Where", [condition, chosen, otherwise], chosen.dtype)

    def equal(self, first: Any, second: Any) -> Value:
        return self._node("Equal", self._writer.alike(first, second), BOOL)

    def minimum(self, first: Any, second: Any) -> Value:
        return self._node("Min", self._writer.alike(first, second))

    def maximum(self, first: Any, second: Any) -> Value:
        return self._node("Max", self._writer.alike(first, second))

    def _reduce(self, op: str, values: Any, axis: int | None, keepdims: bool) -> Value:
        return self._node(
            op, [values] if axis is None else [values, [axis]], keepdims=int(keepdims)
        )

    def sum(self, values: Any, axis: int | None = None, keepdims: bool = False) -> Value:
        return self._reduce("ReduceSum", values, axis, keepdims)

    def max(self, values: Any, axis: int | None = None, keepdims: bool = False) -> Value:
        return self._reduce("ReduceMax", values, axis, keepdims)

    def any(self, mask: Any, axis: int | None = None, keepdims: bool = False) -> Value:
        return self.cast(self.sum(self._cast(mask, np.int32), axis, keepdims), bool)

    def cumsum(self, values: Any, axis: int = 0, exclusive: bool = False) -> Value:
        return self._node("CumSum", [values, axis], exclusive=int(exclusive))

    def group_sum(self, values: Any, groups: Any, count: Any) -> Value:
        return self._node(
            "ScatterElements", [self.fill([count], 0), groups, values], reduction="add"
        )

    def group_max(self, values: Any, groups: Any, count: Any) -> Value:
        return self._node(
            "ScatterElements", [self.fill([count], -1), groups, values], reduction="max"
        )

    def cond(self, condition: Any, chosen: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
        if isinstance(condition, bool):
            return chosen() if condition else otherwise()
        writer, branches = self._writer, {}
        for name, make in (("then_branch", chosen), ("else_branch", otherwise)):
            with writer.inner_scope():
                result = make()
                outputs = writer.as_outputs(list(flat(result)))
                branches[name] = writer.graph([], [described(output) for output in outputs])
        values = writer.nodes("If", [condition], [output.dtype for output in outputs], **branches)
        return nested_like(result, iter(values))

    def loop(
        self,
        goes_on: Callable[[Any, Any], Any],
        advance: Callable[[Any, Any], Any],
        state: Any,
        collects: Sequence[type] = (),
        even: bool = False,
        side_by_side: bool = False,
    ) -> tuple[Any, list[Any]]:
        """Scan outputs are the cheaper way to collect, but only sequences take changing shapes."""
        writer, first = self._writer, list(flat(state))
        dtypes = [self._writer.dtypes[kind] for kind in collects]
        sequences = [] if even else [self._empty_sequence(dtype) for dtype in dtypes]
        with writer.inner_scope(is_loop=True):
            number, going = writer.fresh(INT), writer.fresh(BOOL)
            carried, so_far = ([writer.fresh(v.dtype) for v in each] for each in (first, sequences))
            advanced, collected = advance(number, nested_like(state, iter(carried)))
            if not even:
                collected = [self._node("SequenceInsert", pair) for pair in zip(so_far, collected)]
            outputs = writer.as_outputs(
                [goes_on(number + 1, advanced), *flat(advanced), *collected]
            )
            states, records = outputs[: len(first) + 1], outputs[len(first) + 1 :]
            body = writer.graph(
                [described(number, []), described(going, [])]
                + [*map(described, carried), *map(_described_sequence, so_far)],
                [
                    *map(described, states),
                    *map(described if even else _described_sequence, records),
                ],
            )
        inputs = [writer.absent, goes_on(self.constant(0), state), *first, *sequences]
        results = writer.nodes("Loop", inputs, [v.dtype for v in first] + dtypes, body=body)
        join = self._unstacked if even else lambda s: self._node("ConcatFromSequence", [s], axis=0)
        return nested_like(state, iter(results)), [join(each) for each in results[len(first) :]]

    def _empty_sequence(self, dtype: Any) -> Value:
        element = helper.np_dtype_to_tensor_dtype(dtype)
        return self._node("SequenceEmpty", [], dtype, dtype=element)

    def _unstacked(self, stacked: Value) -> Value:
        """[iterations, n, ...] to [iterations * n, ...]"""
        shape = self._node("Shape", [stacked], INT)
        return self._node("Reshape", [stacked, self.concat([self.constant([-1]), shape[2:]])])


def _described_sequence(value: Value) -> Any:
    element = helper.np_dtype_to_tensor_dtype(value.dtype)
    return helper.make_tensor_sequence_value_info(value.name, element, None)
