"""`NetworkOps` as nodes of the default graph."""

from __future__ import annotations

import weakref
from typing import Any, Callable, Sequence

import numpy as np

from ..ops import MAX_INPUT_TABLE_BYTES
from .array_ops import DTYPES, GraphArrays
from .compat import Tensor, tf
from .linear import TiledLinear
from .loops import Tapes, loop
from .store import Store

_SAFE_EXPONENT = 60.0


class GraphNetwork(GraphArrays):
    pieces_at_once = 2  # one piece's products fill the cores while the other picks its beams
    slices_are_views = True

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._embeddings: list[tuple[weakref.ref[np.ndarray], Tensor]] = []

    def linear(
        self,
        name: str,
        kernel: np.ndarray,
        bias: np.ndarray | None = None,
        bounded: bool = False,
        multiple: int = 1,
    ) -> TiledLinear:
        return TiledLinear(self.store, name, kernel, bias, multiple)

    def embedding(self, name: str, matrix: np.ndarray) -> Callable[[Tensor], Tensor]:
        stored = self._stored_once(name, matrix)
        return lambda ids: self.gather(stored, ids)

    def _stored_once(self, name: str, matrix: np.ndarray) -> Tensor:
        for earlier, stored in self._embeddings:
            if earlier() is matrix:
                return stored
        self._embeddings.append((weakref.ref(matrix), self.stored(name, matrix)))
        return self._embeddings[-1][1]

    def embedded_linear(
        self, name: str, embedding: np.ndarray, kernel: np.ndarray, bias: np.ndarray | None
    ) -> Callable[[Tensor], Tensor]:
        stored = self._stored_once(f"{name}/embedding", embedding)
        linear = self.linear(f"{name}/input", kernel, bias)
        if 4 * len(embedding) * kernel.shape[1] > MAX_INPUT_TABLE_BYTES:
            return lambda ids: linear(self.gather(stored, ids))
        table = self.store.computed(f"{name}/input_table", linear(stored))
        return lambda ids: self.gather(table, ids)

    def chosen_columns(
        self, name: str, kernel: np.ndarray, bounded: bool
    ) -> Callable[[Tensor], Callable[[Tensor], Tensor]]:
        by_column = self.stored(name, kernel.T)

        def choose(columns: Tensor) -> Callable[[Tensor], Tensor]:
            halves = [tf.transpose(self.gather(by_column, half)) for half in tf.split(columns, 2)]
            return lambda inputs: tf.concat([tf.matmul(inputs, half) for half in halves], 1)

        return choose

    def split(self, values: Tensor, count: int) -> Sequence[Tensor]:
        return tf.split(values, count, axis=1)

    def softmax(self, values: Tensor) -> Tensor:
        # oneDNN would compile its Softmax anew for each shape, and every step has a new one.
        weights = tf.exp(values - tf.reduce_max(values, 1, keepdims=True))
        return weights / tf.reduce_sum(weights, 1, keepdims=True)

    def log_sum_exp(self, tiles: Sequence[Tensor], joined: Tensor) -> Tensor:
        """Summed by tile while each is in cache, and shifted only where float32 needs it."""
        totals = tf.log(tf.add_n([tf.reduce_sum(tf.exp(tile), 1) for tile in tiles]))
        in_range = tf.reduce_max(tf.abs(totals)) < _SAFE_EXPONENT
        return tf.cond(in_range, lambda: totals, lambda: tf.reduce_logsumexp(joined, 1))

    def layer_norm(self, values: Tensor, gain: Tensor, shift: Tensor) -> Tensor:
        centred = values - tf.reduce_mean(values, 1, keepdims=True)
        scale = tf.rsqrt(tf.reduce_mean(tf.square(centred), 1, keepdims=True) + 1e-12)
        return centred * scale * gain + shift

    def matmul(self, first: Tensor, second: Tensor, transpose: bool = False) -> Tensor:
        return tf.matmul(first, second, transpose_b=transpose)

    def argmax(self, values: Tensor) -> Tensor:
        return tf.reshape(tf.math.top_k(values, 1)[1], [-1])  # faster than ArgMax

    def scatter(self, values: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
        return tf.raw_ops.TensorScatterUpdate(
            tensor=values, indices=indices[:, None], updates=updates
        )

    def random_like(self, values: Tensor) -> Tensor:
        return tf.random.uniform(tf.shape(values))

    def after(self, earlier: Sequence[Tensor], values: Tensor) -> Tensor:
        with tf.control_dependencies(earlier):
            return tf.identity(values) if earlier else values

    def loop(
        self,
        goes_on: Callable[[Tensor, Any], Tensor],
        advance: Callable[[Tensor, Any], Any],
        state: Any,
        collects: Sequence[type] = (),
        even: bool = False,
        side_by_side: bool = False,
    ) -> tuple[Any, list[Tensor]]:
        tapes = Tapes([DTYPES[kind] for kind in collects])

        def body(carried: Any) -> Any:
            number, state, flows = carried
            state, collected = advance(number, state)
            return number + 1, state, tapes.write(flows, number, collected)

        at_once = self.pieces_at_once if side_by_side else 1
        _, last, flows = loop(lambda c: goes_on(c[0], c[1]), body, (0, state, tapes.flows), at_once)
        return last, tapes.join(flows)

    sigmoid = staticmethod(tf.sigmoid)
    tanh = staticmethod(tf.tanh)
    relu = staticmethod(tf.nn.relu)
    exp = staticmethod(tf.exp)
    log = staticmethod(tf.log)
    top_k = staticmethod(tf.math.top_k)
    distinct = staticmethod(tf.unique)
