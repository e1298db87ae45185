"""Products with a stored matrix, where nearly all of the time goes."""

from __future__ import annotations

import os

import numpy as np

from ..tfcompat import Tensor, tf
from .store import Store

TILE_COLUMNS = int(os.environ.get("TILE", 1024))


class Linear:
    def __init__(
        self, store: Store, name: str, kernel: np.ndarray, bias: np.ndarray | None = None, tile=None
    ) -> None:
        tiles = np.array_split(kernel, -(-kernel.shape[1] // (tile or TILE_COLUMNS)), axis=1)
        self._tiles = [store.variable(f"{name}/kernel", tile) for tile in tiles]
        self._bias = None if bias is None else store.variable(f"{name}/bias", bias)

    def __call__(self, inputs: Tensor, extra=()) -> Tensor:
        """[rows, in] to [rows, out]"""
        outputs = tf.concat([tf.matmul(inputs, tile) for tile in self._tiles] + list(extra), 1)
        return outputs if self._bias is None else tf.nn.bias_add(outputs, self._bias)
