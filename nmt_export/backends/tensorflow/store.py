"""Variables and lookup tables: everything in a graph that is too big to be a constant."""

from __future__ import annotations

import uuid
import zlib
from typing import Any, Callable, Iterator, Sequence

import numpy as np

from ..graph import Value
from .compat import tf
from .writer import INT, RESOURCE, GraphWriter

TRANSFER_BYTES = 32 << 20


def checksum(array: np.ndarray) -> tuple[Any, ...]:
    if array.dtype == object:
        array = np.frombuffer(b"\xff".join(map(tf.compat.as_bytes, array.flat)), np.uint8)
    return array.shape, zlib.crc32(np.ascontiguousarray(array).data)


class Store:
    """Create all of these outside loops. They are reference variables, which 1.15 reads."""

    def __init__(self) -> None:
        self.writer = GraphWriter()
        self.variables: list[Value] = []  # saved with the export
        self.table_ops: list[Value] = []  # run once after they are restored
        self.other_load_ops: list[Value] = []
        self._pending: dict[str, np.ndarray] = {}
        # tf.saved_model.load keeps the state of all models in one place, by name.
        self._owner = uuid.uuid4().hex[:12]

    def variable(self, name: str, values: np.ndarray | Sequence[str] | Sequence[bytes]) -> Value:
        array = values if isinstance(values, np.ndarray) else np.array(values, dtype=object)
        if array.dtype.kind == "f":
            array = array.astype(np.float32, copy=False)
        self.variables.append(self._variable(name, array.shape, array.dtype))
        self._pending[self.variables[-1].name] = array
        return self.writer.copy(self.variables[-1])

    def computed(self, name: str, value: Value, shape: Sequence[int]) -> Value:
        """A value that is worked out at load, so that it takes no disk."""
        variable = self._variable(name, shape, value.dtype)
        self.other_load_ops.append(self.writer.node("Assign", [variable, value]))
        return self.writer.copy(variable)

    def resource(self, name: str, values: np.ndarray) -> Value:
        """A saved value behind a resource handle, for a fork's graph that reads it that way."""
        value, shape = self.variable(name, values), tf.TensorShape(values.shape)
        handle = self._shared(
            f"{name}/handle", "VarHandleOp", RESOURCE, dtype=value.dtype, shape=shape
        )
        self.other_load_ops.append(self.writer.node("AssignVariableOp", [handle, value]))
        return handle

    def table(self, name: str, keys: Value, values: Value, default: int) -> Callable[..., Value]:
        """To int32 values."""
        table = self._shared(name, "HashTableV2", RESOURCE, key_dtype=keys.dtype, value_dtype=INT)
        self.table_ops.append(self.writer.node("LookupTableImportV2", [table, keys, values]))
        return lambda queries: self.writer.node("LookupTableFindV2", [table, queries, default], INT)

    def drain(self) -> Iterator[dict[str, np.ndarray]]:
        """Values by name, a few at a time and then forgotten, so that memory stays low."""
        while self._pending:
            arrays: dict[str, np.ndarray] = {}
            while self._pending and sum(a.nbytes for a in arrays.values()) < TRANSFER_BYTES:
                name, array = self._pending.popitem()
                arrays[name] = np.require(array, requirements="C")
            yield arrays

    def _variable(self, name: str, shape: Sequence[int], dtype: Any) -> Value:
        return self._shared(name, "VariableV2", dtype, dtype=dtype, shape=tf.TensorShape(shape))

    def _shared(self, name: str, op: str, output: Any, **attributes: Any) -> Value:
        name = self.writer.unused_name(name)
        attributes["shared_name"] = f"{name}_{self._owner}"
        return self.writer.named(name, op, output=output, **attributes)
