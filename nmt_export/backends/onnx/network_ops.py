"""`NetworkOps` as nodes of an ONNX graph, in float32."""

from __future__ import annotations

from typing import Any, Callable, Sequence

import numpy as np

from ..graph import FLOAT, Value
from ..ops import MAX_INPUT_TABLE_BYTES
from .array_ops import OnnxArrays
from .writer import INT, OnnxWriter

Function = Callable[[Any], Any]


class WholeLinear:
    """ONNX Runtime shares one product out among threads cheaply, so there is a single tile."""

    def __init__(self, product: Function) -> None:
        self._product = product

    def __call__(self, inputs: Any) -> Value:
        return self._product(inputs)

    def in_tiles(self, inputs: Any) -> list[Any]:
        return [self._product(inputs)]


class OnnxNetwork(OnnxArrays):
    pieces_at_once = 1
    slices_are_views = False

    def __init__(self, writer: OnnxWriter) -> None:
        super().__init__(writer)
        self._embeddings: list[tuple[np.ndarray, Function]] = []

    def linear(
        self,
        name: str,
        kernel: np.ndarray,
        bias: np.ndarray | None = None,
        bounded: bool = False,
        multiple: int = 1,
    ) -> WholeLinear:
        spare = -kernel.shape[1] % multiple
        if spare:
            bias = np.zeros(kernel.shape[1]) if bias is None else bias
            bias = np.pad(bias, (0, spare), constant_values=-np.inf)
            kernel = np.pad(kernel, [(0, 0), (0, spare)])
        return WholeLinear(self._product(name, kernel, bias, bounded))

    def _product(
        self, name: str, kernel: np.ndarray, bias: np.ndarray | None, bounded: bool
    ) -> Function:
        matrix = self.stored(f"{name}/kernel", kernel)
        if bias is None:
            return lambda inputs: self._node("MatMul", [inputs, matrix])
        stored_bias = self.stored(f"{name}/bias", bias)
        return lambda inputs: self._node("Gemm", [inputs, matrix, stored_bias])

    def embedding(self, name: str, matrix: np.ndarray) -> Function:
        for earlier, look_up in self._embeddings:
            if earlier is matrix:
                return look_up
        self._embeddings.append((matrix, self._rows_of(name, matrix)))
        return self._embeddings[-1][1]

    def _rows_of(self, name: str, matrix: np.ndarray) -> Function:
        stored = self.stored(name, matrix)
        return lambda ids: self.gather(stored, ids)

    def embedded_linear(
        self, name: str, embedding: np.ndarray, kernel: np.ndarray, bias: np.ndarray | None
    ) -> Function:
        if 4 * len(embedding) * kernel.shape[1] <= MAX_INPUT_TABLE_BYTES:
            table = np.matmul(embedding, kernel, dtype=FLOAT)
            return self._rows_of(f"{name}/input_table", table if bias is None else table + bias)
        embed = self.embedding(f"{name}/embedding", embedding)
        linear = self.linear(f"{name}/input", kernel, bias)
        return lambda ids: linear(embed(ids))

    def chosen_columns(
        self, name: str, kernel: np.ndarray, bounded: bool
    ) -> Callable[[Any], Function]:
        by_column = self.stored(name, kernel.T)

        def choose(columns: Any) -> Function:
            chosen = self.transpose(self.gather(by_column, columns), [1, 0])
            return lambda inputs: self.matmul(inputs, chosen)

        return choose

    def sigmoid(self, values: Any) -> Value:
        return self._node("Sigmoid", [values])

    def tanh(self, values: Any) -> Value:
        return self._node("Tanh", [values])

    def relu(self, values: Any) -> Value:
        return self._node("Relu", [values])

    def exp(self, values: Any) -> Value:
        return self._node("Exp", [values])

    def log(self, values: Any) -> Value:
        return self._node("Log", [values])

    def split(self, values: Any, count: int) -> Sequence[Value]:
        return self._writer.nodes("Split", [values], [FLOAT] * count, axis=1, num_outputs=count)

    def softmax(self, values: Any) -> Value:
        return self._node("Softmax", [values], axis=1)

    def log_sum_exp(self, tiles: Sequence[Any], joined: Any) -> Value:
        """LogSoftmax is several times as fast as ReduceLogSumExp. Column 0 is always finite."""
        return joined[:, 0] - self._node("LogSoftmax", [joined], axis=1)[:, 0]

    def layer_norm(self, values: Any, gain: Any, shift: Any) -> Value:
        return self._node("LayerNormalization", [values, gain, shift], epsilon=1e-12)

    def matmul(
        self, first: Any, second: Any, transpose: bool = False, stacks: bool = False
    ) -> Value:
        if transpose:
            return self._node("FusedMatMul", [first, second], domain="com.microsoft", transB=1)
        return self._node("MatMul", [first, second])

    def top_k(self, values: Any, count: Any) -> tuple[Value, Value]:
        inputs = [values, self._writer.vector([count])]
        highest, places = self._writer.nodes("TopK", inputs, [values.dtype, INT])
        return highest, places

    def argmax(self, values: Any) -> Value:
        return self._node("ArgMax", [values], INT, axis=1, keepdims=0)

    def distinct(self, values: Any) -> tuple[Value, Value]:
        different, _, places = self._writer.nodes("Unique", [values], [INT, INT, INT])
        return different, places

    def scatter(self, values: Any, indices: Any, updates: Any) -> Value:
        return self._node("ScatterElements", [values, indices, updates])

    def random_like(self, values: Any) -> Value:
        return self._node("RandomUniformLike", [values])

    def after(self, earlier: Sequence[Any], values: Any) -> Value:
        return values  # nodes run one after another anyway
