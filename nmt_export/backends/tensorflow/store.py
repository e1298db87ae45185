"""Variables and lookup tables: everything in a graph that is too big to be a constant."""

from __future__ import annotations

import uuid
import zlib
from typing import Any, Callable, Iterator, Sequence

import numpy as np

from .compat import Tensor, tf

TRANSFER_BYTES = 32 << 20


def checksum(array: np.ndarray) -> tuple[Any, ...]:
    if array.dtype == object:
        array = np.frombuffer(b"\xff".join(map(tf.compat.as_bytes, array.flat)), np.uint8)
    return array.shape, zlib.crc32(np.ascontiguousarray(array).data)


class Store:
    """Create all of these outside loops. They are reference variables, which 1.15 reads."""

    def __init__(self) -> None:
        self.variables: dict[str, Tensor] = {}  # saved with the export
        self.load_ops: list[Any] = []  # run once after they are restored
        self._pending: dict[str, np.ndarray] = {}
        # tf.saved_model.load keeps the state of all models in one place, by name.
        self._owner = uuid.uuid4().hex[:12]

    def variable(self, name: str, values: np.ndarray | Sequence[str] | Sequence[bytes]) -> Tensor:
        array = values if isinstance(values, np.ndarray) else np.array(values, dtype=object)
        if array.dtype.kind == "f":
            array = array.astype(np.float32, copy=False)
        variable = self._new(name, array.shape, tf.as_dtype(array.dtype))
        self.variables[variable.op.name] = variable
        self._pending[variable.op.name] = array
        return tf.identity(variable)

    def computed(self, name: str, value: Tensor) -> Tensor:
        """A value that is worked out at load, so that it takes no disk."""
        variable = self._new(name, value.shape, value.dtype)
        self.load_ops.append(tf.assign(variable, value).op)
        return tf.identity(variable)

    def resource(self, name: str, values: np.ndarray) -> Tensor:
        """A saved value behind a resource handle, for a fork's graph that reads it that way."""
        value = self.variable(name, values)
        handle = tf.raw_ops.VarHandleOp(
            dtype=value.dtype, shape=value.shape, shared_name=self._shared(f"{name}/handle")
        )
        self.load_ops.append(tf.raw_ops.AssignVariableOp(resource=handle, value=value))
        return handle

    def move_to(self, graph: Any) -> None:
        """Refer to the nodes of the same names in a copy of the graph."""
        self.variables = {name: graph.get_tensor_by_name(f"{name}:0") for name in self.variables}
        self.load_ops = [graph.get_operation_by_name(op.name) for op in self.load_ops]

    def table(self, name: str, keys: Tensor, values: Tensor, default: int) -> Callable[..., Tensor]:
        table = tf.raw_ops.HashTableV2(
            key_dtype=keys.dtype,
            value_dtype=values.dtype,
            shared_name=self._shared(name),
            name=name,
        )
        self.load_ops.append(
            tf.raw_ops.LookupTableImportV2(table_handle=table, keys=keys, values=values)
        )

        def look_up(queries: Tensor) -> Tensor:
            found = tf.raw_ops.LookupTableFindV2(
                table_handle=table, keys=queries, default_value=tf.constant(default, values.dtype)
            )
            found.set_shape(queries.shape)
            return tf.cast(found, tf.int32)

        return look_up

    def drain(self) -> Iterator[tuple[list[str], list[np.ndarray]]]:
        """Names and values, a few at a time and then forgotten, so that memory stays low."""
        while self._pending:
            names: list[str] = []
            arrays: list[np.ndarray] = []
            while self._pending and sum(array.nbytes for array in arrays) < TRANSFER_BYTES:
                name, array = self._pending.popitem()
                names.append(name)
                arrays.append(np.require(array, requirements="C"))
            yield names, arrays

    def _new(self, name: str, shape: Any, dtype: Any) -> Tensor:
        return tf.raw_ops.VariableV2(
            shape=shape, dtype=dtype, shared_name=self._shared(name), name=name
        )

    def _shared(self, name: str) -> str:
        return f"{tf.get_default_graph().unique_name(name, mark_as_used=False)}_{self._owner}"
