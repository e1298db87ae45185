"""Put a fork's graph inside one of our loops.

A V1 loop is only a matter of edges: whatever depends on a node of its body runs on every
iteration. So our body holds stand-in nodes, and the fork's nodes are wired to them in the GraphDef.
"""

from __future__ import annotations

import re
from typing import Any, Mapping, Sequence

import numpy as np

from ....errors import ModelError
from ..compat import Tensor, tf
from ..store import Store
from .capture import Captured
from .hparams import LIMIT_MARKER

_SCOPE = "fork/"
_MAX_CONSTANT_BYTES = 64 * 1024  # larger ones, such as pretrained embeddings, become variables


class Splice:
    def __init__(
        self, captured: Captured, values: Mapping[str, np.ndarray], store: Store, needs_limit: bool
    ) -> None:
        self._captured = captured
        self._stored: dict[str, Tensor] = {}  # by the fork's node name
        self._limits: list[str] = []
        for node in captured.graph_def.node:
            if node.name in values:
                keep = store.resource if node.op == "VarHandleOp" else store.variable
                self._stored[node.name] = keep("weights/" + node.name, values[node.name])
            elif node.op == "Const" and not node.input:
                tensor = node.attr["value"].tensor
                if tensor.ByteSize() > _MAX_CONSTANT_BYTES:
                    self._stored[node.name] = store.variable(
                        "constants/" + node.name, tf.make_ndarray(tensor)
                    )
                elif list(tensor.int_val) == [LIMIT_MARKER]:
                    self._limits.append(node.name)
        if needs_limit and not self._limits:
            raise ModelError(
                "the model class does not pass hparams.tgt_max_len_infer to its decoder as it "
                "is. Pass --tgt_max_len_infer."
            )

    def stand_in(self, ids: Tensor, length: Tensor, limit: Tensor) -> Sequence[Tensor]:
        """Call in the loop's body. Returns what will be the fork's outputs."""
        given = {
            **self._stored,
            **dict(zip(self._captured.inputs, (ids, length))),
            **dict.fromkeys(self._limits, limit),
        }
        self._inputs = {name: tf.identity(tensor) for name, tensor in given.items()}
        self._pivot = self._inputs[self._captured.inputs[0]].op.name
        forms = ((tf.int32, 3), (tf.float32, 2), (tf.float32, 2))
        self._outputs = [tf.placeholder(dtype, [None] * rank) for dtype, rank in forms]
        return self._outputs

    def joined(self, ours: Any) -> Any:
        """A new graph: `ours` with the fork in place of the stand-ins."""
        graph_def = ours.as_graph_def()
        nodes = {node.name: node for node in graph_def.node}
        for output, name in zip(self._outputs, self._captured.outputs):
            _make_identity(nodes[output.op.name], _SCOPE + name, output.dtype)
        for original in self._captured.graph_def.node:
            node = graph_def.node.add()
            node.CopyFrom(original)
            node.name = _SCOPE + original.name
            node.input[:] = [
                re.sub(r"^\^?", rf"\g<0>{_SCOPE}", name) for name in original.input
            ] or ["^" + self._pivot]
            node.op = re.sub(
                "^Ref(?=Enter|Switch|Identity)", "", node.op
            )  # variables arrive as values
            if "frame_name" in node.attr:
                node.attr["frame_name"].s = _SCOPE.encode() + node.attr["frame_name"].s
            if original.name in self._inputs:
                given = self._inputs[original.name]
                _make_identity(node, given.op.name, given.dtype)
        graph_def.library.MergeFrom(self._captured.graph_def.library)
        with tf.Graph().as_default() as graph:
            tf.import_graph_def(graph_def, name="")
        return graph


def _make_identity(node: Any, source: str, dtype: Any) -> None:
    node.op, node.input[:] = "Identity", [source]
    node.attr.clear()
    node.attr["T"].type = dtype.as_datatype_enum
