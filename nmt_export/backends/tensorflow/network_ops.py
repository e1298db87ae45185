"""`NetworkOps` as nodes of a TensorFlow graph."""

from __future__ import annotations

import weakref
from typing import Any, Callable, Sequence

import numpy as np

from ..graph import FLOAT, Value
from ..ops import MAX_INPUT_TABLE_BYTES
from .array_ops import GraphArrays
from .linear import TiledLinear
from .store import Store
from .writer import INT

_SAFE_EXPONENT = 60.0

Function = Callable[[Any], Any]


class GraphNetwork(GraphArrays):
    slices_are_views = True

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._embeddings: list[tuple[weakref.ref[np.ndarray], Value]] = []

    def linear(
        self,
        name: str,
        kernel: np.ndarray,
        bias: np.ndarray | None = None,
        bounded: bool = False,
        multiple: int = 1,
    ) -> TiledLinear:
        return TiledLinear(self, name, kernel, bias, multiple)

    def embedding(self, name: str, matrix: np.ndarray) -> Function:
        stored = self._stored_once(name, matrix)
        return lambda ids: self.gather(stored, ids)

    def _stored_once(self, name: str, matrix: np.ndarray) -> Value:
        for earlier, stored in self._embeddings:
            if earlier() is matrix:
                return stored
        self._embeddings.append((weakref.ref(matrix), self.stored(name, matrix)))
        return self._embeddings[-1][1]

    def embedded_linear(
        self, name: str, embedding: np.ndarray, kernel: np.ndarray, bias: np.ndarray | None
    ) -> Function:
        stored = self._stored_once(f"{name}/embedding", embedding)
        linear = self.linear(f"{name}/input", kernel, bias)
        shape = len(embedding), kernel.shape[1]
        if 4 * shape[0] * shape[1] > MAX_INPUT_TABLE_BYTES:
            return lambda ids: linear(self.gather(stored, ids))
        table = self.store.computed(f"{name}/input_table", linear(stored), shape)
        return lambda ids: self.gather(table, ids)

    def chosen_columns(
        self, name: str, kernel: np.ndarray, bounded: bool
    ) -> Callable[[Any], Function]:
        by_column = self.stored(name, kernel.T)

        def choose(columns: Any) -> Function:
            halves = self.split(columns, 2, axis=0)
            tiles = [self.transpose(self.gather(by_column, half), [1, 0]) for half in halves]
            return lambda inputs: self.concat([self.matmul(inputs, tile) for tile in tiles], 1)

        return choose

    def sigmoid(self, values: Any) -> Value:
        return self.node("Sigmoid", [values])

    def tanh(self, values: Any) -> Value:
        return self.node("Tanh", [values])

    def relu(self, values: Any) -> Value:
        return self.node("Relu", [values])

    def exp(self, values: Any) -> Value:
        return self.node("Exp", [values])

    def log(self, values: Any) -> Value:
        return self.node("Log", [values])

    def split(self, values: Any, count: int, axis: int = 1) -> Sequence[Value]:
        return self.writer.nodes("Split", [axis, values], [values.dtype] * count, num_split=count)

    def softmax(self, values: Any) -> Value:
        # oneDNN would compile its Softmax anew for each shape, and every step has a new one.
        weights = self.exp(values - self.max(values, 1, keepdims=True))
        return weights / self.sum(weights, 1, keepdims=True)

    def log_sum_exp(self, tiles: Sequence[Any], joined: Any) -> Value:
        """Summed by tile while each is in cache, and shifted only where float32 needs it."""
        sums = [self.sum(self.exp(tile), 1) for tile in tiles]
        totals = self.log(self.node("AddN", sums, N=len(sums)) if len(sums) > 1 else sums[0])

        def shifted() -> Value:
            peaks = self.max(joined, 1)
            return self.log(self.sum(self.exp(joined - peaks[:, None]), 1)) + peaks

        in_range = self.max(self.node("Abs", [totals]), 0) < _SAFE_EXPONENT
        return self.cond(in_range, lambda: totals, shifted)

    def layer_norm(self, values: Any, gain: Any, shift: Any) -> Value:
        centred = values - self.reduce("Mean", values, 1, keepdims=True)
        variance = self.reduce("Mean", centred * centred, 1, keepdims=True)
        return centred * self.node("Rsqrt", [variance + 1e-12]) * gain + shift

    def matmul(
        self, first: Any, second: Any, transpose: bool = False, stacks: bool = False
    ) -> Value:
        if stacks:
            return self.node("BatchMatMulV2", [first, second], adj_y=transpose)
        return self.node("MatMul", [first, second], transpose_b=transpose)

    def argmax(self, values: Any) -> Value:
        return self.reshape(self.top_k(values, 1)[1], [-1])  # faster than ArgMax

    def distinct(self, values: Any) -> tuple[Value, Value]:
        different, places = self.writer.nodes("Unique", [values], [INT, INT])
        return different, places

    def scatter(self, values: Any, indices: Any, updates: Any) -> Value:
        return self.node("TensorScatterUpdate", [values, indices[:, None], updates])

    def random_like(self, values: Any) -> Value:
        return self.node("RandomUniform", [self.shape(values)], FLOAT, dtype=FLOAT)

    def after(self, earlier: Sequence[Any], values: Any) -> Value:
        return self.writer.copy(values, after=earlier) if earlier else values
