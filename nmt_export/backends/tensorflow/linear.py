"""Products with a stored matrix, where most of the time goes.

A matrix is stored as narrow column tiles. Each tile's product is one op on one core, which costs
less than sharing a small product out among threads, and a tile fits in that core's cache.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..graph import Value
from .array_ops import GraphArrays

TILE_COLUMNS = 480  # with 512 rows, just under the size at which oneDNN starts threads
_VECTOR_COLUMNS = 48  # what the sgemm kernel takes at a time


def _tiles(columns: int) -> list[slice]:
    count = 1 if columns <= TILE_COLUMNS else 2 * math.ceil(columns / (2 * TILE_COLUMNS))
    width = _VECTOR_COLUMNS * math.ceil(columns / (count * _VECTOR_COLUMNS))
    return [slice(start, start + width) for start in range(0, columns, width)]


class TiledLinear:
    def __init__(
        self,
        ops: GraphArrays,
        name: str,
        kernel: np.ndarray,
        bias: np.ndarray | None,
        multiple: int,
    ) -> None:
        self._ops, self._spare_columns = ops, -kernel.shape[1] % multiple
        tiles = _tiles(kernel.shape[1])
        self._kernels = [ops.stored(f"{name}/kernel", kernel[:, tile]) for tile in tiles]
        self._biases = [] if bias is None else [ops.stored(f"{name}/bias", bias[t]) for t in tiles]

    def in_tiles(self, inputs: Any) -> list[Any]:
        ops = self._ops
        products = [ops.node("MatMul", [inputs, kernel]) for kernel in self._kernels]
        tiles = [ops.node("BiasAdd", pair) for pair in zip(products, self._biases)] or products
        if self._spare_columns:
            tiles.append(ops.fill([ops.length(inputs), self._spare_columns], -math.inf))
        return tiles

    def __call__(self, inputs: Any) -> Value:
        """[rows, in] to [rows, out]"""
        return self._ops.concat(self.in_tiles(inputs), 1)
