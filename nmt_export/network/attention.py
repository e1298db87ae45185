"""Luong and Bahdanau attention over a memory that is never copied per beam."""

from __future__ import annotations

import math

from ..backends.tensorflow.compat import Tensor, tf
from ..backends.tensorflow.linear import Linear
from ..backends.tensorflow.store import Store
from . import weights as model
from .encoder import Encoded, source_width
from .rows import Rows


def luong(queries: Tensor, keys: Tensor, rows: Rows) -> Tensor:
    """key · query (Luong et al., 2015).

    [rows, units] and [sentences, source, units] to [rows, source]
    """
    return rows.times_own(queries, keys, transpose=True)


def bahdanau(queries: Tensor, keys: Tensor, rows: Rows, vector: Tensor) -> Tensor:
    """vector · tanh(key + query) (Bahdanau et al., 2015), with the same shapes."""
    hidden = tf.tanh(tf.gather(keys, rows.sentences) + queries[:, None])  # [rows, source, units]
    scores = tf.matmul(tf.reshape(hidden, [-1, tf.size(vector)]), vector)
    return tf.reshape(scores, tf.shape(hidden)[:2])


def project(encoded: Encoded, linear: Linear) -> Tensor:
    """[sentences, source, n]: a product made once per sentence instead of once per row and step."""
    return tf.gather(linear(encoded.memory), encoded.positions)


class Attention:
    def __init__(self, store: Store, weights: model.Attention) -> None:
        self._keys = Linear(store, "attention/keys", weights.key_kernel, weights.key_bias)
        self._additive = None
        if weights.query_kernel is not None and weights.vector is not None:
            query = Linear(store, "attention/query", weights.query_kernel)
            self._additive = query, store.variable("attention/vector", weights.vector[:, None])

    def prepare(self, encoded: Encoded) -> tuple[Tensor, Tensor]:
        """The keys, and a [sentences, source] mask to add to scores."""
        inside = tf.sequence_mask(encoded.lengths, source_width(encoded.lengths))
        return project(encoded, self._keys), tf.where_v2(inside, 0.0, -math.inf)

    def align(self, queries: Tensor, prepared: tuple[Tensor, Tensor], rows: Rows) -> Tensor:
        """[rows, source], each row summing to 1."""
        keys, mask = prepared
        if self._additive:
            query, vector = self._additive
            scores = bahdanau(query(queries), keys, rows, vector)
        else:
            scores = luong(queries, keys, rows)
        scores += tf.gather(mask, rows.sentences)
        # oneDNN would compile its Softmax anew for each shape, and every step has a new one.
        weights = tf.exp(scores - tf.reduce_max(scores, 1, keepdims=True))
        return weights / tf.reduce_sum(weights, 1, keepdims=True)
