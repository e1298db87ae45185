"""Luong and Bahdanau attention over a memory that is never copied per beam."""

from __future__ import annotations

import math
from typing import NamedTuple

from ..backends.ops import Array, Linear, NetworkOps
from . import weights
from .encoder import Encoded, source_width
from .rows import Rows


def luong(queries: Array, keys: Array, rows: Rows) -> Array:
    """key · query (Luong et al., 2015).

    [rows, units] and [sentences, source, units] to [rows, source]
    """
    return rows.times_own(queries, keys, transpose=True)


def bahdanau(ops: NetworkOps, queries: Array, keys: Array, rows: Rows, vector: Array) -> Array:
    """vector · tanh(key + query) (Bahdanau et al., 2015), with the same shapes."""
    hidden = ops.tanh(ops.gather(keys, rows.sentences) + queries[:, None])  # [rows, source, units]
    scores = ops.matmul(ops.reshape(hidden, [-1, ops.length(vector)]), vector)
    return ops.reshape(scores, [rows.count, -1])


def project(ops: NetworkOps, encoded: Encoded, linear: Linear) -> Array:
    """[sentences, source, n]: a product made once per sentence instead of once per row and step."""
    return ops.gather(linear(encoded.memory), encoded.positions)


class Keys(NamedTuple):
    keys: Array  # [sentences, source, units]
    mask: Array  # [sentences, source], to add to scores


class Attention:
    def __init__(self, ops: NetworkOps, name: str, attention: weights.Attention) -> None:
        self._ops = ops
        self._keys = ops.linear(f"{name}/keys", attention.key_kernel, attention.key_bias)
        self._additive = None
        if attention.query_kernel is not None and attention.vector is not None:
            query = ops.linear(f"{name}/query", attention.query_kernel)
            self._additive = query, ops.stored(f"{name}/vector", attention.vector[:, None])

    def prepare(self, encoded: Encoded, lengths: Array) -> Keys:
        inside = self._ops.range(source_width(lengths)) < lengths[:, None]
        mask = self._ops.where(inside, 0.0, -math.inf)
        return Keys(project(self._ops, encoded, self._keys), mask)

    def align(self, queries: Array, prepared: Keys, rows: Rows) -> Array:
        """[rows, source], each row summing to 1."""
        ops = self._ops
        if self._additive:
            query, vector = self._additive
            scores = bahdanau(ops, query(queries), prepared.keys, rows, vector)
        else:
            scores = luong(queries, prepared.keys, rows)
        return ops.softmax(scores + ops.gather(prepared.mask, rows.sentences))
