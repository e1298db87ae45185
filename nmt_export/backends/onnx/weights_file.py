"""Weights lie in a file beside model.onnx, which a protobuf's limit of 2 GB could not hold."""

from __future__ import annotations

import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto, helper

from ...exports.repository import ONNX_WEIGHTS_FILE

_ALIGNMENT = 64  # so that a mapped array starts on a cache line


class Extent(NamedTuple):
    offset: int
    size: int
    checksum: int


class WeightsFile:
    def __init__(self) -> None:
        self._arrays: dict[str, np.ndarray] = {}
        self.extents: dict[str, Extent] = {}
        self._size = 0

    def add(self, name: str, array: np.ndarray) -> Any:
        """The initializer that refers to the array."""
        assert name not in self.extents, name
        offset = -(-self._size // _ALIGNMENT) * _ALIGNMENT
        self._arrays[name], self._size = array, offset + array.nbytes
        self.extents[name] = Extent(offset, array.nbytes, zlib.crc32(_bytes_of(array)))
        place = {"location": ONNX_WEIGHTS_FILE, "offset": offset, "length": array.nbytes}
        return TensorProto(
            name=name,
            dims=array.shape,
            data_type=helper.np_dtype_to_tensor_dtype(array.dtype),
            data_location=TensorProto.EXTERNAL,
            external_data=[{"key": key, "value": str(value)} for key, value in place.items()],
        )

    def write(self, path: Path) -> None:
        with path.open("wb") as file:
            for name, array in self._arrays.items():
                file.seek(self.extents[name].offset)
                file.write(_bytes_of(array))

    def release(self) -> None:
        self._arrays.clear()

    def changed_in(self, path: Path) -> list[str]:
        """The names of the arrays that the file does not hold as they were given."""
        changed = []
        with path.open("rb") as file:
            for name, extent in self.extents.items():
                file.seek(extent.offset)
                if zlib.crc32(file.read(extent.size)) != extent.checksum:
                    changed.append(name)
        return changed


def _bytes_of(array: np.ndarray) -> memoryview:
    return np.ascontiguousarray(array).data
