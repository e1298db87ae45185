"""`ArrayOps` as nodes of the default graph, in ops that TensorFlow 1.15 has."""

from __future__ import annotations

from typing import Any, Callable, Sequence

import numpy as np

from .compat import Tensor, tf
from .store import Store

DTYPES = {int: tf.int32, float: tf.float32, bool: tf.bool, str: tf.string}


def true_at(mask: Tensor) -> Tensor:
    return tf.cast(tf.reshape(tf.where(tf.reshape(mask, [-1])), [-1]), tf.int32)


def _flat(values: Tensor) -> Tensor:
    values.set_shape([None])
    return values


class GraphArrays:
    def __init__(self, store: Store) -> None:
        self.store = store

    def stored(self, name: str, values: np.ndarray) -> Tensor:
        return self.store.variable(name, values)

    def length(self, values: Tensor, axis: int = 0) -> Tensor:
        return tf.size(values) if values.shape.ndims == 1 else tf.shape(values)[axis]

    def cast(self, values: Tensor, kind: type) -> Tensor:
        return tf.cast(values, DTYPES[kind])

    def concat(self, parts: Sequence[Tensor], axis: int = 0) -> Tensor:
        return tf.concat(parts, axis) if len(parts) > 1 else parts[0]

    def gather(self, values: Tensor, indices: Any) -> Tensor:
        return tf.raw_ops.Gather(params=values, indices=indices)  # has no axis to feed in a loop

    def sum(self, values: Tensor, axis: int | None = None, keepdims: bool = False) -> Tensor:
        return tf.reduce_sum(values, axis, keepdims)

    def max(self, values: Tensor, axis: int | None = None, keepdims: bool = False) -> Tensor:
        return tf.reduce_max(values, axis, keepdims)

    def any(self, mask: Tensor, axis: int | None = None, keepdims: bool = False) -> Tensor:
        return tf.reduce_any(mask, axis, keepdims)

    def cumsum(self, values: Tensor, axis: int = 0, exclusive: bool = False) -> Tensor:
        return tf.cumsum(values, axis, exclusive)

    def group_sum(self, values: Tensor, groups: Tensor, count: Any) -> Tensor:
        return _flat(tf.unsorted_segment_sum(values, groups, count))

    def group_max(self, values: Tensor, groups: Tensor, count: Any) -> Tensor:
        return _flat(tf.unsorted_segment_max(values, groups, count))

    def cond(self, condition: Any, chosen: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
        if isinstance(condition, bool):
            return chosen() if condition else otherwise()
        return tf.cond(condition, chosen, otherwise, strict=True)

    constant = staticmethod(tf.constant)
    fill = staticmethod(tf.fill)
    range = staticmethod(tf.range)
    reshape = staticmethod(tf.reshape)
    transpose = staticmethod(tf.transpose)
    true_at = staticmethod(true_at)
    where = staticmethod(tf.where_v2)
    equal = staticmethod(tf.equal)
    minimum = staticmethod(tf.minimum)
    maximum = staticmethod(tf.maximum)
