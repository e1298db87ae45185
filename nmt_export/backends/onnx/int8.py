"""`NetworkOps` whose matrices, and the inputs of their products, are 8-bit integers.

No scale depends on more than one row, so that rows cannot affect each other.
"""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

from ..graph import FLOAT, Value
from .network_ops import Function, OnnxNetwork

LEVELS = 127
_INPUT_ZERO = np.uint8(128)
_TINY = 1e-20  # keeps a scale above 0


def quantized_kernel(kernel: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Integers, and a scale for each column.

    Without VNNI, x86 adds the products of rows 2k and 2k + 1 in 16 bits. Inputs go up to 255, so
    that sum saturates unless the two weights add up to at most 128.
    """
    pair_sums = kernel[:-1:2] + kernel[1::2]
    peaks = np.maximum(np.abs(kernel).max(0), np.abs(pair_sums).max(0, initial=0))
    return _rounded(kernel, peaks)


def _rounded(matrix: np.ndarray, peaks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    scales = np.maximum(peaks, _TINY) / LEVELS
    return np.rint(matrix / scales).astype(np.int8), scales.astype(FLOAT)


class Int8Network(OnnxNetwork):
    def _product(
        self, name: str, kernel: np.ndarray, bias: np.ndarray | None, bounded: bool
    ) -> Function:
        integers, scales = quantized_kernel(kernel)
        matrix = self.stored(f"{name}/kernel", integers)
        column_scales = self.stored(f"{name}/scales", scales)
        if bias is None:
            return lambda inputs: self._times(inputs, matrix, column_scales, None, bounded)
        added = self.stored(f"{name}/bias", bias)
        if bounded or not bias[np.isfinite(bias)].any():  # no scale changes 0 or -inf
            return lambda inputs: self._times(inputs, matrix, column_scales, added, bounded)
        return lambda inputs: self._times(inputs, matrix, column_scales, None, bounded) + added

    def _times(
        self, inputs: Any, matrix: Value, scales: Value, bias: Value | None, bounded: bool
    ) -> Value:
        """Inputs that are not bounded are scaled row by row, and so then is the bias."""
        if not bounded:
            peaks = self.max(self._node("Abs", [inputs]), 1, keepdims=True) + _TINY  # [rows, 1]
            return self._times(inputs / peaks, matrix, scales, bias, bounded=True) * peaks
        step = np.float32(1 / LEVELS)
        integers = self._node("QuantizeLinear", [inputs, step, _INPUT_ZERO], np.uint8)
        operands = [integers, matrix, step, scales, _INPUT_ZERO]
        operands += [] if bias is None else [self._writer.absent, bias]
        return self._node("MatMulIntegerToFloat", operands, FLOAT, domain="com.microsoft")

    def _rows_of(self, name: str, matrix: np.ndarray) -> Function:
        integers, scales = _rounded(matrix, np.abs(matrix).max(1, keepdims=True))
        rows, row_scales = self.stored(name, integers), self.stored(f"{name}/scales", scales)
        return lambda ids: self.cast(self.gather(rows, ids), float) * self.gather(row_scales, ids)

    def chosen_columns(
        self, name: str, kernel: np.ndarray, bounded: bool
    ) -> Callable[[Any], Function]:
        integers, scales = quantized_kernel(kernel)
        by_column = self.stored(name, integers.T)
        column_scales = self.stored(f"{name}/scales", scales)

        def choose(columns: Any) -> Function:
            matrix = self.transpose(self.gather(by_column, columns), [1, 0])
            chosen_scales = self.gather(column_scales, columns)
            return lambda inputs: self._times(inputs, matrix, chosen_scales, None, bounded)

        return choose
